/* EASGD on least squares. A Kaczmarz step is an SGD step at learning rate 1 on half the squared distance
 * to a row's hyperplane, so the workers run on the training engine, each on the rows that it holds. */
#include "base/clock.h"
#include "base/memory.h"
#include "engine/session.h"
#include "runfile/trace_columns.h"
#include "solve/methods.h"
#include "solve/rows/rounds.h"
#include "solve/rows/row_sampler.h"
#include <math.h>
#include <string.h>

typedef struct elastic_worker {
    solver *s;
    linear_system own; /* this rank's rows, as a system of their own */
    row_sampler *draws;
    const pass_kernels *kernels;
    const equation *rows; /* of the step under way */
    const double *x;      /* where it starts */
    double *multiples, *gradient;
} elastic_worker;

static easgd_status forward_backward(void *self, const step_request *request, step_result *out, error *err)
{
    elastic_worker *local = self;
    size_t block = (size_t)local->s->config->block;
    local->rows = row_sampler_take(local->draws, err);
    local->x = request->x;
    out->loss = 0;
    for (size_t i = 0; local->rows && i < block; i++) {
        double miss = local->kernels->dot(&local->rows[i], request->x) - local->rows[i].target,
               squares = squared_norm_of(local->kernels, &local->rows[i]);
        local->multiples[i] = squares > 0 ? miss / (squares * (double)block) : 0;
        out->loss += miss * miss / (2 * (double)block);
    }
    return err->status;
}

/* The gradient whose step ends where that of the row would, once clipped. */
static void find_bounded_gradient(elastic_worker *local, const equation *row, double multiple)
{
    double relaxation = local->s->config->relaxation;
    for (size_t k = 0; k < row->count; k++) {
        size_t j = row->columns ? (size_t)row->columns[k] : k;
        double end = box_clip(&local->s->bounds, j, local->x[j] - relaxation * multiple * row->values[k]);
        local->gradient[k] = (local->x[j] - end) / relaxation;
    }
}

static void apply_gradient(void *self, update *step)
{
    elastic_worker *local = self;
    for (size_t i = 0; i < (size_t)local->s->config->block; i++) {
        const equation *row = &local->rows[i];
        bool bounded = local->s->bounds.count > 0;
        if (bounded)
            find_bounded_gradient(local, row, local->multiples[i]);
        if (row->columns) {
            update_listed(step, 0, row->count, row->columns, bounded ? local->gradient : row->values,
                          bounded ? 1 : local->multiples[i]);
            continue;
        }
        for (size_t j = 0; !bounded && j < row->count; j++)
            local->gradient[j] = local->multiples[i] * row->values[j];
        update_range(step, 0, row->count, local->gradient, false);
    }
}

static easgd_status evaluate(void *self, const void *x, const evaluation_request *request, evaluation *out,
                             error *err)
{
    (void)request;
    elastic_worker *local = self;
    double norm = system_gradient(&local->own, x, false, NULL, local->gradient).data;
    out->train_loss = norm * norm / 2;
    out->train_count = (double)local->own.rows;
    return err->status;
}

static settings round_settings(const elastic_worker *local, int64_t count)
{
    const solver *s = local->s;
    int workers = workers_among(s->system->world->size);
    settings round = *s->config->options;
    round.has.steps = round.has.lr = round.has.schedule = false;
    round.l2 = 0; /* the ridge is among the rows */
    round.max_time = fmax(s->deadline - clock_seconds(), 1e-9);
    CHOOSE(&round, steps, count);
    CHOOSE(&round, lr, round.relaxation);
    CHOOSE_TEXT(&round, optimizer, "sgd");
    CHOOSE_TEXT(&round, schedule, "constant");
    if (round.trace_parameters)
        CHOOSE(&round, eval_every, s->steps == 0 ? workers : MAX(count / 8, 1));
    /* A round of a small system is over before a sleeping worker wakes, and its rows would go unused. */
    round.deterministic |= solver_is_small(s);
    return round;
}

/* The engine counts from the round's first step, which comes after its windows are made. */
static void take_traces(solver *s, const session_result *result, error *err)
{
    double round_began = clock_seconds() - result->figures.at.seconds;
    solver then = *s;
    int64_t block = s->config->block;
    for (size_t i = 1; result->parameters.count && i + 1 < result->center.count; i++) {
        const double *row = series_row(&result->center, i);
        then.steps = s->steps + (int64_t)row[CENTER_STEPS];
        then.samples = then.steps * block;
        solver_observe_at(&then, series_row(&result->parameters, i),
                          sqrt(2 * (double)s->system->rows * row[CENTER_TRAIN_LOSS]),
                          round_began + row[CENTER_SECONDS]);
    }
    static const int totals[] = {WORKER_STEPS, WORKER_COMPUTE_SECONDS, WORKER_EXCHANGE_SECONDS,
                                 WORKER_READ_SECONDS};
    size_t earlier = s->workers.count;
    for (size_t i = 0; i < result->workers.count; i++) {
        double *row = series_row(&result->workers, i);
        size_t last = earlier;
        while (last > 0 && series_row(&s->workers, last - 1)[WORKER_NUMBER] != row[WORKER_NUMBER])
            last--;
        for (size_t k = 0; last > 0 && k < COUNT_OF(totals); k++)
            row[totals[k]] += series_row(&s->workers, last - 1)[totals[k]];
        row[WORKER_SECONDS] += round_began - s->began;
        series_append(&s->workers, row, err);
    }
}

static void advance(void *self, int64_t count, double *point, error *err)
{
    elastic_worker *local = self;
    solver *s = local->s;
    const comm *world = s->system->world;
    settings round = round_settings(local, count);
    /* A center that hovers on a noisy system has not diverged, so only values that are not finite count. */
    objective least_squares = {.self = local,
                               .type = ELEMENT_F64,
                               .size = s->system->n,
                               .row_cost =
                                   20 + s->system->entries / (double)s->system->rows * (double)round.block,
                               .baseline_loss = 1e290,
                               .forward_backward = forward_backward,
                               .apply_gradient = apply_gradient,
                               .evaluate = round.trace_parameters ? evaluate : NULL};
    session_result result;
    error trouble = {0};
    session_run(world, &round, &(session_setup){.problem = &least_squares}, point, &result, &trouble);
    if (failed(&trouble) && trouble.status != EASGD_STOPPED)
        fail(err, trouble.status, "%s", trouble.message);
    take_traces(s, &result, err);
    s->steps += result.figures.at.steps;
    s->samples = s->steps * round.block;
    if (result.reason) {
        const struct run_figures *figures = &result.figures;
        s->elastic = (elastic_figures){.workers = figures->workers,
                                       .alpha = figures->alpha,
                                       .tau = isnan(figures->tau) ? 0 : (int64_t)figures->tau};
        (void)snprintf(s->elastic.transport, sizeof s->elastic.transport, "%s", result.transport);
    }
    session_result_free(&result);
    comm_agree(world, err);
}

void solve_by_elastic(solver *s, error *err)
{
    const linear_system *system = s->system;
    comm alone = comm_solo();
    elastic_worker local = {.s = s,
                            .own = *system,
                            .kernels = passes(),
                            .multiples = allocate((size_t)s->config->block, sizeof(double), err),
                            .gradient = allocate(system->n, sizeof(double), err)};
    local.own.world = &alone;
    local.own.rows = system->parts[PART_DATA].count;
    row_sampler_create(&local.own, s->config, (uint64_t)system->world->rank, &local.draws, err);
    if (comm_agree(system->world, err) == EASGD_OK) {
        int64_t workers = workers_among(system->world->size), columns = (int64_t)system->n;
        int64_t least_round = workers * (s->config->trace_parameters ? 256 : MAX(4096, 16 * columns));
        solver_use(s, "elastic");
        run_rounds(s, &(stepper){.self = &local, .advance = advance, .least_round = least_round}, err);
    }
    row_sampler_free(local.draws);
    free(local.multiples);
    free(local.gradient);
}
