/* Sizing the held-out rows, and scaling the last layer to them (temperature scaling; Guo and others, 2017).
 */
#include "train/early_stopping.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

/* Fewer rows than this are a truth table more than a sample, and are all trained on. */
enum { FEWEST_ROWS = 20 };

/* A judgement needs about this many held-out rows. */
enum { JUDGING_ROWS = 500 };

enum { SCALES = 20, MOST_CALIBRATED_ROWS = 4096 };

static bool length_is_ours(const settings *s)
{
    bool network = s->has.hidden || (s->has.model && strcmp(s->model, "mlp") == 0);
    return network && s->command == FOR_TRAIN && !s->has.epochs && !s->has.steps && !s->has.patience &&
           !s->has.stop_holdout;
}

int early_stopping_folds(const settings *s, int64_t rows)
{
    if (!length_is_ours(s) || rows < FEWEST_ROWS || rows >= (int64_t)STOPPING_FOLDS * JUDGING_ROWS)
        return 0;
    return (int)fmin(ceil((double)(STOPPING_FOLDS * JUDGING_ROWS) / (double)rows), STOPPING_FOLDS);
}

int64_t early_stopping_rows(const settings *s, int64_t rows)
{
    if (!length_is_ours(s) || rows < (int64_t)STOPPING_FOLDS * JUDGING_ROWS)
        return s->stop_holdout;
    /* What is lost by training on fewer rows, and by judging on few, are balanced at a root. */
    return (int64_t)sqrt((double)rows * JUDGING_ROWS / STOPPING_FOLDS);
}

/* x = the network of `plain`, with scores = constant + scale (scores - constant). */
static void scale_scores(fitting *fit, const double *plain, const double *constant, double scale, void *x)
{
    const model_config *plan = &fit->task->plan;
    size_t count = fit->shape->stored_size, outputs = model_config_outputs(plan);
    memcpy(fit->plain, plain, count * sizeof *plain);
    for (size_t i = count - model_config_last_layer(plan); i < count; i++)
        fit->plain[i] *= scale;
    for (size_t k = 0; k < outputs; k++)
        fit->plain[count - outputs + k] += (1 - scale) * constant[k];
    fitting_from_plain(fit, fit->plain, x);
}

void early_stopping_calibrate(fitting *fit, void *x, error *err)
{
    batch rows = {0};
    dataset_sample(dataset_stopping(fit->task->data), MOST_CALIBRATED_ROWS, &rows, err);
    double *plain = allocate(fit->shape->stored_size, sizeof *plain, err);
    double *constant = allocate(model_config_outputs(&fit->task->plan), sizeof *constant, err);
    if (!failed(err)) {
        fitting_to_plain(fit, x, plain);
        problem_constant_scores(fit->task, constant);
        double best = 1, least = INFINITY;
        for (int step = SCALES; step >= 0; step--) {
            model_score sums = {0};
            scale_scores(fit, plain, constant, (double)step / SCALES, x);
            model_evaluate(fit->shape, &rows, x, &sums, NULL);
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
