/* Each setting in turn moves by a factor for as long as the held-out loss falls. Every rank makes the same
 * moves, from the losses that rank 0 tells it. */
#include "train/factors/trials.h"

#include "base/memory.h"
#include "dataset/host_local.h"
#include "train/factors/steps.h"
#include "train/fit.h"
#include "train/learning_rate_probe.h"
#include "train/resolve.h"

/* A tenth of the rows is held out, or less of many. Small data gets more folds, up to JUDGING_ROWS in all. */
enum { FEWEST_ROWS = 20, FOLDS = 10, JUDGING_ROWS = 5000, MOST_JUDGING_ROWS = 200000 };

enum { FIRST_RANK = 16, MOST_RANK = 256, MOST_EFFORT = 16, MOST_MOVES = 8, MOST_ROUNDS = 3 };

/* Epochs for each unit of effort. More would only lower the noise of the steps, for all trials alike. */
static const double TRIAL_EPOCHS = 3, BIAS_TRIAL_EPOCHS = 2, MOST_TRIAL_EPOCHS = 100;

/* The biases' first penalty, in rows that speak for a bias of zero. */
static const double FIRST_BIAS_ROWS = 4;

static const double L2_MOVE = 1.5, BIAS_L2_MOVE = 3;

/* Twice the work must lower the loss by this share of itself, or of what the model has gained over a constant
 * if that is less. Under EXACT_FIT of a constant's loss, nothing is left to gain. */
static const double WORTHWHILE = 0.005, EXACT_FIT = 1e-4;

/* Nanoseconds of an epoch, by row_cost_estimate, up to which rank 0 makes the trials alone. They then give
 * the same choice on any number of workers. */
static const double LONGEST_LONE_EPOCH = 5e7;

typedef struct trial_series {
    const comm *world;
    const problem *prepared;
    const settings *options;
    const logger *logs;
    error *err;
    bool alone;
    int folds, trials;
    dataset *rest[FOLDS], *held[FOLDS];

    factor_choice best;
    double loss; /* of the best, as a share of a constant's on the training rows */
    double loss_of_biases;
} trial_series;

static settings trial_settings(const trial_series *run, const problem *part, factor_choice choice)
{
    settings s = run->alone ? lone_probe_settings(run->options, 1) : probe_settings(run->options);
    s.l2 = choice.l2;
    s.bias_l2 = choice.bias_l2;
    s.batch = run->alone && !run->options->given.batch ? factors_batch(&part->usage, 1) : s.batch;
    double epochs = fmax((choice.rank > 0 ? TRIAL_EPOCHS : BIAS_TRIAL_EPOCHS) * fmax(choice.effort, 1),
                         fmin(factors_fewest_epochs(part, &s, choice.effort), MOST_TRIAL_EPOCHS));
    s.steps = s.eval_every = (int64_t)ceil(epochs * (double)dataset_rows(part->data) / (double)s.batch);
    s.lr =
        part->optimizer.adaptive && s.has.lr ? s.lr : factors_learning_rate(part, &s, choice.effort, epochs);
    s.has.steps = s.has.eval_every = s.has.lr = true;
    s.has.epochs = false;
    return s;
}

/* Infinite if the fit diverges. */
static double fold_loss(const trial_series *run, int fold, factor_choice choice)
{
    comm solo = comm_solo();
    problem part = *run->prepared;
    session_result result = {0};
    error trouble = {0};
    part.data = run->rest[fold];
    part.validation = run->held[fold];
    part.start = NULL; /* it may have learned the held-out rows */
    part.scores_sample = true;
    part.dilution = run->alone ? 1 : part.dilution;
    model_config_set_rank(&part.config, choice.rank);
    settings s = trial_settings(run, &part, choice);
    problem_fit(&part, run->alone ? &solo : run->world, &s, &(session_setup){.lr_is_chosen = true}, &result,
                &trouble);
    double loss = failed(&trouble) ? INFINITY : result.figures.scores.validation_loss;
    if (failed(&trouble) && trouble.status != EASGD_ERR_DIVERGED)
        fail(run->err, trouble.status, "%s", trouble.message);
    session_result_free(&result);
    return isnan(loss) ? 0 : loss; /* rows without weight have no loss */
}

/* Collective. */
static double try_choice(trial_series *run, factor_choice choice)
{
    double sum = 0;
    if (failed(run->err))
        return INFINITY;
    log_progress(run->logs, 0, "trial %d: rank %zu, l2 %.3g, bias-l2 %.3g", ++run->trials, choice.rank,
                 choice.l2, choice.bias_l2);
    for (int fold = 0; fold < run->folds && !failed(run->err); fold++) {
        sum += !run->alone || run->world->rank == 0 ? fold_loss(run, fold, choice) : 0;
        comm_agree(run->world, run->err);
    }
    comm_broadcast(run->world, 0, &sum, sizeof sum);
    return failed(run->err) ? INFINITY : sum / run->folds / run->prepared->baseline;
}

static double worthwhile_gain(const trial_series *run)
{
    return WORTHWHILE * fmax(fmin(run->loss, 1 - run->loss), WORTHWHILE);
}

/* Tries the best choice with one of its penalties, at `penalty` within it, multiplied. */
static double try_penalty(trial_series *run, double *penalty, double factor)
{
    double before = *penalty;
    *penalty *= factor;
    double loss = try_choice(run, run->best);
    *penalty = before;
    return loss;
}

/* Under too strong a penalty the vectors vanish, and the loss is level with that of the biases. */
static bool vectors_vanished(const trial_series *run, double loss)
{
    return run->best.rank > 0 && fabs(loss - run->loss_of_biases) < worthwhile_gain(run) &&
           loss < run->loss + worthwhile_gain(run);
}

/* Goes down, or else up. Between two worse neighbours it ends at the lowest point of their parabola. */
static void walk_penalty(trial_series *run, double *penalty, double move)
{
    double factor = 1 / move, behind = NAN;
    for (int moves = 0; moves < MOST_MOVES && run->loss > EXACT_FIT && !failed(run->err); moves++) {
        double ahead = try_penalty(run, penalty, factor), gain = run->loss - ahead;
        bool searching = factor < 1 && moves < MOST_MOVES / 2 && vectors_vanished(run, ahead);
        if (gain > 0 || searching) {
            behind = run->loss;
            run->loss = ahead;
            *penalty *= factor;
            if (!searching && moves > 0 && gain < worthwhile_gain(run) / 4)
                return;
        } else if (isnan(behind)) {
            behind = ahead;
            factor = move;
        } else {
            double bend = ahead + behind - 2 * run->loss, place = (behind - ahead) / (2 * bend);
            if (isfinite(bend) && bend > 0 && fabs(place) <= 1) {
                *penalty *= pow(factor, place);
                run->loss = fmax(run->loss - bend * place * place / 2, run->loss / 2);
            }
            return;
        }
    }
}

static bool adopt_if_worthwhile(trial_series *run, factor_choice costlier)
{
    double loss = run->loss > EXACT_FIT ? try_choice(run, costlier) : INFINITY;
    if (!(loss < run->loss - worthwhile_gain(run)))
        return false;
    run->best = costlier;
    run->loss = loss;
    return true;
}

/* Returns whether the effort or the rank grew. */
static bool grow(trial_series *run, factor_freedom open)
{
    factor_choice before = run->best;
    for (bool gains = open.effort; gains && 2 * run->best.effort <= MOST_EFFORT;) {
        factor_choice longer = run->best;
        longer.effort *= 2;
        gains = adopt_if_worthwhile(run, longer);
    }
    for (bool gains = open.rank; gains && run->best.rank > 0 && 2 * run->best.rank <= MOST_RANK;) {
        factor_choice wider = run->best;
        wider.rank *= 2;
        gains = wider.rank < 2 * run->prepared->config.factors.features && adopt_if_worthwhile(run, wider);
    }
    return run->best.effort > before.effort || run->best.rank > before.rank;
}

/* A vector's gradient has a noise that grows with the root of its rows and of its partners in each. The best
 * penalty on generated ratings was near that noise, times the share of the loss that was left. */
static double first_l2(const problem *prepared, double loss_left)
{
    const feature_usage *usage = &prepared->usage;
    return sqrt(factors_curvature(prepared) * fmax(usage->entries - 1, 1) / usage->rows) *
           fmin(fmax(loss_left, EXACT_FIT), 1);
}

/* A prior on the biases counts for less beside less noise, such as the vectors leave. */
static void follow_noise(trial_series *run, factor_freedom open, double *loss_before)
{
    if (open.bias_l2 && model_config_has_targets(&run->prepared->config) && run->loss < *loss_before)
        run->best.bias_l2 *= isfinite(*loss_before) ? run->loss / *loss_before : 1;
    *loss_before = run->loss;
}

static void search(trial_series *run, factor_freedom open)
{
    size_t rank = run->best.rank;
    run->best.rank = 0;
    run->loss = try_choice(run, run->best);
    if (open.bias_l2)
        walk_penalty(run, &run->best.bias_l2, BIAS_L2_MOVE);
    double loss_before = run->loss_of_biases = run->loss;
    if (open.l2)
        run->best.l2 = first_l2(run->prepared, run->loss);
    factor_choice biases = run->best;
    run->best.rank = rank;
    if (rank > 0)
        run->loss = try_choice(run, run->best);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (open.l2 && rank > 0)
            walk_penalty(run, &run->best.l2, L2_MOVE);
        follow_noise(run, open, &loss_before);
        if (!grow(run, open))
            break;
    }
    if (open.rank && run->loss >= run->loss_of_biases)
        run->best = biases;
}

factor_choice factors_try(const comm *world, const problem *prepared, const settings *s, factor_choice given,
                          factor_freedom open, const logger *logs, error *err)
{
    double rows = prepared->usage.rows;
    trial_series run = {
        world,
        prepared,
        s,
        logs,
        err,
        .alone = !dataset_is_host_local(prepared->data) && dataset_resident(prepared->data) &&
                 rows * row_cost_estimate(&prepared->config, prepared->facts) <= LONGEST_LONE_EPOCH,
        .folds = (int)fmin(ceil(JUDGING_ROWS * FOLDS / rows), FOLDS),
        .best = {open.rank ? FIRST_RANK : given.rank, open.l2 ? first_l2(prepared, 1) : given.l2,
                 open.bias_l2 ? FIRST_BIAS_ROWS / rows : given.bias_l2, open.effort ? 1 : given.effort}};
    if (rows < FEWEST_ROWS || !(prepared->baseline > 0) ||
        !(open.rank || open.l2 || open.bias_l2 || open.effort))
        return run.best;
    for (int fold = 0; fold < run.folds && !failed(err); fold++)
        dataset_fold(world, prepared->data, (int)fmax(rows / MOST_JUDGING_ROWS, FOLDS), fold,
                     (uint64_t)s->seed, &run.rest[fold], &run.held[fold], err);
    if (comm_agree(world, err) == EASGD_OK)
        search(&run, open);
    for (int fold = 0; fold < run.folds; fold++) {
        dataset_close_fold(run.rest[fold]);
        dataset_close_fold(run.held[fold]);
    }
    return run.best;
}
