/* Projected searches, and conjugate gradients that use them. */
#include "solve/bounded/descent.h"

#include "base/memory.h"
#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_TRIALS = 4 };

easgd_status descent_create(solver *s, bounded_descent *out, error *err)
{
    size_t n = s->system->n;
    double *work = allocate((5 + 2 * LANE_COUNT) * n, sizeof *work, err);
    *out = (bounded_descent){.s = s, .gradient = work};
    if (comm_agree(s->system->world, err) != EASGD_OK)
        return err->status;
    out->column_norms = work + n;
    out->direction = work + 2 * n;
    out->trial = work + 3 * n;
    out->trial_gradient = work + 4 * n;
    out->scratch = work + 5 * n;
    system_column_norms(s->system, out->column_norms);
    return EASGD_OK;
}

void descent_free(bounded_descent *d) { free(d->gradient); }

static void arrive(bounded_descent *d, residual_norms norms)
{
    d->norms = norms;
    solver_forget(d->s);
    d->s->estimate.residual_norm = norms.data;
    solver_observe(d->s, d->s->x, norms.data);
}

void descent_measure(bounded_descent *d, bool extended)
{
    solver *s = d->s;
    comm_broadcast(s->system->world, 0, s->x, s->system->n * sizeof *s->x);
    s->samples += (int64_t)s->system->rows;
    arrive(d, system_gradient(s->system, s->x, extended, NULL, d->gradient));
    d->measured_squares = d->norms.whole * d->norms.whole;
}

static double bound_ahead(const bounded_descent *d, size_t j)
{
    return d->direction[j] < 0 ? d->s->bounds.low : d->s->bounds.high;
}

static double room_of(const bounded_descent *d, size_t j)
{
    return j < d->s->bounds.count && d->direction[j] != 0 ? (bound_ahead(d, j) - d->s->x[j]) / d->direction[j]
                                                          : INFINITY;
}

double descent_room(const bounded_descent *d)
{
    double room = INFINITY;
    for (size_t j = 0; j < d->s->bounds.count; j++) {
        double own = room_of(d, j);
        room = own < room ? own : room;
    }
    comm_broadcast(d->s->system->world, 0, &room, sizeof room);
    return room;
}

/* An entry that reaches its bound gets exactly that value, whatever the rounding of the step. */
static void place_trial(bounded_descent *d, double share)
{
    const solver *s = d->s;
    for (size_t j = 0; j < s->system->n; j++)
        d->trial[j] = room_of(d, j) <= share ? bound_ahead(d, j)
                                             : box_clip(&s->bounds, j, s->x[j] + share * d->direction[j]);
    comm_broadcast(s->system->world, 0, d->trial, s->system->n * sizeof *d->trial);
}

/* The mean of two gradients gives the change of a quadratic, and keeps digits that a difference would lose.
 */
void descent_search(bounded_descent *d, double share, double room)
{
    solver *s = d->s;
    size_t n = s->system->n;
    for (int trial = 0;; trial++) {
        bool last = trial == MOST_TRIALS || !agreed(s->system->world, share > room);
        place_trial(d, last ? room : share);
        residual_norms norms = system_gradient(s->system, d->trial, false, NULL, d->trial_gradient);
        s->samples += (int64_t)s->system->rows;
        double change = 0;
        for (size_t j = 0; j < n; j++)
            change += (d->gradient[j] + d->trial_gradient[j]) * (d->trial[j] - s->x[j]);
        if (last || agreed(s->system->world, change < 0)) {
            memcpy(s->x, d->trial, n * sizeof *s->x);
            memcpy(d->gradient, d->trial_gradient, n * sizeof *s->x);
            arrive(d, norms);
            d->measured_squares = norms.whole * norms.whole;
            return;
        }
        share /= 2;
    }
}

/* The floor is that of rounding_floor, with the Frobenius norm for the largest singular value and the ridge
 * for the smallest. */
bool descent_certify(bounded_descent *d, double distance)
{
    solver *s = d->s;
    size_t n = s->system->n;
    double length = vector_norm(n, s->x), smallest = sqrt(least_curvature(s->system));
    double condition = vector_norm(n, d->column_norms) / smallest;
    s->estimate.error = relative(distance, length);
    s->estimate.floor =
        LEAST_FLOOR + DBL_EPSILON * condition * (1 + relative(d->norms.whole / smallest, length));
    if (agreed(s->system->world, s->estimate.error + s->estimate.floor <= s->tolerance))
        s->stop = &solve_settled;
    return s->stop == &solve_settled;
}

/* Lengths of the projected gradient. */
typedef struct slope_norms {
    double plain, scaled;
} slope_norms;

static double weight_of(const bounded_descent *d, size_t j, bool evenly)
{
    return evenly ? 1 : d->column_norms[j] > 0 ? 1 / (d->column_norms[j] * d->column_norms[j]) : 0;
}

/* Turns the direction by the rule of Polak and Ribiere, which forgets the past by itself when the bounds that
 * hold have changed much. `earlier` has the last projected gradient, and gets this one. */
static slope_norms turn(bounded_descent *d, bool evenly, double *earlier, double earlier_scaled)
{
    const solver *s = d->s;
    size_t n = s->system->n;
    double plain = 0, scaled = 0, overlap = 0, downhill = 0;
    for (size_t j = 0; j < n; j++) {
        double slope = box_slope(&s->bounds, j, s->x[j], d->gradient[j]),
               weighted = slope * weight_of(d, j, evenly);
        plain += slope * slope;
        scaled += slope * weighted;
        overlap += earlier[j] * weighted;
        earlier[j] = slope;
        if (box_touches(&s->bounds, j, s->x[j]))
            d->direction[j] = 0;
        downhill -= slope * d->direction[j];
    }
    double kept = fmax(0, (scaled - overlap) / (earlier_scaled * earlier_scaled));
    kept = scaled + kept * downhill > scaled / 4 ? kept : 0;
    for (size_t j = 0; j < n; j++)
        d->direction[j] = kept * d->direction[j] - earlier[j] * weight_of(d, j, evenly);
    return (slope_norms){sqrt(plain), sqrt(scaled)};
}

/* To the minimum along the direction. Returns whether the gradient there is a recomputed one. */
static bool step_along(bounded_descent *d)
{
    solver *s = d->s;
    const linear_system *system = s->system;
    size_t n = system->n;
    double *product = d->scratch;
    memcpy(product, d->direction, n * sizeof *product);
    memset(product + n, 0, n * sizeof *product);
    fused_pass pass = {.v = product, .w = product, .restart = true};
    system_pass(system, &pass);
    solver_count_pass(s);
    double fall = -cblas_ddot((int)n, d->gradient, 1, d->direction, 1),
           share = fall / pass.squares[LANE_SYSTEM];
    double room = descent_room(d);
    share = isfinite(share) ? share : 0;
    if (agreed(system->world, share >= room)) {
        descent_search(d, share, room);
        return true;
    }
    cblas_daxpy((int)n, share, d->direction, 1, s->x, 1);
    box_project(&s->bounds, s->x);
    cblas_daxpy((int)n, share, product, 1, d->gradient, 1);
    double squares = d->norms.whole * d->norms.whole - share * fall;
    /* The recurrence loses the digits of a residual that falls far. */
    if (agreed(system->world, squares < 1e-6 * d->measured_squares)) {
        descent_measure(d, false);
        return true;
    }
    double length = vector_norm(system->penalised, s->x);
    arrive(d, (residual_norms){sqrt(fmax(0, squares - system->ridge * length * length)), sqrt(squares)});
    return false;
}

void descend_by_gradients(bounded_descent *d, bool evenly, double budget)
{
    solver *s = d->s;
    const linear_system *system = s->system;
    size_t n = system->n;
    double *earlier = memset(d->scratch + LANE_COUNT * n, 0, n * sizeof(double));
    double curvature = least_curvature(system),
           last_sample = (double)s->samples + budget * (double)system->rows;
    slope_norms slope = {.scaled = INFINITY};
    memset(d->direction, 0, n * sizeof *d->direction);
    for (bool measured = true; (double)s->samples < last_sample && solver_may_continue(s);) {
        solver_use(s, "projected gradients");
        slope = turn(d, evenly, earlier, slope.scaled);
        double size = 0, unit = evenly ? vector_norm(n, d->column_norms) : 1;
        for (size_t j = 0; j < n; j++)
            size += d->column_norms[j] * fabs(s->x[j]);
        bool spent =
            agreed(system->world, !(slope.scaled > 8 * DBL_EPSILON * unit * (size + d->norms.whole)));
        bool certain = curvature > 0 && descent_certify(d, slope.plain / curvature);
        if (measured && (certain || spent))
            return;
        if (certain || spent) {
            s->stop = NULL;
            descent_measure(d, false);
            measured = true;
            continue;
        }
        measured = step_along(d);
        if (solver_reached_residual(s, d->norms.data)) {
            solver_forget(s);
            return;
        }
    }
}
