/* Passes over whole vectors. */
#include "kernel/vectors.h"

#include "base/memory.h"
#include "kernel/simd.h"

/* Sums move to a double after this many values, so that their error does not grow with the length. */
enum { STRETCH = 2048 };

/* Returns x - center from before the pull. */
INLINE vector pull_together(size_t lanes, real alpha, real *x, real *center)
{
    vector mine = load_first(x, lanes), shared = load_first(center, lanes), gap = mine - shared;
    store_first(x, mine - alpha * gap, lanes);
    store_first(center, shared + alpha * gap, lanes);
    return gap;
}

static double exchange(size_t n, double alpha, void *worker, void *shared)
{
    real *x = worker, *center = shared;
    double total = 0;
    size_t whole = n - n % LANES;
    for (size_t start = 0; start < whole; start += STRETCH) {
        vector sum = {0};
        for (size_t i = start; i < MIN(whole, start + STRETCH); i += LANES) {
            vector gap = pull_together(LANES, (real)alpha, x + i, center + i);
            sum += gap * gap;
        }
        total += sum_lanes(sum);
    }
    vector gap = pull_together(n - whole, (real)alpha, x + whole, center + whole);
    return total + sum_lanes(gap * gap);
}

static void blend(size_t n, double a, const void *from, double b, void *to)
{
    const real *x = from;
    real *y = to;
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        store(y + i, (real)a * load(x + i) + (real)b * load(y + i));
    store_first(y + i, (real)a * load_first(x + i, n - i) + (real)b * load_first(y + i, n - i), n - i);
}

/* Squares are taken in double, where those of any finite float fit. */
static double squared_distance(size_t n, const void *first, const void *second)
{
    enum { SUMS = 32 };
    const real *x = first, *y = second;
    double sums[SUMS] = {0}, total = 0;
    size_t i = 0;
    for (; i + SUMS <= n; i += SUMS)
        for (size_t k = 0; k < SUMS; k++) {
            double gap = y ? x[i + k] - y[i + k] : x[i + k];
            sums[k] += gap * gap;
        }
    for (; i < n; i++) {
        double gap = y ? x[i] - y[i] : x[i];
        total += gap * gap;
    }
    for (size_t k = 0; n >= SUMS && k < SUMS; k++)
        total += sums[k];
    return total;
}

static bool all_finite(size_t n, const void *values)
{
    const real *x = values;
    size_t whole = n - n % LANES;
    lane_bits bad = not_finite(load_first(x + whole, n - whole));
    for (size_t i = 0; i < whole; i += LANES)
        bad |= not_finite(load(x + i));
    return !any_lane(bad);
}

const vector_kernels VARIANT(vectors) = {
    .exchange = exchange, .blend = blend, .squared_distance = squared_distance, .all_finite = all_finite};
