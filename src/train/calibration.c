/* Scales a network's last layer to its held-out rows (temperature scaling; Guo and others, 2017). */
#include "train/calibration.h"

#include "base/memory.h"
#include <math.h>

enum { SCALES = 20, MOST_CALIBRATED_ROWS = 4096 };

/* The stored parameters of the last layer, which are all from `first` on. */
typedef struct last_layer {
    size_t first, count, first_bias;
    double *values;
} last_layer;

/* Leaves x in fit->plain, in its own type and the order of files. */
static last_layer read_last_layer(fitting *fit, const void *x, error *err)
{
    const model_config *config = &fit->prepared->config;
    size_t first = model_config_find(config, PARAMETER_LAST_LAYER)->offset,
           count = fit->model->stored_size - first;
    last_layer layer = {first, count,
                        model_config_find(config, PARAMETER_LAST_LAYER | PARAMETER_BIASES)->offset - first,
                        allocate(count, sizeof(double), err)};
    model_to_stored(fit->model, x, fit->plain);
    for (size_t i = 0; layer.values && i < count; i++)
        layer.values[i] = scalar_get(config->type, fit->plain, first + i);
    return layer;
}

/* x = the network of fit->plain and that layer, with scores = constant + scale (scores - constant). */
static void scale_scores(fitting *fit, const last_layer *layer, const double *constant, double scale, void *x)
{
    for (size_t i = 0; i < layer->count; i++) {
        double shift = i < layer->first_bias ? 0 : (1 - scale) * constant[i - layer->first_bias];
        scalar_set(fit->prepared->config.type, fit->plain, layer->first + i,
                   scale * layer->values[i] + shift);
    }
    model_from_stored(fit->model, fit->plain, x);
}

void calibrate_scores(fitting *fit, void *x, error *err)
{
    batch rows = {0};
    dataset_sample(dataset_stopping(fit->prepared->data), MOST_CALIBRATED_ROWS, &rows, err);
    last_layer layer = read_last_layer(fit, x, err);
    const double *constant = fit->prepared->constants;
    if (!failed(err)) {
        double best = 1, least = INFINITY;
        /* Smoothed labels leave a classifier too unsure, so then the scale may rise. */
        for (int step = fit->model->spec.loss.smoothing > 0 ? SCALES * 3 / 2 : SCALES; step >= 0; step--) {
            model_score sums = {0};
            scale_scores(fit, &layer, constant, (double)step / SCALES, x);
            model_evaluate(fit->model, &rows, x, &sums, NULL);
            if (sums.loss >= least)
                break;
            least = sums.loss;
            best = (double)step / SCALES;
        }
        scale_scores(fit, &layer, constant, best, x);
    }
    fitting_release_plain(fit);
    free(layer.values);
}
