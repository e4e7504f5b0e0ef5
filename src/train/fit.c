/* Fits a prepared problem on the engine. */
#include "train/fit.h"

#include "base/memory.h"
#include "dataset/host_local.h"
#include "predict/stored_predictions.h"
#include "train/full_batch.h"
#include "train/hyperparameters.h"
#include "train/networks/calibration.h"
#include "train/quadratic.h"
#include "train/standardise.h"
#include "train/summary.h"
#include <math.h>

enum { MOST_FULL_PASSES = 20000, SCANNED_TOGETHER = 4096 };

/* Refinement leaves this share of the objective to gain. Under EXACT_FIT of a constant's loss, it is that
 * share of this. */
static const double TOLERANCE = 1e-6, EXACT_FIT = 1e-6;

static const double SHORTEST_SHARED_PASS = 1e6; /* nanoseconds, by row_cost_estimate */

static double penalty(void *self, const void *x) { return fitting_penalty(self, x); }

static void summarise(void *self, const void *x, const scores *model_scores, json_t *summary)
{
    summarise_fit(self, x, model_scores, summary);
}

static void store_predictions(void *self, const void *x, int64_t samples, archive *file, error *err)
{
    fitting *fit = self;
    const problem *prepared = fit->prepared;
    bool validates = prepared->validation != NULL;
    prediction_source source = {.config = &prepared->config,
                                .model = fit->model,
                                .x = x,
                                .data = validates ? prepared->validation : prepared->data,
                                .validation = validates,
                                .rows_at_hand = validates ? fit->validation_sample : fit->train_sample,
                                .row_cost = row_cost_estimate(&prepared->config, prepared->facts),
                                .samples = samples};
    predictions_store(&source, file, err);
}

static void calibrate(void *self, void *x, error *err) { calibrate_scores(self, x, err); }

/* A problem on all its rows. */
typedef struct whole_problem {
    dataset *data;
    full_batch sums;
} whole_problem;

static void to_point(void *self, const void *x, double *point)
{
    full_batch_to_point(&((whole_problem *)self)->sums, x, point);
}

static void to_parameters(void *self, const double *point, void *x)
{
    full_batch_to_parameters(&((whole_problem *)self)->sums, point, x);
}

static easgd_status add_rows(void *self, const batch *rows, int64_t first, error *err)
{
    (void)first;
    full_batch_add(self, rows);
    return err->status;
}

static double evaluate_share(void *self, const double *point, int part, int parts, double *gradient,
                             error *err)
{
    whole_problem *whole = self;
    full_batch_begin(&whole->sums, point);
    dataset_visit(whole->data, part, parts, SCANNED_TOGETHER, add_rows, &whole->sums, err);
    return full_batch_end(&whole->sums, point, (double)dataset_rows(whole->data), part == 0, gradient);
}

static int64_t allow_passes(void *self, const void *x, int64_t steps, error *err)
{
    (void)self, (void)x, (void)steps, (void)err;
    return MOST_FULL_PASSES;
}

static full_objective describe_whole(problem *prepared, const settings *s, whole_problem *whole, error *err)
{
    const model_config *config = &prepared->config;
    const statistics *facts = prepared->facts;
    full_batch_config sums = {.spec = problem_spec(prepared, s),
                              .facts = facts,
                              .presence = facts->nonzeros,
                              .penalties = prepared->penalties,
                              .l2 = prepared->penalties ? 1 : s->l2,
                              .curvature = usual_curvature(config->loss),
                              .matrix = prepared->matrix};
    whole->data = prepared->data;
    full_batch_create(&sums, &whole->sums, err);
    double unit = model_config_loss_unit(config);
    return (full_objective){
        .self = whole,
        .solver = {.n = whole->sums.size,
                   .precondition = full_batch_precondition,
                   .context = &whole->sums,
                   .tolerance = TOLERANCE,
                   .floor = EXACT_FIT * (prepared->baseline > 0 ? prepared->baseline / unit : 1),
                   .ceiling = INFINITY,
                   .rounding = full_batch_rounding(&whole->sums)},
        .allow_passes = allow_passes,
        .rank_0_alone = !dataset_is_host_local(prepared->data) &&
                        row_cost_estimate(config, facts) * (double)facts->rows < SHORTEST_SHARED_PASS,
        .unit = unit,
        .to_point = to_point,
        .to_parameters = to_parameters,
        .evaluate = evaluate_share};
}

easgd_status problem_fit_and_look(problem *prepared, const comm *group, const settings *s,
                                  const session_setup *setup, const fit_observer *after, session_result *out,
                                  error *err)
{
    fitting fit = {0};
    objective description = {0};
    whole_problem whole = {0};
    full_objective full = {0};
    void *x = NULL;
    *out = (session_result){0};
    if (fitting_start(prepared, s, &fit, &description, err) == EASGD_OK)
        x = allocate(description.size, element_size(description.type), err);
    if (x && refines(s)) {
        full = describe_whole(prepared, s, &whole, err);
        description.full = &full;
    }
    description.penalty = penalty;
    description.summarise = summarise;
    description.describe_finished = store_predictions;
    description.calibrate =
        description.holds_out && !model_config_is_factors(&prepared->config) ? calibrate : NULL;
    /* Ranks on other hosts make the start too, so that it need not be sent to them. */
    comm host = comm_split_host(group);
    if (x && (group->rank == 0 || host.size < group->size))
        fitting_initialise(&fit, x);
    comm_free(&host);
    comm readers = dataset_readers(prepared->data, group);
    if (setup->file && s->trace_parameters && group->rank < readers.size)
        fit.quadratic = quadratic_measure(&readers, prepared, s->l2, err);
    if (comm_agree(group, err) == EASGD_OK) {
        session_setup complete = *setup;
        complete.problem = &description;
        complete.logs = setup->logs ? setup->logs : prepared->watcher;
        if (session_run(group, s, &complete, x, out, err) == EASGD_OK && after)
            after->look(after->self, &fit, x, err);
    }
    free(x);
    full_batch_free(&whole.sums);
    fitting_free(&fit);
    return err->status;
}
