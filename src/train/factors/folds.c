/* Splits the training rows, and fits on one side. */
#include "train/factors/folds.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/stop.h"
#include "dataset/host_local.h"
#include "optim/schedule.h"
#include "train/factors/steps.h"
#include "train/fit.h"
#include "train/hyperparameters.h"

/* A tenth of the rows is held out, or less of many. Small data gets more folds, up to JUDGING_ROWS in all. */
enum { JUDGING_ROWS = 5000, MOST_JUDGING_ROWS = 200000 };

/* Nanoseconds of an epoch, by row_cost_estimate, up to which rank 0 works alone. */
static const double LONGEST_LONE_EPOCH = 5e7;

/* As a session rolls back. */
enum { MOST_RETRIES = 4, LEARNING_RATE_CUT = 4 };

static void copy_shuffled(dataset *data, row_buffer *out, error *err)
{
    batch all = {0};
    if (dataset_sample(data, (size_t)dataset_rows(data), &all, err) != EASGD_OK)
        return;
    const row_block *block = all.block;
    *out = (row_buffer){block->width, block->type, block->starts != NULL, true, .layout = block->layout};
    row_buffer_append(out, &all, err);
}

easgd_status trial_folds_open(const comm *world, const problem *prepared, uint64_t seed, trial_folds *out,
                              error *err)
{
    dataset *data = prepared->data;
    double rows = (double)dataset_rows(data);
    int parts = (int)fmax(rows / MOST_JUDGING_ROWS, MOST_TRIAL_FOLDS);
    *out = (trial_folds){.world = world,
                         .alone = !dataset_is_host_local(data) && dataset_resident(data) &&
                                  rows * row_cost_estimate(&prepared->config, prepared->facts) <=
                                      LONGEST_LONE_EPOCH,
                         .count = (int)fmin(ceil(JUDGING_ROWS * MOST_TRIAL_FOLDS / rows), MOST_TRIAL_FOLDS),
                         .training_rows = rows - floor(rows / parts)};
    comm_broadcast(world, 0, &out->alone, sizeof out->alone);
    if (out->alone && world->rank == 0)
        copy_shuffled(data, &out->shuffled, err);
    for (int fold = 0; !out->alone && fold < out->count && comm_agree(world, err) == EASGD_OK; fold++)
        dataset_fold(world, data, parts, fold, seed, &out->rest[fold], &out->held[fold], err);
    return comm_agree(world, err);
}

/* One fit on a block, whose rows from `first_held` up to `end_held` are held out. */
typedef struct lone_fit {
    row_block block;
    size_t first_held, end_held;
    model *machine;
    void *x;
    int64_t *numbers; /* of a batch, or of the held-out rows */
} lone_fit;

/* Each epoch has the same batches of neighbouring rows, in another order. False if a step diverges. */
static bool take_steps(const lone_fit *fit, optimizer *rule, settings s)
{
    schedule rates = schedule_from(&s, (double)s.steps);
    size_t size = fit->machine->spec.largest_batch, held = fit->end_held - fit->first_held,
           training_rows = fit->block.count - held, batches = (training_rows + size - 1) / size;
    shuffle order = {0};
    bool finite = true;
    for (size_t step = 0; finite && step < (size_t)s.steps && !stop_requested(); step++) {
        if (step % batches == 0)
            order = shuffle_start(batches, (uint64_t)s.seed, "trial", step / batches);
        size_t first = shuffle_at(&order, step % batches) * size;
        batch rows = {&fit->block, fit->numbers, MIN(size, training_rows - first)};
        for (size_t i = 0, place = first; i < rows.count; i++, place++)
            fit->numbers[i] = (int64_t)(place < fit->first_held ? place : place + held);
        double rate = schedule_learning_rate(&rates, (double)step / (double)s.steps,
                                             (double)(step + 1) / (double)s.steps);
        model_forward_backward(fit->machine, &rows, fit->x);
        model_apply_gradient(
            fit->machine,
            optimizer_begin(rule, fit->x, rate * (double)rows.count / (double)size, (int64_t)step));
        finite = optimizer_finish(rule);
    }
    return finite;
}

static double score_held_out(const lone_fit *fit)
{
    model_score sums = {0};
    batch rows = {&fit->block, fit->numbers, fit->end_held - fit->first_held};
    for (size_t i = 0; i < rows.count; i++)
        fit->numbers[i] = (int64_t)(fit->first_held + i);
    model_evaluate(fit->machine, &rows, fit->x, &sums, NULL);
    return sums.weight > 0 ? sums.loss / sums.weight : 0;
}

static double fit_alone(const trial_folds *folds, int fold, const problem *prepared, settings s, error *err)
{
    size_t rows = folds->shuffled.count;
    lone_fit fit = {row_buffer_view(&folds->shuffled), rows * (size_t)fold / MOST_TRIAL_FOLDS,
                    .end_held = rows * (size_t)(fold + 1) / MOST_TRIAL_FOLDS};
    model_spec spec = problem_spec(prepared, &s);
    spec.largest_batch = MIN((size_t)s.batch, rows);
    if (factors_build(prepared, &s, &spec, &fit.machine, err) == EASGD_OK) {
        fit.x = allocate_unzeroed(fit.machine->size, element_size(spec.type), err);
        fit.numbers =
            allocate(MAX(spec.largest_batch, fit.end_held - fit.first_held), sizeof *fit.numbers, err);
    }
    double loss = INFINITY;
    for (int tries = 0; tries <= MOST_RETRIES && !isfinite(loss) && !failed(err); tries++) {
        optimizer *rule = NULL;
        model_initialise(fit.machine, spec.seed, fit.x);
        factors_set_intercept(fit.machine, *prepared->constants, fit.x);
        if (optimizer_create(&prepared->optimizer, spec.type, fit.machine->size, &rule, err) == EASGD_OK &&
            take_steps(&fit, rule, s))
            loss = score_held_out(&fit) * model_config_loss_unit(&prepared->config);
        optimizer_free(rule);
        s.lr /= LEARNING_RATE_CUT;
    }
    if (stop_requested())
        fail(err, EASGD_STOPPED, "stopped by a signal");
    model_free(fit.machine);
    free(fit.x);
    free(fit.numbers);
    return isnan(loss) ? INFINITY : loss;
}

static double fit_together(const trial_folds *folds, int fold, const problem *prepared, const settings *s,
                           error *err)
{
    problem part = *prepared;
    session_result result = {0};
    error trouble = {0};
    part.data = folds->rest[fold];
    part.validation = folds->held[fold];
    part.start = NULL; /* it may have learned the held-out rows */
    part.scores_sample = true;
    problem_fit(&part, folds->world, s, &(session_setup){.lr_is_chosen = true}, &result, &trouble);
    double loss = failed(&trouble) ? INFINITY : result.figures.scores.validation_loss;
    if (failed(&trouble) && trouble.status != EASGD_ERR_DIVERGED)
        fail(err, trouble.status, "%s", trouble.message);
    session_result_free(&result);
    return isnan(loss) ? 0 : loss; /* rows without weight have no loss */
}

double trial_folds_loss(const trial_folds *folds, const problem *prepared, const settings *s, error *err)
{
    double sum = 0;
    for (int fold = 0; fold < folds->count && !failed(err); fold++) {
        if (!folds->alone)
            sum += fit_together(folds, fold, prepared, s, err);
        else if (folds->world->rank == 0)
            sum += fit_alone(folds, fold, prepared, *s, err);
        comm_agree(folds->world, err);
    }
    comm_broadcast(folds->world, 0, &sum, sizeof sum);
    return failed(err) ? INFINITY : sum / folds->count;
}

void trial_folds_close(trial_folds *folds)
{
    row_buffer_free(&folds->shuffled);
    for (int fold = 0; fold < folds->count; fold++) {
        dataset_close_fold(folds->rest[fold]);
        dataset_close_fold(folds->held[fold]);
    }
}
