/* Limited-memory BFGS. Pair k is s = the step of iteration k, and y = the change that it made in the
 * gradient.
 *
 * With bounds, a parameter that a plain gradient step would take past one is held: it heads for that bound,
 * and the pairs steer only the others. The line search follows the projection of the line. */
#include "optim/lbfgs.h"

#include "base/memory.h"
#include <cblas.h>
#include <math.h>
#include <string.h>

enum { FEWEST_PAIRS = 4, MOST_PAIRS = 20, MOST_TRIALS = 50, RECENT = 10 };

/* The pairs stay within this many values where they can, since each iteration reads them all twice. */
static const double HISTORY_VALUES = 2e6;

/* The Wolfe conditions: a step wins this share of what its slope promised, and ends under this share of it.
 */
static const double LEAST_DECREASE = 1e-4, MOST_SLOPE = 0.9;

/* The gap knows only the directions that have been tried. So it is believed once the last iterations have
 * also gained little, or when it is this far under the tolerance. */
static const double CERTAIN_GAP = 1e-5;

struct lbfgs {
    lbfgs_config config;
    size_t capacity, pairs, iterations; /* pair k is in slot k % capacity */
    double *x, *gradient, *direction, *trial, *s, *y;
    double curvature[MOST_PAIRS]; /* s.y */
    double scale;                 /* of the preconditioner */
    double value, slope;          /* at x; the slope is along the direction */
    double recent[RECENT];        /* the values before the last iterations */
    struct line_search {
        double step, low, high, low_value, low_slope;
        int trials;
    } line;
    bool started;
    bool bent; /* a bound has moved the trial off the line */
};

static double dot(const lbfgs *solver, const double *a, const double *b)
{
    return cblas_ddot((int)solver->config.n, a, 1, b, 1);
}

static void add(const lbfgs *solver, double factor, const double *from, double *to)
{
    cblas_daxpy((int)solver->config.n, factor, from, 1, to, 1);
}

static void copy(const lbfgs *solver, const double *from, double *to)
{
    memcpy(to, from, solver->config.n * sizeof *to);
}

static double plain_step_end(const lbfgs *solver, size_t i)
{
    return solver->x[i] - solver->scale * solver->gradient[i];
}

static bool is_held(const lbfgs *solver, size_t i)
{
    return bounds_block(solver->config.bounds, i, plain_step_end(solver, i), -solver->gradient[i]);
}

static void zero_held(const lbfgs *solver, double *vector)
{
    const parameter_bounds *bounds = solver->config.bounds;
    for (size_t i = bounds ? bounds->first : 0; bounds && i < bounds->end; i++)
        vector[i] = is_held(solver, i) ? 0 : vector[i];
}

static void respect_bounds(const lbfgs *solver, double *direction)
{
    const parameter_bounds *bounds = solver->config.bounds;
    for (size_t i = bounds ? bounds->first : 0; bounds && i < bounds->end; i++)
        if (is_held(solver, i))
            direction[i] = bounds_clamp(bounds, i, plain_step_end(solver, i)) - solver->x[i];
        else if (bounds_block(bounds, i, solver->x[i], direction[i]))
            direction[i] = 0;
}

static void precondition(const lbfgs *solver, double *vector)
{
    zero_held(solver, vector);
    if (solver->config.precondition)
        solver->config.precondition(solver->config.context, vector);
}

lbfgs *lbfgs_create(const lbfgs_config *config, const double *start, error *err)
{
    size_t n = config->n;
    size_t capacity = (size_t)fmin(fmax(HISTORY_VALUES / 2 / (double)n, FEWEST_PAIRS), MOST_PAIRS);
    if (n > INT32_MAX)
        fail(err, EASGD_ERR_INPUT, "refine works on up to %d parameters; set it to no", INT32_MAX);
    lbfgs *solver = failed(err) ? NULL : allocate(1, sizeof *solver, err);
    double *vectors = solver ? allocate_unzeroed(n * (4 + 2 * capacity), sizeof *vectors, err) : NULL;
    if (!vectors) {
        free(solver);
        return NULL;
    }
    *solver = (lbfgs){.config = *config,
                      .capacity = capacity,
                      .x = vectors,
                      .gradient = vectors + n,
                      .direction = vectors + 2 * n,
                      .trial = vectors + 3 * n,
                      .s = vectors + 4 * n,
                      .y = vectors + (4 + capacity) * n,
                      .scale = 1};
    copy(solver, start, solver->x);
    bounds_project(config->bounds, ELEMENT_F64, solver->x);
    copy(solver, solver->x, solver->trial);
    return solver;
}

void lbfgs_free(lbfgs *solver)
{
    if (solver)
        free(solver->x);
    free(solver);
}

const double *lbfgs_trial(const lbfgs *solver) { return solver->trial; }

lbfgs_result lbfgs_best(const lbfgs *solver)
{
    return (lbfgs_result){solver->x, solver->value, fabs(solver->slope) / 2};
}

/* direction = -H gradient, by the two-loop recursion. */
static void choose_direction(lbfgs *solver)
{
    size_t n = solver->config.n, first = solver->iterations - solver->pairs;
    double *d = solver->direction, share[MOST_PAIRS];
    for (size_t i = 0; i < n; i++)
        d[i] = -solver->gradient[i];
    zero_held(solver, d);
    for (size_t k = solver->iterations; k-- > first;) {
        size_t slot = k % solver->capacity;
        share[slot] = dot(solver, solver->s + slot * n, d) / solver->curvature[slot];
        add(solver, -share[slot], solver->y + slot * n, d);
    }
    precondition(solver, d);
    cblas_dscal((int)n, solver->scale, d, 1);
    for (size_t k = first; k < solver->iterations; k++) {
        size_t slot = k % solver->capacity;
        double back = dot(solver, solver->y + slot * n, d) / solver->curvature[slot];
        add(solver, share[slot] - back, solver->s + slot * n, d);
    }
    respect_bounds(solver, d);
    solver->slope = dot(solver, solver->gradient, d);
    solver->line = (struct line_search){
        .step = 1, .high = INFINITY, .low_value = solver->value, .low_slope = solver->slope};
}

static double wanted_gap(const lbfgs *solver)
{
    const lbfgs_config *config = &solver->config;
    double size = fmin(fabs(solver->value), fmax(config->ceiling - solver->value, 0));
    return config->tolerance * (config->floor + size);
}

static bool has_converged(const lbfgs *solver)
{
    double gap = lbfgs_best(solver).gap, wanted = wanted_gap(solver);
    if (solver->iterations == 0)
        return gap == 0;
    if (solver->config.trusts_gap)
        return gap <= wanted;
    double recent_gain =
        solver->iterations >= RECENT ? solver->recent[solver->iterations % RECENT] - solver->value : INFINITY;
    return gap <= CERTAIN_GAP * wanted || (gap <= wanted && recent_gain <= RECENT * wanted);
}

static lbfgs_state propose(lbfgs *solver)
{
    copy(solver, solver->x, solver->trial);
    add(solver, solver->line.step, solver->direction, solver->trial);
    const parameter_bounds *bounds = solver->config.bounds;
    solver->bent = false;
    for (size_t i = bounds ? bounds->first : 0; bounds && i < bounds->end; i++)
        solver->bent |= bounds_clamp(bounds, i, solver->trial[i]) != solver->trial[i];
    bounds_project(bounds, ELEMENT_F64, solver->trial);
    return LBFGS_SEARCHING;
}

/* The pairs may be what misleads it, so it tries once more without them. */
static lbfgs_state give_up_direction(lbfgs *solver)
{
    if (solver->pairs == 0 || lbfgs_best(solver).gap <= wanted_gap(solver))
        return lbfgs_best(solver).gap <= wanted_gap(solver) ? LBFGS_CONVERGED : LBFGS_STALLED;
    solver->pairs = 0;
    choose_direction(solver);
    return solver->slope < 0 ? propose(solver) : LBFGS_STALLED;
}

static lbfgs_state start_from_trial(lbfgs *solver, double value, const double *gradient)
{
    copy(solver, solver->trial, solver->x);
    copy(solver, gradient, solver->gradient);
    solver->value = value;
    choose_direction(solver);
    if (has_converged(solver))
        return LBFGS_CONVERGED;
    return isfinite(value) && solver->slope < 0 ? propose(solver) : give_up_direction(solver);
}

static void keep_pair(lbfgs *solver, const double *gradient)
{
    size_t n = solver->config.n, slot = solver->iterations % solver->capacity;
    double *s = solver->s + slot * n, *y = solver->y + slot * n;
    for (size_t i = 0; i < n; i++) {
        s[i] = solver->bent ? solver->trial[i] - solver->x[i] : solver->line.step * solver->direction[i];
        y[i] = solver->direction[i] = gradient[i] - solver->gradient[i];
    }
    precondition(solver, solver->direction);
    solver->curvature[slot] = dot(solver, s, y);
    double scale = solver->curvature[slot] / dot(solver, y, solver->direction);
    /* A step that ends at a bound need not show any curvature. Its slot may have been the oldest pair's. */
    if (solver->config.bounds && !(scale > 0 && isfinite(scale))) {
        solver->pairs = MIN(solver->pairs, solver->capacity - 1);
        return;
    }
    solver->scale = scale;
    solver->recent[solver->iterations++ % RECENT] = solver->value;
    solver->pairs = MIN(solver->pairs + 1, solver->capacity);
}

/* The least of the parabola through the bracket's ends, kept inside it. */
static void shorten(struct line_search *line, double value)
{
    line->high = line->step;
    double width = line->high - line->low, promised = -line->low_slope * width;
    double share = isfinite(value) ? promised / (2 * (value - line->low_value + promised)) : 0.1;
    line->step = line->low + width * fmin(fmax(share, line->low > 0 ? 0.1 : 1e-3), 0.5);
}

/* Toward where the slope would reach zero, if it went on as it has. */
static void lengthen(struct line_search *line, double value, double slope)
{
    double eased = 1 - slope / line->low_slope;
    double farther = line->low + (line->step - line->low) / fmin(fmax(eased, 1e-3), 0.5);
    *line = (struct line_search){
        fmin(farther, (line->step + line->high) / 2), line->step, line->high, value, slope, line->trials};
}

/* The change in value that the gradient at x predicts for the trial. */
static double promised_change(const lbfgs *solver)
{
    double change = 0;
    for (size_t i = 0; solver->bent && i < solver->config.n; i++)
        change += solver->gradient[i] * (solver->trial[i] - solver->x[i]);
    return solver->bent ? fmin(change, 0) : solver->line.step * solver->slope;
}

lbfgs_state lbfgs_advance(lbfgs *solver, double value, const double *gradient)
{
    struct line_search *line = &solver->line;
    if (!solver->started) {
        double length = sqrt(dot(solver, gradient, gradient));
        solver->scale = solver->config.first_step > 0 && length > 0 ? solver->config.first_step / length : 1;
        solver->started = true;
        return start_from_trial(solver, value, gradient);
    }
    double slope = dot(solver, gradient, solver->direction);
    double rounding = solver->config.rounding * fabs(solver->value);
    if (!isfinite(value + slope) ||
        value > solver->value + LEAST_DECREASE * promised_change(solver) + rounding) {
        shorten(line, isfinite(slope) ? value : NAN);
    } else if (!solver->bent && slope < MOST_SLOPE * solver->slope) {
        lengthen(line, value, slope);
    } else {
        keep_pair(solver, gradient);
        return start_from_trial(solver, value, gradient);
    }
    bool unmeasurable = (line->high - line->low) * -solver->slope <= rounding;
    return ++line->trials == MOST_TRIALS || unmeasurable ? give_up_direction(solver) : propose(solver);
}
