/* Scores a center on a fit's training, held-out and validation rows. */
#include "train/fitting.h"

#include "dataset/host_local.h"
#include "model/ensemble.h"
#include "model/sparse.h"

enum { SCANNED_TOGETHER = 4096 };

typedef struct scoring {
    model *model;
    const void *x;
    model_score sums;
} scoring;

static easgd_status score_batch(void *self, const batch *rows, int64_t first, error *err)
{
    (void)first;
    scoring *job = self;
    model_evaluate(job->model, rows, job->x, &job->sums, NULL);
    return err->status;
}

static batch share_of(const batch *sample, const evaluation_request *request)
{
    size_t first = sample->count * (size_t)request->part / (size_t)request->parts;
    size_t end = sample->count * (size_t)(request->part + 1) / (size_t)request->parts;
    return (batch){sample->block, sample->rows + first, end - first};
}

static scoring score_share(fitting *fit, dataset *data, size_t sample_rows, const void *x,
                           const evaluation_request *request, error *err)
{
    scoring job = {.model = fit->model, .x = x};
    batch sample = {0};
    bool too_many = data == fit->prepared->data && (size_t)dataset_rows(data) > fit->most_scored;
    sample_rows = request->whole && too_many ? fit->most_scored : sample_rows;
    if (request->whole && !too_many && dataset_is_covered(data, request->parts)) {
        sparse_fold(fit->model, x, (double)dataset_entries(data) / request->parts);
        dataset_visit(data, request->part, request->parts, SCANNED_TOGETHER, score_batch, &job, err);
        sparse_unfold(fit->model);
    } else if (dataset_sample(data, sample_rows, &sample, err) == EASGD_OK) {
        sample = share_of(&sample, request);
        score_batch(&job, &sample, 0, err);
    }
    job.sums.loss *= model_config_loss_unit(&fit->prepared->config);
    return job;
}

model_score fitting_score_held_out(fitting *fit, const void *x, size_t most,
                                   const evaluation_request *request, error *err)
{
    dataset *data = fit->prepared->data;
    batch sample = {0};
    model_score sums = {0};
    if (dataset_stopping(data))
        return score_share(fit, dataset_stopping(data), most, x, request, err).sums;
    if (dataset_sample(data, most, &sample, err) == EASGD_OK) {
        sample = share_of(&sample, request);
        ensemble_evaluate_out_of_fold(fit->model, &sample, x, &sums);
    }
    sums.loss *= model_config_loss_unit(&fit->prepared->config);
    return sums;
}

bool fitting_holds_out(const fitting *fit)
{
    return dataset_stopping(fit->prepared->data) || fit->model->spec.folds != FOLDS_NONE;
}

easgd_status fitting_evaluate(void *self, const void *x, const evaluation_request *request, evaluation *out,
                              error *err)
{
    fitting *fit = self;
    const problem *prepared = fit->prepared;
    scoring train = score_share(fit, prepared->data, fit->train_sample, x, request, err);
    out->train_loss += train.sums.loss;
    out->train_count += train.sums.weight;
    if (fitting_holds_out(fit) && !request->whole) {
        model_score stopping = fitting_score_held_out(fit, x, DECISIVE_ROWS, request, err);
        out->stopping_loss += stopping.loss;
        out->stopping_count += stopping.weight;
    }
    if (!prepared->validation || failed(err))
        return err->status;
    scoring validation = score_share(fit, prepared->validation, fit->validation_sample, x, request, err);
    out->validation_loss += validation.sums.loss;
    out->validation_count += validation.sums.weight;
    if (!model_config_has_targets(&prepared->config)) {
        out->validation_correct += validation.sums.correct;
        out->classified_count += validation.sums.weight;
    }
    return err->status;
}
