/* Kaczmarz iterates carry no bound on their own error, and on a noisy system their residual says little. So
 * they are judged by their distance from a reference: the default method's answer, computed once and only
 * when a verdict is needed. It never becomes the result. */
#include "solve/rounds.h"

#include "base/clock.h"
#include "base/memory.h"
#include "kernel/exchange.h"
#include "solve/methods.h"
#include <math.h>
#include <string.h>

/* With --trace-parameters a small system gets a row for each of its first steps. */
enum { STEPS_TRACED_SINGLY = 2000 };

/* No stall is declared before this many steps. */
enum { PATIENCE = 1 << 20 };

typedef struct course {
    solver *s;
    const stepper *method;
    double *point, *gradient;
    double frobenius;
    residual_norms latest, best;
    int64_t next_mark; /* in steps; the residual must have fallen since the last mark */
    double marked_residual;
    bool was_close;
    solver reference; /* its x is NULL until it has been run */
} course;

static double row_cost(const solver *s)
{
    return (double)s->options->block * (50 + s->system->entries / (double)s->system->rows);
}

/* Rounds grow with the run, and are long enough that the looks between them do not dominate. */
static int64_t round_length(const course *c)
{
    const solver *s = c->s;
    double steps = (double)s->steps, rows = (double)s->system->rows, block = (double)s->options->block,
           length;
    if (c->method->least_round > 0)
        length = fmax((double)c->method->least_round, steps / 2);
    else if (s->options->trace_parameters && solver_is_small(s))
        length = s->steps < STEPS_TRACED_SINGLY ? 1 : steps / 64;
    else
        length = fmax(steps / 8, fmin(rows, 16 * (double)s->system->n) / block);
    length = fmin(length, fmax(rows / block, 1e9 / row_cost(s)));
    return MIN(MAX((int64_t)length, 1), s->step_limit - s->steps);
}

static void find_reference(course *c, error *err)
{
    solver *s = c->s, *reference = &c->reference;
    solver_create(s->system, s->options, reference, err);
    if (comm_agree(s->system->world, err) != EASGD_OK)
        return;
    memcpy(reference->x, s->x, s->system->n * sizeof *s->x);
    reference->logs = s->logs;
    reference->tolerance = fmin(s->tolerance, 1e-10) / 8;
    reference->step_limit = INT64_MAX;
    reference->deadline = solver_is_small(s) ? INFINITY : s->deadline;
    solve_automatically(reference, err);
}

static double error_of(const course *c, const double *x)
{
    size_t n = c->s->system->n;
    if (!c->reference.x || c->reference.end != ENDING_SETTLED)
        return NAN;
    double distance = sqrt(squared_distance(ELEMENT_F64, n, x, c->reference.x));
    return relative(distance, vector_norm(n, c->reference.x)) + c->reference.found.error;
}

static void keep_point(course *c)
{
    memcpy(c->s->x, c->point, c->s->system->n * sizeof *c->point);
    c->best = c->latest;
    c->s->found.residual_norm = c->best.data;
}

/* Keeps the latest point if it is the closer one. Returns whether x is close enough. */
static bool judge(course *c, error *err)
{
    solver *s = c->s;
    if (!c->reference.x)
        find_reference(c, err);
    if (failed(err))
        return false;
    if (agreed(s->system->world, error_of(c, c->point) < error_of(c, s->x)))
        keep_point(c);
    s->found = c->reference.found;
    s->found.residual_norm = c->best.data;
    s->found.error = error_of(c, s->x);
    return agreed(s->system->world, solver_is_close(s));
}

static bool has_stalled(course *c)
{
    const solver *s = c->s;
    if (s->steps < c->next_mark)
        return false;
    bool fell = c->best.whole < 0.9 * c->marked_residual;
    c->next_mark = 2 * s->steps;
    c->marked_residual = c->best.whole;
    /* An average goes on closing in after its residual has levelled out, so a stated aim keeps it going. */
    bool has_aim = s->options->has.steps || (c->method->averages && s->options->has.tol);
    return agreed(s->system->world, !fell && !has_aim);
}

static void look(course *c, error *err)
{
    solver *s = c->s;
    const comm *world = s->system->world;
    double reached = clock_seconds();
    c->latest = system_gradient(s->system, c->point, false, NULL, c->gradient);
    if (agreed(world, c->method->averages || c->latest.whole <= c->best.whole)) {
        solver_forget(s);
        keep_point(c);
    }
    solver_observe_at(s, c->point, c->latest.data, reached);
    /* Within the tolerance, the gradient A^T A (x - solution) is at most this. */
    double within = s->tolerance * c->frobenius * c->frobenius * vector_norm(s->system->n, c->point);
    bool close =
        (c->reference.x || agreed(world, vector_norm(s->system->n, c->gradient) <= within)) && judge(c, err);
    /* An average may pass through the solution by chance, so it must stay there for a round. */
    bool settled = close && (c->was_close || !c->method->averages);
    c->was_close = close;
    if (settled)
        s->end = ENDING_SETTLED;
    else if (has_stalled(c))
        s->end = ENDING_STALLED;
}

void run_rounds(solver *s, const stepper *method, error *err)
{
    const linear_system *system = s->system;
    size_t n = system->n;
    double epoch = (double)system->rows / (double)s->options->block;
    course c = {.s = s,
                .method = method,
                .point = allocate(n, sizeof(double), err),
                .gradient = allocate(n, sizeof(double), err),
                .latest = {NAN, NAN},
                .best = {NAN, INFINITY},
                .next_mark = (int64_t)fmax(PATIENCE / (double)s->options->block, 16 * epoch) / 2,
                .marked_residual = INFINITY};
    if (!s->options->has.steps)
        s->step_limit = (int64_t)fmax(5e9 / row_cost(s), 200 * epoch);
    if (comm_agree(system->world, err) == EASGD_OK) {
        memcpy(c.point, s->x, n * sizeof *s->x);
        system_column_norms(system, c.gradient);
        c.frobenius = vector_norm(n, c.gradient);
    }
    while (!failed(err) && solver_may_continue(s)) {
        method->advance(method->self, round_length(&c), c.point, err);
        if (!failed(err))
            look(&c, err);
    }
    if (!failed(err) && s->end != ENDING_SETTLED && s->end != ENDING_SIGNALLED && judge(&c, err))
        s->end = ENDING_SETTLED;
    solver_free(&c.reference);
    free(c.point);
    free(c.gradient);
}
