/* Fits each fold of a sample along a path of falling penalties, each fit starting from the last. */
#include "train/penalty.h"

#include "base/memory.h"
#include "dataset/host_local.h"
#include "optim/lbfgs.h"
#include "train/full_batch.h"
#include "train/hyperparameters.h"
#include "train/standardise.h"
#include <lapacke.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FOLDS = 10, LONGEST_PATH = 64, MOST_PASSES = 100 };

static const double PATH_STEP = 3.16227766016838; /* two to a decade */

/* The path ends where rows x L2, the precision of a prior on a standardised weight, is this. */
static const double WEAKEST_PRIOR = 1e-4;

/* Shares of a constant's loss: a fold's fit is this close to its optimum, and a classifier's path ends this
 * far above its best. */
static const double TOLERANCE = 1e-4, PAST_THE_BEST = 0.01;

/* Least squares gives way only to a penalty that is better by this share of a constant's loss, and by so many
 * standard errors or by the last share. */
static const double CLEARLY_BETTER = 0.03, STANDARD_ERRORS = 1.5, NEVER_NOISE = 0.15;

/* The strongest penalty is taken whose summed loss is within this many rows' worth of the best. */
static const double TIE = 0.5;

/* Enough rows to score the folds on, and to fit for each parameter. For classes, these count the rows outside
 * the largest class. */
static const double SCORED_ROWS = 1000, ROWS_A_PARAMETER = 50;

/* Nanoseconds, by row_cost_estimate, of a pass over the sample; but it has at least this share of the rows.
 */
static const double PASS_BUDGET = 4e6, LEAST_SHARE = 0.1;

typedef struct cross_validation {
    const penalty_request *request;
    model_config scaled; /* standardises; it borrows the schema */
    batch sample;
    size_t folds;     /* the first so many of FOLDS are used */
    double *presence; /* width */
    double *units;    /* width: the L2 of each feature's weights when the option is 1 */
    double *matrix;
    full_batch fit;
    double *points;  /* one for each fold of this rank, and then room for a gradient */
    double baseline; /* in the scaled loss */
} cross_validation;

bool penalty_is_open(const model_config *config, const statistics *facts)
{
    /* On new rows, least squares is worse than the truth by about features / rows of the noise. */
    bool overfits =
        !model_config_has_targets(config) || (double)facts->width > CLEARLY_BETTER / 2 * (double)facts->rows;
    return !model_config_is_network(config) && overfits && facts->rows > 2;
}

static double informative_share(const statistics *facts)
{
    double largest = 0;
    for (size_t k = 0; k < facts->classes; k++)
        largest = fmax(largest, facts->class_rows[k]);
    return fmax(1 - largest / (double)facts->rows, 1 / (double)facts->rows);
}

/* Collective. */
static void draw_sample(const comm *world, cross_validation *job, error *err)
{
    const statistics *facts = dataset_statistics(job->request->data);
    double share = informative_share(facts), rows = (double)facts->rows;
    double enough =
        fmax(FOLDS * SCORED_ROWS, ROWS_A_PARAMETER * job->scaled.network.parameters.values) / share;
    double affordable = fmax(PASS_BUDGET / row_cost_estimate(&job->scaled, facts), LEAST_SHARE * rows);
    /* How well a regression on many features generalises depends on its having all of its rows. */
    double wanted =
        model_config_has_targets(&job->scaled) ? rows : fmin(enough, fmax(affordable, SCORED_ROWS / share));
    if (dataset_gather_sample(world, job->request->data, (size_t)wanted, err) != EASGD_OK ||
        dataset_sample(job->request->data, (size_t)wanted, &job->sample, err) != EASGD_OK)
        return;
    double count = (double)job->sample.count;
    job->folds = (size_t)fmin(ceil(FOLDS * SCORED_ROWS / (share * count)), fmin(FOLDS, count));
    const row_block *block = job->sample.block;
    for (size_t i = 0; block->starts && i < job->sample.count; i++)
        for (int64_t e = block->starts[job->sample.rows[i]]; e < block->starts[job->sample.rows[i] + 1]; e++)
            job->presence[block->columns[e]] = 1;
}

/* Collective. */
static void set_up(const comm *world, cross_validation *job, error *err)
{
    const penalty_request *request = job->request;
    const statistics *facts = dataset_statistics(request->data);
    size_t width = facts->width;
    const scaling_config standard = {.standardises = true, .warm_start = request->warm_start};
    job->scaled = *request->config;
    job->scaled.shift = job->scaled.factor = NULL;
    job->presence = allocate(width, sizeof(double), err);
    job->units = allocate(width, sizeof(double), err);
    job->matrix = request->standard->values ? allocate((width + 1) * (width + 1), sizeof(double), err) : NULL;
    standardise(&standard, facts, &job->scaled, err);
    if (comm_agree(world, err) != EASGD_OK)
        return;
    for (size_t j = 0; j < width; j++)
        job->units[j] = request->standardises ? 1 : job->scaled.factor[j] * job->scaled.factor[j];
    job->baseline = request->baseline / model_config_loss_unit(&job->scaled);
    draw_sample(world, job, err);
    full_batch_config config = {.spec = model_config_spec(&job->scaled),
                                .facts = facts,
                                .presence = job->scaled.schema.sparse ? job->presence : NULL,
                                .penalties = job->units,
                                .matrix = job->matrix};
    config.spec.loss.class_weights = request->class_weights;
    if (!failed(err))
        full_batch_create(&config, &job->fit, err);
}

/* The inverse of the rows' second moments with the penalty added. False if rounding leaves none. */
static bool invert_moments(cross_validation *job)
{
    const full_batch *fit = &job->fit;
    size_t width = fit->active_count, side = width + 1;
    for (size_t i = 0; i < width; i++) {
        for (size_t j = i; j < width; j++)
            job->matrix[i * side + j] =
                job->request->standard->values[i * width + j] * sqrt(fit->variance[i] * fit->variance[j]) +
                fit->mean[i] * fit->mean[j];
        job->matrix[i * side + i] += fmax(fit->config.l2 * job->units[i] / fit->config.curvature, 1e-9);
        job->matrix[i * side + width] = fit->mean[i];
    }
    job->matrix[side * side - 1] = 1;
    return LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', (int)side, job->matrix, (int)side) == 0 &&
           LAPACKE_dpotri(LAPACK_COL_MAJOR, 'L', (int)side, job->matrix, (int)side) == 0;
}

/* Sums over rows, so that the folds add up. */
typedef struct fold_score {
    double held_loss, held_rows, fitted_loss, fitted_rows;
} fold_score;

static fold_score fit_fold(cross_validation *job, size_t fold, double *point, double *gradient, error *err)
{
    full_batch *fit = &job->fit;
    const batch *all = &job->sample;
    size_t parts = MIN(FOLDS, all->count), first = all->count * fold / parts,
           end = all->count * (fold + 1) / parts;
    fold_score score = {.held_rows = (double)(end - first),
                        .fitted_rows = (double)(all->count - (end - first))};
    lbfgs_config config = {.n = fit->size,
                           .precondition = full_batch_precondition,
                           .context = fit,
                           .tolerance = TOLERANCE,
                           .floor = TOLERANCE * job->baseline,
                           .ceiling = INFINITY,
                           .rounding = full_batch_rounding(fit),
                           .trusts_gap = true};
    lbfgs *solver = lbfgs_create(&config, point, err);
    if (!solver)
        return (fold_score){0};
    lbfgs_state state = LBFGS_SEARCHING;
    for (int pass = 0; pass < MOST_PASSES && state == LBFGS_SEARCHING; pass++) {
        full_batch_begin(fit, lbfgs_trial(solver));
        full_batch_add(fit, &(batch){all->block, all->rows, first});
        full_batch_add(fit, &(batch){all->block, all->rows + end, all->count - end});
        double value = full_batch_end(fit, lbfgs_trial(solver), score.fitted_rows, true, gradient);
        state = lbfgs_advance(solver, value, gradient);
    }
    memcpy(point, lbfgs_best(solver).x, fit->size * sizeof *point);
    score.fitted_loss = lbfgs_best(solver).value * score.fitted_rows;
    lbfgs_free(solver);
    full_batch_begin(fit, point);
    full_batch_add(fit, &(batch){all->block, all->rows + first, end - first});
    score.held_loss = fit->loss;
    return score;
}

/* One penalty's results. Losses are shares of a constant's. */
typedef struct path_point {
    double prior;     /* the penalty, times the rows that a fold was fitted on */
    double objective; /* of the fits */
    double loss, fold_losses[FOLDS];
} path_point;

/* Collective. Fits every fold at the full batch's l2. */
static path_point fit_folds(const comm *world, cross_validation *job, error *err)
{
    fold_score scores[FOLDS] = {0}, sum = {0};
    path_point found = {0};
    size_t size = job->fit.size, rank = (size_t)world->rank, ranks = (size_t)world->size;
    if (rank < job->folds && job->matrix && !invert_moments(job))
        fail(err, EASGD_ERR_INPUT, "the features' correlations cannot be resolved; give --l2");
    for (size_t fold = rank; fold < job->folds && !failed(err); fold += ranks)
        scores[fold] = fit_fold(job, fold, job->points + (1 + fold / ranks) * size, job->points, err);
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, scores, FOLDS * (sizeof sum / sizeof(double)));
    comm_agree(world, err);
    for (const fold_score *each = scores; each < scores + job->folds; each++) {
        sum = (fold_score){sum.held_loss + each->held_loss, sum.held_rows + each->held_rows,
                           sum.fitted_loss + each->fitted_loss, sum.fitted_rows + each->fitted_rows};
        found.fold_losses[each - scores] = each->held_loss / each->held_rows / job->baseline;
    }
    found.prior = job->fit.config.l2 * sum.fitted_rows / (double)job->folds;
    found.objective = sum.fitted_loss / sum.fitted_rows;
    found.loss = sum.held_loss / sum.held_rows / job->baseline;
    return found;
}

/* The mean second derivative of a classifier's loss by a score, roughly, from its mean loss. */
static double curvature_at(const cross_validation *job, double loss)
{
    if (model_config_has_targets(&job->scaled))
        return 1;
    return fmax(-expm1(-loss) / fmax((double)model_config_outputs(&job->scaled), 2), 1e-6);
}

/* The strongest penalty leaves next to nothing of the features, and the weakest next to all of each. */
static void find_ends(const cross_validation *job, double *strongest, double *weakest)
{
    const full_batch *fit = &job->fit;
    double rows = (double)job->sample.count, total = 0, least = INFINITY;
    for (size_t i = 0; i < fit->active_count; i++) {
        total += fit->variance[i] / job->units[fit->active[i]];
        least = fmin(least, 1 / job->units[fit->active[i]]);
    }
    *weakest = WEAKEST_PRIOR * least / rows;
    *strongest = fmax(30 * curvature_at(job, job->baseline) * total / sqrt(rows), *weakest);
}

/* How much worse than the best a point must be for the path to end there. */
static double clear_margin(const cross_validation *job, const path_point *point, const path_point *best)
{
    if (!model_config_has_targets(&job->scaled))
        return PAST_THE_BEST;
    double folds = (double)job->folds, squares = 0;
    for (size_t k = 0; k < job->folds; k++)
        squares += pow(point->fold_losses[k] - best->fold_losses[k] - (point->loss - best->loss), 2);
    double noise = STANDARD_ERRORS * sqrt(squares / folds / fmax(folds - 1, 1));
    /* What least squares loses on a sample shrinks with the rows that the sample lacks. */
    double lacking = (double)dataset_rows(job->request->data) / (double)job->sample.count;
    return fmax(CLEARLY_BETTER * lacking, fmin(noise, NEVER_NOISE));
}

/* Collective. Returns the chosen point's prior. */
static double follow_path(const comm *world, cross_validation *job, error *err)
{
    double ends[2];
    find_ends(job, &ends[0], &ends[1]);
    comm_broadcast(world, 0, ends, sizeof ends);
    double step = fmax(PATH_STEP, pow(ends[0] / ends[1], 1.0 / (LONGEST_PATH - 2)));
    path_point path[LONGEST_PATH] = {0}, *best = path, *chosen = path;
    bool past_the_best = false;
    job->fit.config.l2 = ends[0];
    for (path_point *point = path; point < path + LONGEST_PATH && !past_the_best && !failed(err); point++) {
        job->fit.config.curvature = curvature_at(job, point > path ? point[-1].objective : job->baseline);
        *point = fit_folds(world, job, err);
        best = point->loss < best->loss ? point : best;
        past_the_best = !(point->loss <= best->loss + clear_margin(job, point, best));
        if (job->fit.config.l2 <= ends[1])
            break;
        job->fit.config.l2 /= step;
    }
    if (model_config_has_targets(&job->scaled) && !past_the_best)
        return 0;
    while (chosen < best && chosen->loss > best->loss + TIE / (double)job->sample.count)
        chosen++;
    return chosen->prior;
}

double penalty_choose(const comm *world, const penalty_request *request, error *err)
{
    cross_validation job = {.request = request};
    double l2 = 0;
    set_up(world, &job, err);
    size_t mine = (size_t)world->rank < job.folds ? (job.folds - 1) / (size_t)world->size + 2 : 0;
    if (!failed(err))
        job.points = allocate(mine * job.fit.size, sizeof(double), err);
    /* The same prior on the weights is a weaker penalty for more rows. */
    if (comm_agree(world, err) == EASGD_OK && job.fit.active_count > 0 && job.baseline > 0)
        l2 = follow_path(world, &job, err) / (double)dataset_rows(request->data);
    dataset_drop_sample(request->data);
    full_batch_free(&job.fit);
    free(job.scaled.shift);
    free(job.scaled.factor);
    free(job.presence);
    free(job.units);
    free(job.matrix);
    free(job.points);
    char two_digits[NUMBER_TEXT_SIZE];
    snprintf(two_digits, sizeof two_digits, "%.2g", l2);
    return strtod(two_digits, NULL);
}
