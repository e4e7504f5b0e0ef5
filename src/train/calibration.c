/* Scales a network's last layer to its held-out rows (temperature scaling; Guo and others, 2017). */
#include "train/calibration.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

enum { SCALES = 20, MOST_CALIBRATED_ROWS = 4096 };

/* x = the network of `plain`, with scores = constant + scale (scores - constant). */
static void scale_scores(fitting *fit, const double *plain, const double *constant, double scale, void *x)
{
    const model_config *config = &fit->prepared->config;
    double *biases = model_config_output_biases(config, fit->plain);
    memcpy(fit->plain, plain, fit->model->stored_size * sizeof *plain);
    parameters_multiply(&config->parameters, PARAMETER_LAST_LAYER, scale, fit->plain);
    for (size_t k = 0; k < model_config_outputs(config); k++)
        biases[k] += (1 - scale) * constant[k];
    fitting_from_plain(fit, fit->plain, x);
}

void calibrate_scores(fitting *fit, void *x, error *err)
{
    batch rows = {0};
    dataset_sample(dataset_stopping(fit->prepared->data), MOST_CALIBRATED_ROWS, &rows, err);
    double *plain = allocate(fit->model->stored_size, sizeof *plain, err);
    double *constant = allocate(model_config_outputs(&fit->prepared->config), sizeof *constant, err);
    if (!failed(err)) {
        fitting_to_plain(fit, x, plain);
        problem_constant_scores(fit->prepared, constant);
        double best = 1, least = INFINITY;
        for (int step = SCALES; step >= 0; step--) {
            model_score sums = {0};
            scale_scores(fit, plain, constant, (double)step / SCALES, x);
            model_evaluate(fit->model, &rows, x, &sums, NULL);
            if (sums.loss >= least)
                break;
            least = sums.loss;
            best = (double)step / SCALES;
        }
        scale_scores(fit, plain, constant, best, x);
    }
    free(plain);
    free(constant);
}
