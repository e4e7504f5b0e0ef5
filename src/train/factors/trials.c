/* Each setting in turn moves by a factor for as long as the held-out loss falls. Every rank makes the same
 * moves, from the losses that rank 0 tells it. */
#include "train/factors/trials.h"

#include "train/factors/folds.h"
#include "train/factors/steps.h"
#include "train/learning_rate_probe.h"

enum { FEWEST_ROWS = 20 };

enum { FIRST_RANK = 16, MOST_RANK = 256, MOST_EFFORT = 16, MOST_MOVES = 8, MOST_ROUNDS = 3 };

/* Epochs for each unit of effort. With fewer, the noise of the steps passes for overfitting. */
static const double TRIAL_EPOCHS = 4, BIAS_TRIAL_EPOCHS = 1, MOST_TRIAL_EPOCHS = 100;

/* The biases' first penalty, in rows that speak for a bias of zero. */
static const double FIRST_BIAS_ROWS = 4;

static const double L2_MOVE = 1.5, BIAS_L2_MOVE = 3;

/* As a share of first_l2; and the factor by which the best penalty grew with twice the effort. */
static const double WEAKEST_L2 = 0.3, L2_FOR_LONGER = 1.25;

/* Twice the work must lower the loss by this share of itself, or of twice what the model has gained over a
 * constant if that is less. The held-out rows tell no smaller gain from chance. Under EXACT_FIT of a
 * constant's loss, nothing is left to gain. */
static const double WORTHWHILE = 0.01, EXACT_FIT = 1e-4;

typedef struct trial_series {
    const problem *prepared;
    const settings *options;
    const logger *logs;
    error *err;
    trial_folds folds;
    int trials;
    double least_epochs;

    factor_choice best;
    double loss; /* of the best, as a share of a constant's on the training rows */
    double loss_of_biases;
} trial_series;

static settings trial_settings(const trial_series *run, const problem *trial, factor_choice choice)
{
    settings s = probe_settings(run->options);
    s.l2 = choice.l2;
    s.bias_l2 = choice.bias_l2;
    s.batch = run->folds.alone && !s.given.batch ? factors_batch(&trial->usage, 1) : s.batch;
    double epochs = fmax(
        (choice.rank > 0 ? TRIAL_EPOCHS : BIAS_TRIAL_EPOCHS) * fmax(choice.effort, 1),
        fmin(fmax(factors_fewest_epochs(trial, &s, choice.effort), run->least_epochs), MOST_TRIAL_EPOCHS));
    s.steps = s.eval_every = (int64_t)ceil(epochs * run->folds.training_rows / (double)s.batch);
    if (!trial->optimizer.adaptive || !s.has.lr)
        s.lr = factors_learning_rate(trial, &s, choice.effort, epochs);
    s.has.steps = s.has.eval_every = s.has.lr = true;
    s.has.epochs = false;
    return s;
}

/* Collective. */
static double try_choice(trial_series *run, factor_choice choice)
{
    problem trial = *run->prepared;
    trial.dilution = run->folds.alone ? 1 : trial.dilution;
    model_config_set_rank(&trial.config, choice.rank);
    settings s = trial_settings(run, &trial, choice);
    log_progress(run->logs, 0, "trial %d: rank %zu, l2 %.3g, bias-l2 %.3g", ++run->trials, choice.rank,
                 choice.l2, choice.bias_l2);
    return trial_folds_loss(&run->folds, &trial, &s, run->err) / trial.baseline;
}

static double worthwhile_gain(const trial_series *run)
{
    return WORTHWHILE * fmax(fmin(run->loss, 2 * (1 - run->loss)), WORTHWHILE);
}

/* A vector's gradient has a noise that grows with the root of its rows and of its partners in each. The best
 * penalty on generated ratings was near that noise, times the share of the loss that was left. */
static double first_l2(const problem *prepared, double loss_left)
{
    const feature_usage *usage = &prepared->usage;
    return sqrt(factors_curvature(prepared) * (usage->rare_entries - 1) /
                (usage->usual_rows + usage->common_rows)) *
           fmin(fmax(loss_left, EXACT_FIT), 1);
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
    double level = worthwhile_gain(run) / 4;
    return run->best.rank > 0 && fabs(loss - run->loss_of_biases) < level && loss < run->loss + level;
}

/* A run that is too short gains from ever weaker penalties, at which a longer one would then overfit. */
static bool is_too_weak(const trial_series *run, double l2)
{
    return l2 < WEAKEST_L2 * first_l2(run->prepared, run->loss) && !vectors_vanished(run, run->loss);
}

/* Goes down, or else up. Between two worse neighbours it ends at the lowest point of their parabola. */
static void walk_penalty(trial_series *run, double *penalty, double move)
{
    double factor = 1 / move, behind = NAN;
    for (int moves = 0; moves < MOST_MOVES && run->loss > EXACT_FIT && !failed(run->err); moves++) {
        if (factor < 1 && penalty == &run->best.l2 && is_too_weak(run, *penalty * factor)) {
            if (moves > 0)
                return;
            factor = move;
            behind = INFINITY;
        }
        double ahead = try_penalty(run, penalty, factor), gain = run->loss - ahead;
        bool searching = factor < 1 && moves < MOST_MOVES / 2 && vectors_vanished(run, ahead);
        if (gain > 0 || searching) {
            behind = run->loss;
            run->loss = ahead;
            *penalty *= factor;
            if (!searching && moves > 0 && gain < worthwhile_gain(run) / 8)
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
        longer.l2 *= open.l2 ? L2_FOR_LONGER : 1;
        gains = adopt_if_worthwhile(run, longer);
    }
    for (bool gains = open.rank; gains && run->best.rank > 0 && 2 * run->best.rank <= MOST_RANK;) {
        factor_choice wider = run->best;
        wider.rank *= 2;
        gains = wider.rank < 2 * run->prepared->config.factors.features && adopt_if_worthwhile(run, wider);
    }
    return run->best.effort > before.effort || run->best.rank > before.rank;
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

/* Many workers need more epochs than a lone trial took, and their shorter steps have less noise. That noise
 * had restrained the vectors, so the penalty is tried again without it. */
static void suit_workers(trial_series *run)
{
    problem whole = *run->prepared;
    settings s = *run->options;
    model_config_set_rank(&whole.config, run->best.rank);
    s.l2 = run->best.l2;
    s.bias_l2 = run->best.bias_l2;
    run->least_epochs = factors_fewest_epochs(&whole, &s, run->best.effort);
    if (whole.dilution <= 1 || run->least_epochs < 2 * TRIAL_EPOCHS * run->best.effort)
        return;
    run->loss = try_choice(run, run->best);
    walk_penalty(run, &run->best.l2, L2_FOR_LONGER);
}

factor_choice factors_try(const comm *world, const problem *prepared, const settings *s, factor_choice given,
                          factor_freedom open, const logger *logs, error *err)
{
    double rows = prepared->usage.rows;
    trial_series run = {
        prepared, s, logs, err,
        .best = {open.rank ? FIRST_RANK : given.rank, open.l2 ? first_l2(prepared, 1) : given.l2,
                 open.bias_l2 ? FIRST_BIAS_ROWS / rows : given.bias_l2, open.effort ? 1 : given.effort}};
    if (rows < FEWEST_ROWS || !(prepared->baseline > 0) ||
        !(open.rank || open.l2 || open.bias_l2 || open.effort))
        return run.best;
    if (trial_folds_open(world, prepared, (uint64_t)s->seed, &run.folds, err) == EASGD_OK)
        search(&run, open);
    if (!failed(err) && run.folds.alone && open.l2 && run.best.rank > 0)
        suit_workers(&run);
    trial_folds_close(&run.folds);
    return run.best;
}
