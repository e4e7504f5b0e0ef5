/* Matrix products in register tiles, with no packing: callers keep b in panels a few cache lines wide. */
#include "base/memory.h"
#include "kernel/matrix.h"
#include <cblas.h>

enum {
    WIDEST = 12, /* vectors of sums for a single row */
    TILE_ROWS = 6,
    FEWEST_ROWS_TO_COPY = 48,
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    DENSE_DEPTH = 128, /* so that a tile's part of b stays in the first-level cache */
};

/* The share of a product that one call of a kernel covers: all rows, some depth and some columns. */
typedef struct product_block {
    size_t first, depth, column;
    const real *b; /* its part of b, for the masked kernels */
    size_t b_stride;
    const char *ahead[3];
    size_t lines_ahead, lines_a_row;
} product_block;

INLINE void fetch_ahead(product_block *at, size_t rows)
{
    size_t lines = MIN(at->lines_ahead, rows * at->lines_a_row);
    at->lines_ahead -= lines;
    for (size_t k = 0; k < COUNT_OF(at->ahead) && at->ahead[k]; at->ahead[k++] += 64 * lines)
        for (size_t line = 0; line < lines; line++)
            __builtin_prefetch(at->ahead[k] + 64 * line, 0, 2);
}

INLINE void start_sums(int vectors, const product *job, const product_block *at, size_t row, vector *sums)
{
    if (job->accumulate || at->first > 0) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = load(job->c + row * job->c_stride + at->column + v * LANES);
    } else if (job->left) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = job->left[row] * load(job->right + at->column + v * LANES);
    } else {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = splat(0);
    }
}

INLINE vector add_product(bool paired, vector sum, vector a, vector b)
{
    return paired ? add_pair_products(sum, a, b) : sum + a * b;
}

INLINE void add_row(int vectors, real weight, const real *b, vector *sums)
{
    UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] += weight * load(b + v * LANES);
}

INLINE void store_sums(int vectors, real *c, const vector *sums)
{
    UNROLL
    for (int v = 0; v < vectors; v++)
        store(c + v * LANES, sums[v]);
}

/* Adds the rows of b that `mask` names to the sums of one or two rows. The mask runs ahead of the
 * arithmetic, so the unpredictable end of the loop costs little. */
INLINE void add_masked(bool paired, int rows, int vectors, const product *job, const real *a, const real *b,
                       size_t b_stride, uint64_t mask, vector sums[][WIDEST])
{
    for (; mask; mask &= mask - 1) {
        size_t d = (size_t)__builtin_ctzll(mask);
        const real *from = b + d * b_stride;
        vector first = splat(a[d * job->a_step]),
               second = splat(a[d * job->a_step + (rows > 1 ? job->a_row : 0)]);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            vector value = rows > 1 ? in_register(load(from + v * LANES)) : load(from + v * LANES);
            sums[0][v] = add_product(paired, sums[0][v], first, value);
            if (rows > 1)
                sums[1][v] = add_product(paired, sums[1][v], second, value);
        }
    }
}

/* A single row needs a load for each multiply-add, and loads set the speed. Two rows share those that both
 * need. */
INLINE void masked_tile(bool paired, int rows, int vectors, const product *job, product_block *at, size_t row)
{
    const real *a = job->a + row * job->a_row + at->first * job->a_step;
    const real *b = at->b;
    size_t b_stride = at->b_stride;
    uint64_t mask[2], shared = 0;
    vector sums[2][WIDEST];
    UNROLL
    for (int r = 0; r < rows; r++) {
        mask[r] = UINT64_MAX >> (MASK_BITS - at->depth);
        if (job->mask)
            mask[r] &= job->mask[at->first / MASK_BITS * job->mask_stride + row + (size_t)r];
        start_sums(vectors, job, at, row + (size_t)r, sums[r]);
    }
    fetch_ahead(at, (size_t)rows);
    UNROLL
    for (size_t d = 0; d < MASK_BITS; d += LINE)
        for (int r = 0; r < rows && job->a_step == 1; r++)
            __builtin_prefetch(a + (size_t)(2 + r) * job->a_row + d);
    if (rows > 1) {
        shared = mask[0] & mask[1];
        add_masked(paired, 2, vectors, job, a, b, b_stride, shared, sums);
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        add_masked(paired, 1, vectors, job, a + (size_t)r * job->a_row, b, b_stride, mask[r] & ~shared,
                   sums + r);
        store_sums(vectors, job->c + (row + (size_t)r) * job->c_stride + at->column, sums[r]);
    }
}

INLINE void masked_rows(bool paired, int vectors, const product *original, product_block *at)
{
    const product job = *original; /* a copy, which the stores cannot alias */
    size_t row = 0;
    for (; 2 * vectors + 4 <= VECTOR_REGISTERS && row + 2 <= job.rows; row += 2)
        masked_tile(paired, 2, vectors, &job, at, row);
    for (; row < job.rows; row++)
        masked_tile(paired, 1, vectors, &job, at, row);
}

INLINE void dense_tile(bool paired, int rows, int vectors, const product *job, const product_block *at,
                       size_t row)
{
    const real *a = job->a + row * job->a_row + at->first * job->a_step;
    const real *b = job->b + at->first * job->b_stride + at->column;
    size_t a_row = job->a_row, a_step = job->a_step, b_stride = job->b_stride;
    vector sums[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++)
        start_sums(vectors, job, at, row + (size_t)r, sums[r]);
    for (size_t left = at->depth; left > 0; left--, a += a_step, b += b_stride) {
        vector values[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            values[v] = paired ? in_register(load(b + v * LANES)) : load(b + v * LANES);
        UNROLL
        for (int r = 0; r < rows; r++) {
            vector weight = splat(a[(size_t)r * a_row]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = add_product(paired, sums[r][v], weight, values[v]);
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++)
        store_sums(vectors, job->c + (row + (size_t)r) * job->c_stride + at->column, sums[r]);
}

/* At least two rows, in tiles of 2 to TILE_ROWS. */
INLINE void dense_rows(bool paired, int vectors, const product *job, product_block *at)
{
    for (size_t row = 0, rows; row < job->rows; row += rows) {
        size_t left = job->rows - row;
        rows = left <= TILE_ROWS ? left : left < TILE_ROWS + 4 ? left / 2 : TILE_ROWS;
        fetch_ahead(at, rows);
        if (rows == 6)
            dense_tile(paired, 6, vectors, job, at, row);
        else if (rows == 5)
            dense_tile(paired, 5, vectors, job, at, row);
        else if (rows == 4)
            dense_tile(paired, 4, vectors, job, at, row);
        else if (rows == 3)
            dense_tile(paired, 3, vectors, job, at, row);
        else
            dense_tile(paired, 2, vectors, job, at, row);
    }
}

INLINE void listed_rows(int vectors, size_t count, const int32_t *rows, const real *weights, const real *b,
                        size_t b_stride, real *c)
{
    vector sums[WIDEST] = {0};
    for (size_t k = 0; k < count; k++)
        add_row(vectors, weights[k], b + (size_t)rows[k] * b_stride, sums);
    store_sums(vectors, c, sums);
}

#define EACH_WIDTH(f) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12)
#define SPECIALISE(n)                                                                                        \
    static void masked_##n(const product *job, product_block *at)                                            \
    {                                                                                                        \
        HAS_PAIRS && job->paired ? masked_rows(true, n, job, at) : masked_rows(false, n, job, at);           \
    }                                                                                                        \
    static void dense_##n(const product *job, product_block *at)                                             \
    {                                                                                                        \
        if (n <= TILE_VECTORS && HAS_PAIRS && job->paired)                                                   \
            dense_rows(true, MIN(n, TILE_VECTORS), job, at);                                                 \
        else if (n <= TILE_VECTORS)                                                                          \
            dense_rows(false, MIN(n, TILE_VECTORS), job, at);                                                \
    }                                                                                                        \
    static void listed_##n(size_t count, const int32_t *rows, const real *weights, const real *b,            \
                           size_t b_stride, real *c)                                                         \
    {                                                                                                        \
        listed_rows(n, count, rows, weights, b, b_stride, c);                                                \
    }
#define TABLE_ROW(n) [n] = {masked_##n, dense_##n, listed_##n},

EACH_WIDTH(SPECIALISE)

static const struct {
    void (*masked)(const product *job, product_block *at);
    void (*dense)(const product *job, product_block *at);
    void (*listed)(size_t count, const int32_t *rows, const real *weights, const real *b, size_t b_stride,
                   real *c);
} by_width[WIDEST + 1] = {EACH_WIDTH(TABLE_ROW)};

/* How many of the remaining vectors to take next, so that no group is left much narrower than the rest. */
INLINE size_t next_group(size_t left, size_t usual, size_t most)
{
    return left <= most ? left : left < 2 * usual ? (left + 1) / 2 : usual;
}

static void multiply_with_blas(const product *job)
{
    for (size_t row = 0; job->left && !job->accumulate && row < job->rows; row++)
        for (size_t j = 0; j < job->columns; j++)
            job->c[row * job->c_stride + j] = job->left[row] * job->right[j];
    bool transposed = job->a_step != 1;
    BY_PRECISION(cblas_sgemm, cblas_dgemm)
    (CblasRowMajor, transposed ? CblasTrans : CblasNoTrans, CblasNoTrans, (int)job->rows, (int)job->columns,
     (int)job->depth, 1, job->a, (int)(transposed ? job->a_step : job->a_row), job->b, (int)job->b_stride,
     job->accumulate || job->left ? 1 : 0, job->c, (int)job->c_stride);
}

/* While one block of b is in use the next is fetched, and during the last one what the caller wants next. */
static void look_ahead(const product *job, size_t groups, product_block *at)
{
    size_t after = at->first + at->depth, bytes = job->next.bytes;
    memcpy(at->ahead, job->next.starts, sizeof at->ahead);
    if (after < job->depth) {
        bool packed = job->b_stride == job->columns;
        bytes = packed ? MIN(job->depth - after, at->depth) * job->columns * sizeof(real) : 0;
        at->ahead[0] = (const char *)(job->b + after * job->b_stride);
        at->ahead[1] = NULL;
    }
    at->lines_ahead = bytes / 64;
    at->lines_a_row = job->rows < 8 ? 0 : at->lines_ahead / (job->rows * groups) + 1;
}

/* Part of a panel's width falls on only some sets of the first-level cache, and overfills them. */
static void place_block(const product *job, size_t vectors, real *copy, product_block *at)
{
    size_t width = vectors * LANES;
    at->b = job->b + at->first * job->b_stride + at->column;
    at->b_stride = job->b_stride;
    if (!job->mask || job->rows < FEWEST_ROWS_TO_COPY || job->b_stride == width || job->b_stride / LINE % 2)
        return;
    for (size_t d = 0; d < at->depth; d++)
        for (size_t j = 0; j < width; j += LANES)
            store(copy + d * width + j, load(at->b + d * job->b_stride + j));
    at->b = copy;
    at->b_stride = width;
}

void multiply(const product *job)
{
    bool tiled = !job->mask && job->rows > 1;
    if (tiled && BLAS_IS_FASTER && !job->paired && job->rows >= 4 && job->depth >= 4) {
        multiply_with_blas(job);
        return;
    }
    _Alignas(64) real copy[MASK_BITS * WIDEST * LANES];
    size_t block = tiled ? DENSE_DEPTH : MASK_BITS, usual = tiled ? TILE_VECTORS : 8;
    size_t most = tiled ? TILE_VECTORS : WIDEST, total = job->columns / LANES;
    for (product_block at = {0}; at.first < job->depth; at.first += block) {
        at.depth = MIN(job->depth - at.first, block);
        look_ahead(job, (total + most - 1) / most, &at);
        for (size_t done = 0, vectors; done < total; done += vectors) {
            vectors = next_group(total - done, usual, most);
            at.column = done * LANES;
            place_block(job, vectors, copy, &at);
            (tiled ? by_width[vectors].dense : by_width[vectors].masked)(job, &at);
        }
    }
}

/* A row of fewer than 8 vectors waits on its own sums, and takes nearly as long as one of 8. */
double product_cost(double density, size_t columns)
{
    double narrowness = fmax(1, 7.0 * VECTOR_BYTES / (double)(columns * sizeof(real)));
    return (0.05 + density * (BLAS_IS_FASTER ? 4 : 1.25)) * narrowness;
}

void combine_rows(size_t count, const int32_t *rows, const real *weights, const real *b, size_t b_stride,
                  size_t columns, real *c)
{
    for (size_t done = 0, vectors; done < columns; done += vectors * LANES) {
        vectors = next_group((columns - done) / LANES, 8, WIDEST);
        by_width[vectors].listed(count, rows, weights, b + done, b_stride, c + done);
    }
}
