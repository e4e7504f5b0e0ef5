/* Scales a network's last layer to its held-out rows (temperature scaling; Guo and others, 2017). */
#include "train/networks/calibration.h"

#include "base/memory.h"
#include <math.h>

enum { SCALES = 20, MOST_CALIBRATED_ROWS = 4096 };

/* Copies the last layer of each member from fit->plain, where x lies in its own type and the order of files.
 */
static double *read_last_layers(const fitting *fit, error *err)
{
    const model_config *config = &fit->prepared->config;
    size_t count = 0;
    FOR_EACH_PARAMETER_WITH (each, &config->network.parameters, PARAMETER_LAST_LAYER)
        count += parameter_size(each);
    double *values = allocate(count, sizeof *values, err), *next = values;
    FOR_EACH_PARAMETER_WITH (each, &config->network.parameters, PARAMETER_LAST_LAYER)
        for (size_t i = 0; values && i < parameter_size(each); i++)
            *next++ = scalar_get(config->type, fit->plain, each->offset + i);
    return values;
}

/* x = the network of fit->plain and those layers, with scores = constant + scale (scores - constant). */
static void scale_scores(fitting *fit, const double *values, double scale, void *x)
{
    const model_config *config = &fit->prepared->config;
    FOR_EACH_PARAMETER_WITH (each, &config->network.parameters, PARAMETER_LAST_LAYER)
        for (size_t i = 0; i < parameter_size(each); i++) {
            double shift = each->flags & PARAMETER_BIASES ? (1 - scale) * fit->prepared->constants[i] : 0;
            scalar_set(config->type, fit->plain, each->offset + i, scale * *values++ + shift);
        }
    model_from_stored(fit->model, fit->plain, x);
}

void calibrate_scores(fitting *fit, void *x, error *err)
{
    model_to_stored(fit->model, x, fit->plain);
    double *values = read_last_layers(fit, err), best = 1, least = INFINITY;
    /* Smoothed labels leave a classifier too unsure, so then the scale may rise. */
    for (int step = fit->model->spec.loss.smoothing > 0 ? SCALES * 3 / 2 : SCALES; step >= 0 && !failed(err);
         step--) {
        scale_scores(fit, values, (double)step / SCALES, x);
        double loss =
            fitting_score_held_out(fit, x, MOST_CALIBRATED_ROWS, &(evaluation_request){.parts = 1}, err).loss;
        if (loss >= least)
            break;
        least = loss;
        best = (double)step / SCALES;
    }
    /* A member alone is too sure partly by its own noise, which the ensemble averages away. */
    if (fit->model->spec.folds != FOLDS_NONE && best > 0)
        best = sqrt(best);
    if (values)
        scale_scores(fit, values, best, x);
    fitting_release_plain(fit);
    free(values);
}
