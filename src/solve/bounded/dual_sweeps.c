/* Kaczmarz on the dual of a bounded ridge problem.
 *
 * At the solution, x = clip(A^T y / ridge) with y = b - A x, and a step sets one y so that its row's equation
 * holds (dual coordinate ascent). That takes |a|^2 / ridge sweeps a digit, where conjugate gradients pay for
 * the largest singular value, which in a scan is far longer than a row. So each sweep solves a problem whose
 * ridge is raised to about |a|^2 by a pull toward a center, and the centers move with momentum (the Catalyst
 * scheme of Lin, Mairal and Harchaoui), which leaves the square root of that count. Each rank sweeps its own
 * rows, with steps short enough that those of all ranks may be added. */
#include "base/memory.h"
#include "base/random.h"
#include "solve/bounded/descent.h"
#include <cblas.h>
#include <math.h>
#include <string.h>

/* Neighbouring rows stream from memory and share columns, so only runs of them are shuffled. */
enum { RUN_ROWS = 16, MOST_SWEEPS_UNCHECKED = 16 };

/* With the ridge below this share of the raised one, the momentum is too near 1 to be of use. */
#define LEAST_RIDGE_SHARE 1e-5

typedef struct dual_sweeper {
    bounded_descent *d;
    double raised, momentum; /* the ridge with the pull */
    double *y, *u;           /* for this rank's rows; u as in a pass */
    double *v, *center;      /* v = (A^T y + (raised - ridge) center) / raised, and x = clip(v) */
} dual_sweeper;

/* A direction that only one rank's rows fix gets 1 / ranks of its correction at each average, and the
 * momentum needs most of it in a sweep. So the ranks average from one to eight times as often as they are
 * many, while their rows outweigh it. An average takes about as long as some entries for each column, and as
 * many more as make up a message's latency. */
static size_t parts_of_a_sweep(const linear_system *system)
{
    double ranks = system->world->size, affordable = system->entries / ranks / (4 * (double)system->n + 4e4);
    return ranks == 1 ? 1 : (size_t)fmax(ranks, fmin(8 * ranks, affordable));
}

static void sweep_rows(dual_sweeper *job)
{
    solver *s = job->d->s;
    const comm *world = s->system->world;
    const row_block *data = &s->system->parts[PART_DATA];
    size_t runs = (data->count + RUN_ROWS - 1) / RUN_ROWS;
    shuffle order = shuffle_start(MAX(runs, 1), s->config->seed, "dual sweep",
                                  (uint64_t)(s->steps * world->size + world->rank));
    for (size_t part = 0, parts = parts_of_a_sweep(s->system); part < parts; part++) {
        for (size_t k = runs * part / parts; k < runs * (part + 1) / parts; k++) {
            size_t first = RUN_ROWS * shuffle_at(&order, k);
            row_block run = block_slice(data, first, MIN(RUN_ROWS, data->count - first));
            passes()->ascend(&run, world->size / job->raised, s->bounds.low, s->bounds.high, job->y + first,
                             job->v);
        }
        comm_reduce(world, REDUCE_SUM, ELEMENT_F64, job->v, s->system->n);
        cblas_dscal((int)s->system->n, 1.0 / world->size, job->v, 1);
    }
    solver_count_pass(s);
}

/* Takes x from v, and moves the center past it. Returns how far x moved. */
static double move_center(dual_sweeper *job)
{
    solver *s = job->d->s;
    double squares = 0, pull = 1 - s->system->ridge / job->raised;
    for (size_t j = 0; j < s->system->n; j++) {
        double x = box_clip(&s->bounds, j, job->v[j]), step = x - s->x[j], center = x + job->momentum * step;
        job->v[j] += pull * (center - job->center[j]);
        job->center[j] = center;
        s->x[j] = x;
        squares += step * step;
    }
    return sqrt(squares);
}

/* For any y, with e = A x - b + y and p the projection of ridge x - A^T y,
 *
 *     |x - solution| <= |e| / (2 sqrt(ridge)) + |p| / ridge.
 *
 * y = b - A x gives the usual bound by the projected gradient, which takes all of the error to lie along the
 * smallest singular vector. The y of the sweeps does better. One pass gives both. */
static double bound_distance(dual_sweeper *job)
{
    bounded_descent *d = job->d;
    solver *s = d->s;
    linear_system data = *s->system;
    const row_block *rows = &data.parts[PART_DATA];
    size_t n = data.n;
    double *lanes = d->scratch, ridge = data.ridge, squares = 0, primal = 0, dual = 0;
    data.parts[PART_RIDGE] = (row_block){0};
    memcpy(lanes, s->x, n * sizeof *lanes);
    memset(lanes + n, 0, n * sizeof *lanes);
    for (size_t i = 0; i < rows->count; i++) {
        job->u[LANE_COUNT * i] = -rows->labels[i];
        job->u[LANE_COUNT * i + 1] = job->y[i];
    }
    fused_pass pass = {.v = lanes, .w = lanes, .u = job->u, .keep = {1, 1}};
    double residual_norm = sqrt(system_pass(&data, &pass));
    for (size_t i = 0; i < rows->count; i++)
        squares += (job->u[LANE_COUNT * i] + job->y[i]) * (job->u[LANE_COUNT * i] + job->y[i]);
    comm_reduce(data.world, REDUCE_SUM, ELEMENT_F64, &squares, 1);
    for (size_t j = 0; j < n; j++) {
        double slope = box_slope(&s->bounds, j, s->x[j], ridge * s->x[j] + lanes[j]);
        double miss = box_slope(&s->bounds, j, s->x[j], ridge * s->x[j] - lanes[n + j]);
        primal += slope * slope;
        dual += miss * miss;
    }
    s->samples += (int64_t)data.rows;
    s->estimate.residual_norm = residual_norm;
    d->norms = (residual_norms){residual_norm, hypot(residual_norm, sqrt(ridge) * vector_norm(n, s->x))};
    solver_observe(s, s->x, residual_norm);
    return fmin(sqrt(primal) / ridge, sqrt(squares / ridge) / 2 + sqrt(dual) / ridge);
}

/* The bound falls about as the steps do, so a pass is spent on it when they promise enough, and now and then.
 */
static void sweep_while_converging(dual_sweeper *job)
{
    solver *s = job->d->s;
    const comm *world = s->system->world;
    int64_t patience = MOST_SWEEPS_UNCHECKED + (int64_t)(4 / (1 - job->momentum));
    int64_t checked = s->steps, halved = s->steps;
    double bound_by_step = 1, mark = INFINITY;
    while (solver_may_continue(s)) {
        solver_forget(s);
        sweep_rows(job);
        double step = move_center(job), allowed = s->tolerance * vector_norm(s->system->n, s->x);
        if (s->steps < checked + MOST_SWEEPS_UNCHECKED &&
            !agreed(world, bound_by_step * step < 0.9 * allowed))
            continue;
        double distance = bound_distance(job);
        if (descent_certify(job->d, distance))
            return;
        checked = s->steps;
        bound_by_step = distance / step;
        if (agreed(world, distance < mark / 2)) {
            mark = distance;
            halved = s->steps;
        }
        if (s->steps > halved + patience || !agreed(world, s->estimate.error > s->estimate.floor))
            return;
    }
}

void descend_by_sweeps(bounded_descent *d, error *err)
{
    solver *s = d->s;
    const linear_system *system = s->system;
    size_t n = system->n, rows = system->parts[PART_DATA].count;
    double ridge = least_curvature(system), frobenius = vector_norm(n, d->column_norms);
    double row_squares = (frobenius * frobenius - ridge * (double)n) / (double)system->rows;
    dual_sweeper job = {.d = d,
                        .raised = fmax(ridge, system->world->size * row_squares),
                        .v = d->trial,
                        .center = d->trial_gradient};
    comm_broadcast(system->world, 0, &job.raised, sizeof job.raised);
    if (!(ridge > LEAST_RIDGE_SHARE * job.raised))
        return;
    double root = sqrt(ridge / job.raised);
    job.momentum = (1 - root) / (1 + root);
    job.y = allocate((1 + LANE_COUNT) * rows, sizeof(double), err);
    if (comm_agree(system->world, err) == EASGD_OK) {
        job.u = job.y + rows;
        for (size_t j = 0; j < n; j++) {
            job.center[j] = s->x[j];
            job.v[j] = (1 - ridge / job.raised) * s->x[j];
        }
        solver_use(s, "dual kaczmarz");
        memcpy(d->direction, s->x, n * sizeof *s->x);
        sweep_while_converging(&job);
        /* One sweep may be too rough a solution for the momentum, as when rows differ widely in length. */
        if (s->stop != &solve_settled)
            solver_keep_better(s, d->direction, d->gradient);
    }
    free(job.y);
}
