/* Kaczmarz iterates carry no bound on their own error, and on a noisy system their residual says little. So
 * they are judged by their distance from a reference: the default method's answer, computed at most once.
 * That can cost far more than the steps, so it is done only if it is cheap, or if convergence is the aim and
 * may have been reached. It never becomes the result. */
#include "solve/rows/rounds.h"

#include "base/clock.h"
#include "base/memory.h"
#include "kernel/exchange.h"
#include "solve/factors/gram_or_r.h"
#include "solve/methods.h"
#include <math.h>
#include <string.h>

/* With --trace-parameters a small system gets a row for each of its first steps. */
enum { STEPS_TRACED_SINGLY = 2000 };

/* No stall is declared before this many steps. */
enum { PATIENCE = 1 << 20 };

/* Nanoseconds that a reference may take however few the steps were: about the start of the program. */
#define UNNOTICED_COST 2e7

/* The factorisations that a reference within bounds is taken to need. */
enum { FACES_OF_A_REFERENCE = 10 };

typedef struct round_state {
    solver *s;
    const stepper *method;
    double *point, *gradient;
    double frobenius;
    residual_norms latest, best;
    int64_t next_mark; /* in steps; the residual must have fallen since the last mark */
    double marked_residual;
    bool was_close;
    solver reference; /* its x is NULL until it has been run */
} round_state;

static double row_cost(const solver *s)
{
    return (double)s->config->block * (50 + s->system->entries / (double)s->system->rows);
}

/* Whether the steps are all that the user asked for. */
static bool only_steps_count(const solver *s)
{
    return s->config->steps_given && !s->config->tolerance_given;
}

static bool reference_is_cheap(const solver *s)
{
    double cost = gram_or_r_cost(s->system, by_qr) * (s->bounds.count > 0 ? FACES_OF_A_REFERENCE : 1);
    return cost <= fmax(UNNOTICED_COST, (double)s->steps * row_cost(s) / 4);
}

/* Rounds grow with the run, and are long enough that the evaluations between them do not dominate. */
static int64_t round_length(const round_state *state)
{
    const solver *s = state->s;
    double steps = (double)s->steps, rows = (double)s->system->rows, block = (double)s->config->block, length;
    if (state->method->least_round > 0)
        length = fmax((double)state->method->least_round, steps / 2);
    else if (s->config->trace_parameters && solver_is_small(s))
        length = s->steps < STEPS_TRACED_SINGLY ? 1 : steps / 64;
    else if (only_steps_count(s) && isnan(s->stop_residual) && !solver_is_small(s) &&
             !s->config->trace_parameters)
        length = fmax(steps / 8, 4 * rows / block);
    else
        length = fmax(steps / 8, fmin(rows, 16 * (double)s->system->n) / block);
    length = fmin(length, fmax(rows / block, 1e9 / row_cost(s)));
    return MIN(MAX((int64_t)length, 1), s->step_limit - s->steps);
}

static void find_reference(round_state *state, error *err)
{
    solver *s = state->s, *reference = &state->reference;
    if (solver_create_inner(s, s->system, reference, err) != EASGD_OK)
        return;
    memcpy(reference->x, s->x, s->system->n * sizeof *s->x);
    reference->bounds = s->bounds;
    reference->tolerance = fmin(s->tolerance, 1e-10) / 8;
    reference->deadline = solver_is_small(s) ? INFINITY : s->deadline;
    solve_by_default(reference, err);
}

static double error_of(const round_state *state, const double *x)
{
    size_t n = state->s->system->n;
    if (!state->reference.x || state->reference.stop != &solve_settled)
        return NAN;
    double distance = sqrt(squared_distance(ELEMENT_F64, n, x, state->reference.x));
    return relative(distance, vector_norm(n, state->reference.x)) + state->reference.estimate.error;
}

static void keep_point(round_state *state)
{
    memcpy(state->s->x, state->point, state->s->system->n * sizeof *state->point);
    state->best = state->latest;
    state->s->estimate.residual_norm = state->best.data;
}

/* Keeps the latest point if it is the closer one. Returns whether x is close enough. */
static bool check_accuracy(round_state *state, error *err)
{
    solver *s = state->s;
    if (!state->reference.x)
        find_reference(state, err);
    if (failed(err))
        return false;
    if (agreed(s->system->world, error_of(state, state->point) < error_of(state, s->x)))
        keep_point(state);
    s->estimate = state->reference.estimate;
    s->estimate.amplification = NAN;
    s->estimate.residual_norm = state->best.data;
    s->estimate.error = error_of(state, s->x);
    return agreed(s->system->world, solver_is_close(s));
}

static bool has_stalled(round_state *state)
{
    const solver *s = state->s;
    if (s->steps < state->next_mark)
        return false;
    bool fell = state->best.whole < 0.9 * state->marked_residual;
    state->next_mark = 2 * s->steps;
    state->marked_residual = state->best.whole;
    /* An average goes on closing in after its residual has levelled out, so a stated aim keeps it going. */
    bool has_aim = s->config->steps_given || (state->method->averages && s->config->tolerance_given);
    return agreed(s->system->world, !fell && !has_aim);
}

static void evaluate(round_state *state, error *err)
{
    solver *s = state->s;
    const comm *world = s->system->world;
    double reached = clock_seconds();
    state->latest = system_gradient(s->system, state->point, false, NULL, state->gradient);
    bool arrived = solver_reached_residual(s, state->latest.data);
    if (agreed(world, arrived || state->method->averages || state->latest.whole <= state->best.whole)) {
        solver_forget(s);
        keep_point(state);
    }
    solver_observe_at(s, state->point, state->latest.data, reached);
    if (arrived)
        return;
    for (size_t j = 0; j < s->bounds.count; j++)
        state->gradient[j] = box_slope(&s->bounds, j, state->point[j], state->gradient[j]);
    /* Within the tolerance, the gradient A^T A (x - solution) is at most this. */
    double within =
        s->tolerance * state->frobenius * state->frobenius * vector_norm(s->system->n, state->point);
    bool worth_checking =
        state->reference.x || ((!only_steps_count(s) || reference_is_cheap(s)) &&
                               agreed(world, vector_norm(s->system->n, state->gradient) <= within));
    bool close = worth_checking && check_accuracy(state, err);
    /* An average may pass through the solution by chance, so it must stay there for a round. */
    bool settled = close && (state->was_close || !state->method->averages);
    state->was_close = close;
    if (settled)
        s->stop = &solve_settled;
    else if (has_stalled(state))
        s->stop = &solve_stalled;
}

void run_rounds(solver *s, const stepper *method, error *err)
{
    const linear_system *system = s->system;
    size_t n = system->n;
    double epoch = (double)system->rows / (double)s->config->block;
    round_state state = {.s = s,
                         .method = method,
                         .point = allocate(n, sizeof(double), err),
                         .gradient = allocate(n, sizeof(double), err),
                         .latest = {NAN, NAN},
                         .best = {NAN, INFINITY},
                         .next_mark = (int64_t)fmax(PATIENCE / (double)s->config->block, 16 * epoch) / 2,
                         .marked_residual = INFINITY};
    if (!s->config->steps_given)
        s->step_limit = (int64_t)fmax(5e9 / row_cost(s), 200 * epoch);
    if (comm_agree(system->world, err) == EASGD_OK) {
        memcpy(state.point, s->x, n * sizeof *s->x);
        system_column_norms(system, state.gradient);
        state.frobenius = vector_norm(n, state.gradient);
    }
    while (!failed(err) && solver_may_continue(s)) {
        method->advance(method->self, round_length(&state), state.point, err);
        box_project(&s->bounds, state.point);
        if (!failed(err))
            evaluate(&state, err);
    }
    bool judged =
        s->stop == &solve_settled || s->stop == &solve_signalled || s->stop == &solve_reached_residual;
    if (!failed(err) && !judged && (state.reference.x || reference_is_cheap(s)) &&
        check_accuracy(&state, err))
        s->stop = &solve_settled;
    if (s->stop == &solve_out_of_steps && only_steps_count(s))
        s->stop = &solve_took_steps;
    solver_free(&state.reference);
    free(state.point);
    free(state.gradient);
}
