/* The Kaczmarz stages of the default method. They solve a very tall consistent system from a small share of
 * its rows, and give up early on any other. */
#include "base/memory.h"
#include "base/random.h"
#include "solve/factors/gram_or_r.h"
#include "solve/methods.h"
#include "solve/several.h"
#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>

size_t block_rows(const linear_system *system) { return 6 * system->n + 64; }

/* No singular value of A is below the sample's smallest, so the sample's bounds the error. */
static void check_block(solver *s, const solver *block, const factor *f, double *gradient, error *err)
{
    const linear_system *system = s->system;
    double share = f->norms.inverse / vector_norm(system->n, block->x),
           residual_norm = system_gradient(block->system, block->x, false, NULL, gradient).whole;
    double expected = residual_norm * sqrt((double)system->rows / (double)block->system->rows);
    if (!agreed(system->world, system->ridge == 0 && expected * share < s->tolerance))
        return;
    solver_use(s, "block kaczmarz");
    solver_count_pass(s);
    if (s->later_sides > 0 && isnan(s->stop_residual)) {
        several_from_sample(s, block, f, err);
        return;
    }
    memcpy(s->x, block->x, system->n * sizeof *s->x);
    s->estimate = block->estimate;
    s->estimate.residual_norm = system_gradient(system, s->x, false, NULL, gradient).whole;
    s->estimate.error = share * s->estimate.residual_norm;
    solver_observe(s, s->x, s->estimate.residual_norm);
    if (agreed(system->world, s->estimate.error + s->estimate.floor <= s->tolerance))
        s->stop = &solve_settled;
    else
        s->estimate.error = NAN;
}

double kaczmarz_stage_block(solver *s, error *err)
{
    linear_system sample;
    solver block = {0};
    factor f = {0};
    double condition = INFINITY, *start = allocate(s->system->n, sizeof *start, err);
    system_sample(s->system, block_rows(s->system), s->config->seed, &sample, err);
    if (!failed(err))
        system_select_side(&sample, s->side);
    if (solver_create_inner(s, &sample, &block, err) == EASGD_OK &&
        gram_or_r_factorise(&block, &sample, by_gram, &f, start, err) && f.rank == f.n) {
        /* Squares of such columns would leave the range of float32. */
        if (f.norms.largest < 1e15 && f.norms.inverse < 1e12)
            condition = f.norms.scaled_largest * f.norms.scaled_inverse;
        refine(&block, &f, false, start, err);
        if (block.stop == &solve_settled)
            check_block(s, &block, &f, start, err);
    }
    factor_free(&f);
    solver_free(&block);
    system_free(&sample);
    free(start);
    return condition;
}

/* Sweeps take runs of neighbouring rows, which stream from memory, and shuffle only the runs. */
typedef struct sweeper {
    solver *s;
    double *lanes; /* x, the probe, and room for a pass's products */
    double damping;
    size_t run_rows, runs_done;
    shuffle order;
} sweeper;

/* The mean squared norm of some rows. Shorter rows get shorter steps, so a direction that only they fix stays
 * in the probe, as it should: its singular value is small. */
static double typical_squares(const linear_system *system)
{
    const row_block *data = &system->parts[PART_DATA];
    double sums[2] = {0};
    for (size_t i = 0; i < data->count; i += 1 + data->count / 256) {
        equation row = equation_at(data, i);
        sums[0] += cblas_ddot((int)row.count, row.values, 1, row.values, 1);
        sums[1]++;
    }
    comm_reduce(system->world, REDUCE_SUM, ELEMENT_F64, sums, 2);
    return sums[0] / sums[1];
}

/* Each rank sweeps about 4 n of its rows, and the ranks average. Returns the mean squared residual met. */
static double sweep_round(sweeper *job)
{
    const linear_system *system = job->s->system;
    const row_block *data = &system->parts[PART_DATA];
    size_t n = system->n;
    double *sums = job->lanes + LANE_COUNT * n;
    sums[0] = sums[1] = 0;
    while (data->count > 0 && sums[1] < (double)MIN(4 * n, data->count)) {
        size_t first = job->run_rows * shuffle_at(&job->order, job->runs_done++ % job->order.count);
        row_block run = block_slice(data, first, MIN(job->run_rows, data->count - first));
        sums[0] += passes()->sweep(&run, job->damping, job->lanes, system->scratch);
        sums[1] += (double)run.count;
    }
    comm_reduce(system->world, REDUCE_SUM, ELEMENT_F64, job->lanes, LANE_COUNT * n + 2);
    cblas_dscal((int)(LANE_COUNT * n), 1.0 / system->world->size, job->lanes, 1);
    job->s->steps++;
    job->s->samples += (int64_t)sums[1];
    return sums[0] / sums[1];
}

/* A lower bound, with a margin, once the probe has vanished. A row's step takes at most (a . v)^2 / damping
 * from a unit vector v, so a direction can vanish only if the rows met so far have that much weight along it.
 */
static double smallest_bound(const sweeper *job)
{
    double visits = ceil((double)job->s->samples / (double)job->s->system->rows);
    return sqrt(job->damping / visits) / 2;
}

static void check_sweeps(sweeper *job)
{
    solver *s = job->s;
    size_t n = s->system->n;
    fused_pass pass = {.v = job->lanes, .w = job->lanes + LANE_COUNT * n, .restart = true, .keep = {-1}};
    double residual_norm = sqrt(system_pass(s->system, &pass)), length = vector_norm(n, s->x);
    /* What is left of the probe lies mostly along the smallest singular vectors. */
    double image = sqrt(pass.squares[LANE_PROBE]), smallest = image / vector_norm(n, job->lanes + n);
    double largest =
        fmax(vector_norm(n, pass.w + n) / image, sqrt(job->damping * (double)s->system->rows / (double)n));
    s->estimate =
        (accuracy_estimate){.residual_norm = residual_norm,
                            .condition = fmax(1, largest / smallest),
                            .rank = (double)n,
                            .inverse = 1 / fmin(smallest, smallest_bound(job)),
                            .amplification = NAN,
                            .error = relative(residual_norm / fmin(smallest, smallest_bound(job)), length)};
    s->estimate.floor = LEAST_FLOOR + DBL_EPSILON * s->estimate.condition;
    solver_observe(s, s->x, residual_norm);
    if (agreed(s->system->world, s->estimate.error + s->estimate.floor <= s->tolerance))
        s->stop = &solve_settled;
    else
        solver_forget(s);
}

static void sweep_while_quick(sweeper *job)
{
    solver *s = job->s;
    const comm *world = s->system->world;
    size_t n = s->system->n;
    for (double before = INFINITY; solver_may_continue(s);) {
        double mean_square = sweep_round(job), expected = sqrt(mean_square * (double)s->system->rows);
        if (!agreed(world, isfinite(mean_square)))
            return;
        solver_forget(s);
        memcpy(s->x, job->lanes, n * sizeof *s->x);
        bool explored = vector_norm(n, job->lanes + n) < PROBE_SHRUNK;
        /* The mean is over the whole round, at whose end the residual is well below it. */
        if (agreed(world,
                   explored && expected <= 2 * s->tolerance * smallest_bound(job) * vector_norm(n, s->x))) {
            check_sweeps(job);
            before = fmin(before, 4 * mean_square);
        }
        if (!agreed(world, mean_square < before / 3))
            return;
        before = mean_square;
    }
}

void kaczmarz_stage_sweeps(solver *s, error *err)
{
    const linear_system *system = s->system;
    size_t n = system->n, run_rows = MAX(n, 256);
    size_t runs = MAX((system->parts[PART_DATA].count + run_rows - 1) / run_rows, 1);
    sweeper job = {.s = s,
                   .lanes = allocate((size_t)2 * LANE_COUNT * n + 2, sizeof(double), err),
                   .damping = typical_squares(system),
                   .run_rows = run_rows,
                   .order = shuffle_start(runs, s->config->seed, "sweep", (uint64_t)system->world->rank)};
    if (comm_agree(system->world, err) == EASGD_OK && agreed(system->world, job.damping > 0)) {
        random_stream draws = random_start(s->config->seed, "probe", 0);
        memcpy(job.lanes, s->x, n * sizeof *s->x);
        for (size_t j = 0; j < n; j++)
            job.lanes[n + j] = random_normal(&draws);
        solver_use(s, "kaczmarz");
        sweep_while_quick(&job);
    }
    free(job.lanes);
}
