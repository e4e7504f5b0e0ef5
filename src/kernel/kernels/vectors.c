/* Passes over whole vectors. */
#include "kernel/vectors.h"

#include "base/memory.h"
#include "kernel/simd.h"

/* Sums move to a double after this many values, so that their error does not grow with the length. */
enum { STRETCH = 2048 };

/* Exchanges `lanes` values from place i on, and returns the gap that the pull acts on. */
INLINE vector pull(size_t i, size_t lanes, real share, real alpha, real *x, real *anchor, real *center)
{
    vector mine = load_first(x + i, lanes), shared = load_first(center + i, lanes), gap;
    if (anchor) {
        shared += share * (mine - load_first(anchor + i, lanes));
        gap = mine - shared;
        mine = shared + (1 - alpha) * gap;
        store_first(anchor + i, mine, lanes);
    } else {
        gap = mine - shared;
        mine -= alpha * gap;
        shared += alpha * gap;
    }
    store_first(x + i, mine, lanes);
    store_first(center + i, shared, lanes);
    return gap;
}

static double exchange(size_t n, double share, double alpha, void *x, void *anchor, void *center)
{
    double total = 0;
    size_t whole = n - n % LANES;
    for (size_t start = 0; start < whole; start += STRETCH) {
        vector sum = {0};
        for (size_t i = start; i < MIN(whole, start + STRETCH); i += LANES) {
            vector gap = pull(i, LANES, (real)share, (real)alpha, x, anchor, center);
            sum += gap * gap;
        }
        total += sum_lanes(sum);
    }
    vector gap = pull(whole, n - whole, (real)share, (real)alpha, x, anchor, center);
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
