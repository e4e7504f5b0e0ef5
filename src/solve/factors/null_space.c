/* Checking and finding null vectors with passes over A. */
#include "solve/factors/null_space.h"

#include "base/memory.h"
#include "base/random.h"
#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_FOUND = 256, MOST_PURIFICATIONS = 8 };

double null_threshold(const linear_system *system)
{
    double growth = 4 * sqrt((double)MAX(system->rows, system->n));
    return DBL_EPSILON * MIN(MAX(growth, 8), 512);
}

/* v -= N N^T A^T A v, which keeps of v what A cannot see. v has room for a pass's input and output. Returns
 * whether v was a null vector already. */
static bool purify(const linear_system *system, const factor *f, double *v)
{
    fused_pass pass = {.v = v, .w = v + LANE_COUNT * f->n, .restart = true};
    system_pass(system, &pass);
    bool null = sqrt(pass.squares[LANE_SYSTEM]) <= null_threshold(system) * factor_unscaled_norm(f, v);
    factor_apply_transposed(f, pass.w, pass.w);
    factor_apply(f, pass.w, pass.w);
    cblas_daxpy((int)f->n, -1, pass.w, 1, v, 1);
    return agreed(system->world, null);
}

/* A random vector of the supposed null space stands for all of it, once rid of what rounding has mixed in. */
bool null_space_holds(const solver *s, const linear_system *system, const factor *f, error *err)
{
    const conditioning *norms = &f->norms;
    double tilt =
        DBL_EPSILON * norms->scaled_inverse * norms->scaled_largest * norms->inverse * norms->null_weight;
    double *v = allocate((size_t)2 * LANE_COUNT * f->n, sizeof *v, err);
    bool holds =
        comm_agree(system->world, err) == EASGD_OK && agreed(system->world, tilt < s->tolerance / 10);
    if (holds) {
        random_stream draws = random_start(s->config->seed, "null space", 0);
        for (size_t k = 0; k < f->nullity; k++) {
            const double *null = f->null_basis + k * f->n;
            cblas_daxpy((int)f->n, random_normal(&draws) / factor_unscaled_norm(f, null), null, 1, v, 1);
        }
        purify(system, f, v);
        holds = purify(system, f, v);
    }
    free(v);
    return holds;
}

typedef enum null_vector_outcome { FOUND_NULL, FOUND_NOTHING_LEFT, FOUND_UNCLEAR } null_vector_outcome;

/* Purifies a random vector outside the basis so far, until it is a null vector or has vanished. */
static null_vector_outcome find_null_vector(solver *s, const factor *f, double *v)
{
    random_stream draws = random_start(s->config->seed, "null space", f->nullity);
    for (size_t j = 0; j < f->n; j++)
        v[j] = f->scale[j] * random_normal(&draws);
    for (int round = 0; round < MOST_PURIFICATIONS && solver_may_continue(s); round++) {
        factor_project(f, v);
        bool null = purify(s->system, f, v);
        s->samples += (int64_t)s->system->rows;
        if (agreed(s->system->world, factor_unscaled_norm(f, v) < PROBE_SHRUNK))
            return FOUND_NOTHING_LEFT;
        if (null)
            return FOUND_NULL;
    }
    return FOUND_UNCLEAR;
}

bool null_space_find(solver *s, factor *f, error *err)
{
    const comm *world = s->system->world;
    size_t n = f->n, capacity = 0;
    double *v = allocate((size_t)2 * LANE_COUNT * n, sizeof *v, err);
    null_vector_outcome found = FOUND_NULL;
    while (found == FOUND_NULL && f->nullity < MOST_FOUND) {
        reserve(&f->null_basis, &capacity, f->nullity + 1, n * sizeof *v, err);
        found = comm_agree(world, err) == EASGD_OK ? find_null_vector(s, f, v) : FOUND_UNCLEAR;
        if (found == FOUND_NULL) {
            factor_project(f, v);
            cblas_dscal((int)n, 1 / vector_norm(n, v), v, 1);
            memcpy(f->null_basis + f->nullity++ * n, v, n * sizeof *v);
        }
    }
    free(v);
    if (found != FOUND_NOTHING_LEFT) {
        f->nullity = 0;
    } else if (f->nullity > 0) {
        factor_measure(f);
        f->norms.null_weight = f->norms.largest;
        f->norms.scaled_inverse = fmin(f->norms.scaled_inverse, f->norms.inverse * f->norms.largest);
    }
    return found == FOUND_NOTHING_LEFT;
}
