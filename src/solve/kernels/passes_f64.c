/* Passes over the rows of a linear system, dense or sparse. */
#include "solve/passes.h"

#include "base/memory.h"
#include "kernel/simd.h"

/* The two lanes of one column, side by side, so that one load serves both. */
typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));

/* Dense rows that share each load of v and w, and how far ahead of its use memory is requested. */
enum { GROUP = 4, AHEAD_BYTES = 4096 };

INLINE void request(const void *near, size_t bytes_later)
{
    __builtin_prefetch((const void *)((uintptr_t)near + bytes_later)); // NOLINT(performance-no-int-to-ptr)
}

/* For what is read once. The hint keeps it out of the second-level cache, which the columns' cells need. */
INLINE void request_once(const void *near, size_t bytes_later)
{
    __builtin_prefetch((const void *)((uintptr_t)near + bytes_later), 0,
                       0); // NOLINT(performance-no-int-to-ptr)
}

/* Enough for short rows. Longer ones make a steady stream, which the processor follows by itself. */
INLINE void request_entries(const double *values, const int32_t *columns)
{
    request_once(values, AHEAD_BYTES / 2);
    request_once(values, AHEAD_BYTES / 2 + 64);
    request_once(columns, AHEAD_BYTES / 2);
}

/* Completes u for one row from its products with v. The pass is a local copy, which stores cannot alias. */
INLINE pair advance(const fused_pass *pass, const double *b, size_t row, pair product)
{
    pair *u = (pair *)pass->u;
    pair result =
        product + (pair){pass->keep[0], pass->keep[1]} * (pass->restart ? (pair){b[row], 0} : u[row]);
    if (u)
        u[row] = result;
    return result;
}

INLINE void multiply_group(int rows, size_t lanes, const double *a, size_t n, const double *v,
                           vector sums[GROUP][LANE_COUNT])
{
    vector first = load_first(v, lanes), second = load_first(v + n, lanes);
    UNROLL
    for (int r = 0; r < rows; r++) {
        vector entries = load_first(a + (size_t)r * n, lanes);
        sums[r][0] += entries * first;
        sums[r][1] += entries * second;
    }
}

INLINE void spread_group(int rows, size_t lanes, const double *a, size_t n, const pair u[GROUP], double *w)
{
    vector first = load_first(w, lanes), second = load_first(w + n, lanes);
    UNROLL
    for (int r = 0; r < rows; r++) {
        vector entries = load_first(a + (size_t)r * n, lanes);
        first += entries * u[r][0];
        second += entries * u[r][1];
    }
    store_first(w, first, lanes);
    store_first(w + n, second, lanes);
}

/* Asks for half a group's worth of later rows: the loop over columns that calls it runs twice a group. */
INLINE void request_share(const double *later, size_t j)
{
    UNROLL
    for (size_t line = 0; line < GROUP * VECTOR_BYTES / 2; line += 64)
        request(later + j * (GROUP / 2), AHEAD_BYTES + line);
}

INLINE pair fuse_group(int rows, const row_block *block, size_t row, const fused_pass *pass)
{
    size_t n = block->width, whole = n - n % LANES;
    const double *a = (const double *)block->values + row * n, *later = a + (size_t)rows * n;
    vector sums[GROUP][LANE_COUNT] = {0};
    for (size_t j = 0; j < whole; j += LANES) {
        request_share(later, j);
        multiply_group(rows, LANES, a + j, n, pass->v + j, sums);
    }
    if (whole < n)
        multiply_group(rows, n - whole, a + whole, n, pass->v + whole, sums);
    pair u[GROUP], squares = {0};
    UNROLL
    for (int r = 0; r < rows; r++) {
        u[r] = advance(pass, block->labels, row + (size_t)r,
                       (pair){sum_lanes(sums[r][0]), sum_lanes(sums[r][1])});
        squares += u[r] * u[r];
    }
    for (size_t j = 0; j < whole; j += LANES) {
        request_share(later, j + n);
        spread_group(rows, LANES, a + j, n, u, pass->w + j);
    }
    if (whole < n)
        spread_group(rows, n - whole, a + whole, n, u, pass->w + whole);
    return squares;
}

/* Sums a stretch of rows at a time, so that rounding does not grow with the rows. */
static pair fuse_dense(const row_block *block, fused_pass pass, double *scratch)
{
    enum { STRETCH = 1024 };
    size_t size = LANE_COUNT * block->width;
    double *total = pass.w;
    pair squares = {0};
    pass.w = scratch;
    for (size_t row = 0; row < block->count;) {
        size_t end = MIN(block->count, row + STRETCH);
        memset(scratch, 0, size * sizeof *scratch);
        for (; row + GROUP <= end; row += GROUP)
            squares += fuse_group(GROUP, block, row, &pass);
        for (; row < end; row++)
            squares += fuse_group(1, block, row, &pass);
        for (size_t j = 0; j < size; j++)
            total[j] += scratch[j];
    }
    return squares;
}

/* A column's v and w share a cache line, which the product has just fetched when the row is spread. */
static pair fuse_sparse(const row_block *block, fused_pass pass, double *scratch)
{
    struct column_cell {
        pair v, w;
    } *cells = (struct column_cell *)scratch;
    size_t n = block->width, count = block->count;
    const double *values = block->values, *b = block->labels;
    const int32_t *columns = block->columns;
    const int64_t *starts = block->starts;
    for (size_t j = 0; j < n; j++)
        cells[j] = (struct column_cell){.v = {pass.v[j], pass.v[n + j]}};
    pair squares = {0};
    for (size_t row = 0; row < count; row++) {
        int64_t first = starts[row], end = starts[row + 1];
        request_entries(values + first, columns + first);
        request_once(starts + row, AHEAD_BYTES / 4);
        request_once(pass.u ? pass.u + LANE_COUNT * row : b + row, AHEAD_BYTES / 2);
        pair product = {0};
        for (int64_t k = first; k < end; k++)
            product += values[k] * cells[columns[k]].v;
        pair u = advance(&pass, b, row, product);
        squares += u * u;
        for (int64_t k = first; k < end; k++)
            cells[columns[k]].w += values[k] * u;
    }
    for (size_t j = 0; j < n; j++) {
        pass.w[j] += cells[j].w[0];
        pass.w[n + j] += cells[j].w[1];
    }
    return squares;
}

static void fused(const row_block *block, fused_pass *pass, double *scratch)
{
    pair squares = block->starts ? fuse_sparse(block, *pass, scratch) : fuse_dense(block, *pass, scratch);
    pass->squares[0] += squares[0];
    pass->squares[1] += squares[1];
}

/* high + low += a b. The product is written as an fma so that the compiler cannot fuse it into the sum. */
INLINE void add_product(double a, double b, double *high, double *low)
{
    double product = fma(a, b, 0), lost = fma(a, b, -product);
    *high = add_exactly(*high, product, &lost);
    *low += lost;
}

INLINE double extend_row(const equation *row, const int32_t *columns, const double *restrict x,
                         double *restrict high, double *restrict low)
{
    enum { SUMS = 16 };
    const double *restrict a = row->values;
    double sum = -row->target, rest = 0;
    size_t k = 0;
    if (!columns && row->count >= SUMS) {
        double sums[SUMS] = {0}, rests[SUMS] = {0};
        for (; k + SUMS <= row->count; k += SUMS)
            for (size_t i = 0; i < SUMS; i++)
                add_product(a[k + i], x[k + i], &sums[i], &rests[i]);
        for (size_t i = 0; i < SUMS; i++) {
            rest += rests[i];
            sum = add_exactly(sum, sums[i], &rest);
        }
    }
    for (; k < row->count; k++)
        add_product(a[k], x[columns ? (size_t)columns[k] : k], &sum, &rest);
    double u_low = 0, u = add_exactly(sum, rest, &u_low);
    for (k = 0; k < row->count; k++) {
        size_t j = columns ? (size_t)columns[k] : k;
        low[j] += a[k] * u_low;
        add_product(a[k], u, &high[j], &low[j]);
    }
    return u;
}

static double extended(const row_block *block, const double *x, double *u, double *high, double *low)
{
    double squares = 0;
    for (size_t i = 0; i < block->count; i++) {
        equation row = equation_at(block, i);
        double miss =
            row.columns ? extend_row(&row, row.columns, x, high, low) : extend_row(&row, NULL, x, high, low);
        squares += miss * miss;
        if (u)
            u[LANE_COUNT * i] = miss;
    }
    return squares;
}

static void add_column_squares(const row_block *block, double *restrict squares)
{
    const double *restrict values = block->values;
    if (!block->starts) {
        for (size_t row = 0; row < block->count; row++, values += block->width)
            for (size_t j = 0; j < block->width; j++)
                squares[j] += values[j] * values[j];
        return;
    }
    for (int64_t k = block->starts[0], end = block->starts[block->count]; k < end;) {
        request_entries(values + k, block->columns + k);
        for (int64_t stop = MIN(end, k + 16); k < stop; k++)
            squares[block->columns[k]] += values[k] * values[k];
    }
}

static double dot(const equation *row, const double *x)
{
    const double *a = row->values;
    if (row->columns || row->count < LANES) {
        double sum = 0;
        for (size_t k = 0; k < row->count; k++)
            sum += a[k] * x[row->columns ? (size_t)row->columns[k] : k];
        return sum;
    }
    size_t whole = row->count - row->count % LANES;
    vector sum = load_first(a + whole, row->count - whole) * load_first(x + whole, row->count - whole);
    for (size_t k = 0; k < whole; k += LANES)
        sum += load(a + k) * load(x + k);
    return sum_lanes(sum);
}

static void add_row(const equation *row, double times, double *restrict x)
{
    const double *restrict a = row->values;
    if (row->columns)
        for (size_t k = 0; k < row->count; k++)
            x[row->columns[k]] += times * a[k];
    else
        for (size_t k = 0; k < row->count; k++)
            x[k] += times * a[k];
}

static double sweep_dense(const row_block *block, double damping, double *x)
{
    double squares = 0, *probe = x + block->width;
    for (size_t i = 0; i < block->count; i++) {
        equation row = equation_at(block, i);
        double norm = dot(&row, row.values), weight = 1 / MAX(norm, damping),
               miss = row.target - dot(&row, x);
        squares += miss * miss;
        add_row(&row, weight * miss, x);
        add_row(&row, -weight * dot(&row, probe), probe);
    }
    return squares;
}

static double sweep_sparse(const row_block *block, double damping, double *x, pair *cells)
{
    size_t n = block->width;
    const double *values = block->values;
    const int32_t *columns = block->columns;
    for (size_t j = 0; j < n; j++)
        cells[j] = (pair){x[j], x[n + j]};
    double squares = 0;
    for (size_t row = 0; row < block->count; row++) {
        int64_t first = block->starts[row], end = block->starts[row + 1];
        request_entries(values + first, columns + first);
        pair miss = {block->labels[row], 0};
        double norm = 0;
        for (int64_t k = first; k < end; k++) {
            miss -= values[k] * cells[columns[k]];
            norm += values[k] * values[k];
        }
        squares += miss[0] * miss[0];
        miss *= 1 / MAX(norm, damping);
        for (int64_t k = first; k < end; k++)
            cells[columns[k]] += values[k] * miss;
    }
    for (size_t j = 0; j < n; j++) {
        x[j] = cells[j][0];
        x[n + j] = cells[j][1];
    }
    return squares;
}

static double sweep(const row_block *block, double damping, double *x, double *scratch)
{
    return block->starts ? sweep_sparse(block, damping, x, (pair *)scratch) : sweep_dense(block, damping, x);
}

INLINE double clip(double value, double low, double high)
{
    value = value > low ? value : low;
    return value < high ? value : high;
}

/* Returns a . clip(v) and |a|^2. */
INLINE pair clipped_product(const equation *row, const int32_t *columns, double low, double high,
                            const double *v)
{
    vector product = {0}, squares = {0};
    size_t k = 0;
    for (; k + LANES <= row->count; k += LANES) {
        vector a = load(row->values + k), x = {0};
        UNROLL
        for (size_t lane = 0; lane < LANES; lane++)
            x[lane] = v[columns ? (size_t)columns[k + lane] : k + lane];
        x = larger(x, splat(low));
        product += a * choose(x < splat(high), x, splat(high));
        squares += a * a;
    }
    pair sums = {sum_lanes(product), sum_lanes(squares)};
    for (; k < row->count; k++)
        sums += row->values[k] * (pair){clip(v[columns ? (size_t)columns[k] : k], low, high), row->values[k]};
    return sums;
}

static void ascend(const row_block *block, double weight, double low, double high, double *y, double *v)
{
    for (size_t i = 0; i < block->count; i++) {
        equation row = equation_at(block, i);
        pair sums = row.columns ? clipped_product(&row, row.columns, low, high, v)
                                : clipped_product(&row, NULL, low, high, v);
        double step = (row.target - sums[0] - y[i]) / (1 + weight * sums[1]);
        y[i] += step;
        add_row(&row, weight * step, v);
    }
}

const pass_kernels VARIANT(passes) = {.fused = fused,
                                      .extended = extended,
                                      .add_column_squares = add_column_squares,
                                      .sweep = sweep,
                                      .ascend = ascend,
                                      .dot = dot,
                                      .add_row = add_row};
