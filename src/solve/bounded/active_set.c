/* The default method within bounds. Cheap descents come first, and with a ridge they can prove their own
 * answer. Otherwise an active-set method ends the work, after Lawson and Hanson: it fixes the entries that
 * are at a bound, has the default method solve for the rest, which is a face of the box, and frees those that
 * want to leave their bound. The last face gives the error estimate. */
#include "base/memory.h"
#include "solve/bounded/descent.h"
#include "solve/factors/gram_or_r.h"
#include "solve/methods.h"
#include <float.h>
#include <math.h>
#include <string.h>

/* Descents alternate with the first faces alone, since they void the proof that the method ends. Rounding may
 * also lead it round in a circle, which shows as minima that are no lower than earlier ones. */
enum { FACES_WITH_DESCENT = 40, MOST_FRUITLESS_MINIMA = 3 };

/* Nanoseconds below which a face is not worth a descent, and the most passes in one. */
#define CHEAP_FACE_COST 5e6
#define LONGEST_DESCENT 20000

typedef struct active_set {
    bounded_descent d;
    bool *unfixed;              /* the entries of the face */
    double *minimum;            /* over the face, ignoring its bounds */
    accuracy_estimate accuracy; /* of that, relative to all of it */
    double *u;                  /* room for a pass's, once gradients are sharpened; otherwise NULL */
    double noise, doubt; /* in an entry of the gradient, for a unit column: from rounding, and at most */
} active_set;

/* The sum of |column j| |x[j]| over the entries that are fixed, or over all. */
static double weighted_size(const active_set *set, const double *x, bool only_fixed)
{
    double size = 0;
    for (size_t j = 0; j < set->d.s->system->n; j++)
        size += only_fixed && set->unfixed[j] ? 0 : set->d.column_norms[j] * fabs(x[j]);
    return size;
}

static void take_minimum(active_set *set, const solver *face)
{
    solver *s = set->d.s;
    size_t n = s->system->n;
    for (size_t j = 0, k = 0; j < n; j++)
        if (set->unfixed[j])
            set->minimum[j] = face->x[k++];
    comm_broadcast(s->system->world, 0, set->minimum, n * sizeof(double));
    double length = vector_norm(n, set->minimum),
           share = relative(vector_norm(face->system->n, face->x), length);
    double moved_over = DBL_EPSILON * face->estimate.inverse * weighted_size(set, set->minimum, true);
    set->accuracy = face->estimate;
    set->accuracy.error *= share;
    set->accuracy.floor = LEAST_FLOOR + share * face->estimate.floor + relative(moved_over, length);
}

/* For a system with the solver's A, and the face through `start`. False if the solve has ended. */
static bool solve_face(active_set *set, const linear_system *system, const double *start, error *err)
{
    solver *s = set->d.s, face = {0};
    size_t n = system->n;
    linear_system restricted = {0};
    comm_broadcast(system->world, 0, set->unfixed, n * sizeof(bool));
    memcpy(set->minimum, start, n * sizeof *start);
    set->accuracy = (accuracy_estimate){.condition = NAN, .floor = LEAST_FLOOR};
    if (!solver_may_continue(s))
        return false;
    s->steps++;
    if (memchr(set->unfixed, true, n) &&
        system_restrict(system, set->unfixed, start, &restricted, err) == EASGD_OK &&
        solver_create_inner(s, &restricted, &face, err) == EASGD_OK) {
        for (size_t j = 0, k = 0; j < n; j++)
            if (set->unfixed[j])
                face.x[k++] = start[j];
        face.tolerance = s->tolerance / 8;
        solve_by_default(&face, err);
        s->samples += face.samples;
        if (face.stop == &solve_settled)
            take_minimum(set, &face);
        else
            s->stop = face.stop;
    }
    solver_free(&face);
    system_free(&restricted);
    return solver_running(s, err);
}

/* For a gradient that was taken at the minimum that has just been found. */
static void judge_gradient(active_set *set)
{
    double size = weighted_size(set, set->minimum, false);
    set->noise = 4 * DBL_EPSILON * (size + set->d.norms.whole);
    set->doubt = 2 * set->noise + (size > 0 ? set->accuracy.error * size : 0);
}

/* The rounding of x alone can hide the gradient of a column that nearly depends on those of the face. So this
 * takes the gradient at x + e, where e is the face's solution for the residual of x. False if the solve has
 * ended. */
static bool sharpen_gradient(active_set *set, error *err)
{
    bounded_descent *d = &set->d;
    linear_system remainder = *d->s->system;
    accuracy_estimate of_x = set->accuracy;
    system_gradient(&remainder, d->s->x, true, set->u, d->gradient);
    for (size_t i = 0; i < remainder.parts[PART_DATA].count; i++)
        set->u[i] = -set->u[LANE_COUNT * i];
    remainder.parts[PART_DATA].labels = set->u;
    if (!solve_face(set, &remainder, memset(d->trial, 0, remainder.n * sizeof(double)), err))
        return false;
    d->norms = system_gradient(&remainder, set->minimum, true, NULL, d->gradient);
    judge_gradient(set);
    set->accuracy = of_x;
    return true;
}

/* Adds to the face the entries whose gradient, less `margin` times their column's length, points into the
 * box. Returns whether there were any. */
static bool free_entries(active_set *set, double margin)
{
    const solver *s = set->d.s;
    bool any = false;
    for (size_t j = 0; j < s->bounds.count && s->bounds.low < s->bounds.high; j++) {
        double inward = s->x[j] <= s->bounds.low ? -set->d.gradient[j] : set->d.gradient[j];
        if (!set->unfixed[j] && inward > margin * set->d.column_norms[j])
            any = set->unfixed[j] = true;
    }
    return agreed(s->system->world, any);
}

static void fix_entries_at_bounds(active_set *set)
{
    const solver *s = set->d.s;
    for (size_t j = 0; j < s->system->n; j++)
        set->unfixed[j] = !box_touches(&s->bounds, j, s->x[j]);
}

/* Goes toward the face's minimum, and fixes the entries that stop it. Returns whether it got there. */
static bool approach_minimum(active_set *set)
{
    bounded_descent *d = &set->d;
    solver *s = d->s;
    size_t n = s->system->n;
    for (size_t j = 0; j < n; j++)
        d->direction[j] = set->minimum[j] - s->x[j];
    double room = descent_room(d);
    if (room >= 1) {
        memcpy(s->x, set->minimum, n * sizeof *s->x);
        box_project(&s->bounds, s->x);
        descent_measure(d, solver_is_small(s));
        fix_entries_at_bounds(set);
        return true;
    }
    descent_search(d, 1, room);
    /* An entry that was just freed and is still at its bound stays free if it is headed into the box. */
    for (size_t j = 0; j < n; j++)
        set->unfixed[j] &= !box_touches(&s->bounds, j, s->x[j]) ||
                           (room == 0 && box_slope(&s->bounds, j, s->x[j], -d->direction[j]) != 0);
    return false;
}

/* x is the minimum of its face. An entry whose gradient is lost in the error of x may not belong at its
 * bound. With all such entries free the minimum is no higher than the solution, which is therefore no further
 * from x than that minimum is, as A measures distance. If that bound is much the worse for them, the search
 * goes on, with sharpened gradients. */
static void settle(active_set *set, error *err)
{
    bounded_descent *d = &set->d;
    solver *s = d->s;
    size_t n = s->system->n;
    accuracy_estimate own = set->accuracy, found = own;
    if (free_entries(set, -set->doubt)) {
        if (!solve_face(set, s->system, s->x, err))
            return;
        for (size_t j = 0; j < n; j++) {
            d->scratch[j] = set->minimum[j] - s->x[j];
            d->scratch[n + j] = 0;
        }
        fused_pass pass = {.v = d->scratch, .w = d->scratch, .restart = true};
        system_pass(s->system, &pass);
        found = set->accuracy;
        found.error += relative(found.inverse * sqrt(pass.squares[LANE_SYSTEM]), vector_norm(n, s->x));
    }
    double residual_norm = s->estimate.residual_norm;
    s->estimate = found;
    s->estimate.residual_norm = residual_norm;
    s->estimate.rank = s->estimate.amplification = NAN;
    bool vague = agreed(s->system->world,
                        found.error + found.floor > fmax(s->tolerance, 16 * (own.error + own.floor)));
    if (!vague || set->u || s->system->ridge > 0) {
        s->stop = &solve_settled;
        return;
    }
    set->u = allocate(LANE_COUNT * system_local_rows(s->system), sizeof(double), err);
    comm_agree(s->system->world, err);
    fix_entries_at_bounds(set);
}

/* Passes that cost about as much as solving a face. */
static double passes_for_a_face(const linear_system *system)
{
    double cost = gram_or_r_cost(system, by_gram);
    return cost < CHEAP_FACE_COST ? 0 : fmin(cost / system_pass_cost(system) + 10, LONGEST_DESCENT);
}

static void search_faces(active_set *set, error *err)
{
    solver *s = set->d.s;
    double lowest = INFINITY, descent = passes_for_a_face(s->system);
    int fruitless = 0;
    solver_use(s, "active set");
    fix_entries_at_bounds(set);
    for (size_t faces = 1; !failed(err) && solve_face(set, s->system, s->x, err); faces++) {
        if (approach_minimum(set)) {
            judge_gradient(set);
            if (set->u && !sharpen_gradient(set, err))
                return;
            fruitless = agreed(s->system->world, set->d.norms.whole < lowest) ? 0 : fruitless + 1;
            lowest = fmin(lowest, set->d.norms.whole);
            if (fruitless >= MOST_FRUITLESS_MINIMA || !free_entries(set, set->noise)) {
                settle(set, err);
                fruitless = 0;
            }
        } else if (descent > 0 && faces <= FACES_WITH_DESCENT) {
            descend_by_gradients(&set->d, false, descent);
            fix_entries_at_bounds(set);
        }
    }
}

/* A tall system has the same solution as its R, whose faces cost next to nothing. */
static void solve_compressed(bounded_descent *d, error *err)
{
    solver *s = d->s, inner = {0};
    const linear_system *system = s->system;
    comm alone = comm_solo();
    linear_system small;
    bool pays =
        system->rows > 4 * system->n && gram_or_r_cost(system, by_qr) < 16 * gram_or_r_cost(system, by_gram);
    if (!solver_running(s, err) || !pays || !gram_or_r_fits(system, by_qr) ||
        !gram_or_r_compress(s, system, &alone, &small, err))
        return;
    solver_use(s, "qr");
    if (system->world->rank == 0 && solver_create_inner(s, &small, &inner, err) == EASGD_OK) {
        memcpy(inner.x, s->x, system->n * sizeof *s->x);
        inner.bounds = s->bounds;
        solve_within_bounds(&inner, err);
        memcpy(s->x, inner.x, system->n * sizeof *s->x);
    }
    solver_free(&inner);
    system_free(&small);
    if (comm_agree(system->world, err) == EASGD_OK)
        descent_measure(d, false);
}

static void descend_cheaply(bounded_descent *d, error *err)
{
    solver *s = d->s;
    const linear_system *system = s->system;
    bool tiny = gram_or_r_cost(system, by_qr) <= NEGLIGIBLE_COST, to_residual = !isnan(s->stop_residual);
    if (!tiny && !to_residual && system->sparse && s->config->method != SOLVE_LSQR)
        descend_by_sweeps(d, err);
    if (!solver_running(s, err))
        return;
    descent_measure(d, false);
    if (to_residual)
        descend_by_gradients(d, true, 2 * (double)residual_search_budget(system));
    if (!tiny) {
        descend_by_gradients(d, false, fmax(4 * passes_for_a_face(system), 20));
        solve_compressed(d, err);
    }
}

void solve_within_bounds(solver *s, error *err)
{
    size_t n = s->system->n;
    active_set set = {.unfixed = allocate(n, sizeof(bool), err), .minimum = allocate(n, sizeof(double), err)};
    box_project(&s->bounds, s->x);
    if (descent_create(s, &set.d, err) == EASGD_OK)
        descend_cheaply(&set.d, err);
    if (solver_running(s, err))
        search_faces(&set, err);
    descent_free(&set.d);
    free(set.unfixed);
    free(set.minimum);
    free(set.u);
}
