/* A pass for several right-hand sides, which lie side by side in the lanes of vectors. Beside two calls of
 * dgemm it reads A once, copies none of it, and fetches the next rows while it multiplies. */
#include "solve/block_pass.h"

#include "base/memory.h"
#include "kernel/simd.h"

enum { TILE_ROWS = 4, TILE_VECTORS = 3 };

/* out[r][.] += sum over k of left[r across + k along] right[k][.], where the rows of out and right are
 * `stride` apart. */
typedef struct side_product {
    const double *left, *right;
    size_t across, along, depth, stride;
    const int32_t *picks; /* the row of `right` for each k; NULL for k itself */
    uintptr_t ahead;      /* memory to request meanwhile... */
    size_t pace;          /* ...at this many bytes for each k */
} side_product;

INLINE void add_tile(int rows, int vectors, bool picking, side_product *job, size_t row, size_t column,
                     double *out)
{
    vector tile[TILE_ROWS][TILE_VECTORS] = {0};
    const side_product p = *job;
    const double *left = p.left + row * p.across;
    uintptr_t ahead = p.ahead;
    for (size_t k = 0; k < p.depth; k++, left += p.along, ahead += p.pace) {
        const double *right = p.right + (picking ? (size_t)p.picks[k] : k) * p.stride + column;
        __builtin_prefetch((const void *)ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
        vector sides[TILE_VECTORS];
        UNROLL
        for (int c = 0; c < vectors; c++)
            sides[c] = in_register(load(right + (size_t)c * LANES));
        UNROLL
        for (int r = 0; r < rows; r++) {
            UNROLL
            for (int c = 0; c < vectors; c++)
                tile[r][c] += left[(size_t)r * p.across] * sides[c];
        }
    }
    job->ahead = ahead;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int c = 0; c < vectors; c++) {
            double *to = out + (row + (size_t)r) * p.stride + column + (size_t)c * LANES;
            store(to, load(to) + tile[r][c]);
        }
    }
}

INLINE void add_tiles(int rows, bool picking, side_product *job, size_t row, size_t vectors, double *out)
{
    for (size_t done = 0; done < vectors; done += TILE_VECTORS) {
        if (vectors - done == 1)
            add_tile(rows, 1, picking, job, row, done * LANES, out);
        else if (vectors - done == 2)
            add_tile(rows, 2, picking, job, row, done * LANES, out);
        else
            add_tile(rows, TILE_VECTORS, picking, job, row, done * LANES, out);
    }
}

static void multiply_dense(side_product *job, size_t rows, size_t vectors, double *out)
{
    size_t row = 0;
    for (; row + TILE_ROWS <= rows; row += TILE_ROWS)
        add_tiles(TILE_ROWS, false, job, row, vectors, out);
    for (; row < rows; row++)
        add_tiles(1, false, job, row, vectors, out);
}

/* U = -B for `rows` rows from `first`. */
INLINE void start_panel(const block_pass *pass, size_t first, size_t rows, size_t vectors)
{
    for (size_t i = 0; i < rows; i++) {
        for (size_t k = 0; k < vectors * LANES; k += LANES) {
            vector b = {0};
            if (pass->b) {
                const double *from = pass->b + (first + i) * pass->b_stride + k;
                __builtin_prefetch(
                    (const void *)((uintptr_t)from + SIDE_PANEL_ROWS * pass->b_stride *
                                                         sizeof *from)); // NOLINT(performance-no-int-to-ptr)
                b = k + LANES <= pass->count ? load(from) : load_first(from, pass->count - k);
            }
            store(pass->u + i * pass->stride + k, -b);
        }
    }
}

INLINE void add_squares(const block_pass *pass, size_t rows, size_t vectors)
{
    for (size_t k = 0; k < vectors * LANES; k += LANES) {
        vector sum = {0};
        for (size_t i = 0; i < rows; i++)
            sum += load(pass->u + i * pass->stride + k) * load(pass->u + i * pass->stride + k);
        store(pass->squares + k, load(pass->squares + k) + sum);
    }
}

static void pass_dense(const row_block *block, const block_pass *pass, size_t vectors)
{
    size_t n = block->width, products = (pass->v != NULL) + (size_t)(pass->w != NULL);
    size_t visits = MAX(products, 1) * ((vectors + TILE_VECTORS - 1) / TILE_VECTORS);
    for (size_t first = 0; first < block->count; first += SIDE_PANEL_ROWS) {
        size_t rows = MIN(SIDE_PANEL_ROWS, block->count - first);
        const double *a = (const double *)block->values + first * n;
        side_product job = {.left = a,
                            .right = pass->v,
                            .across = n,
                            .along = 1,
                            .depth = n,
                            .stride = pass->stride,
                            .ahead = (uintptr_t)(a + rows * n),
                            .pace = (TILE_ROWS * sizeof *a + visits - 1) / visits};
        start_panel(pass, first, rows, vectors);
        if (pass->v)
            multiply_dense(&job, rows, vectors, pass->u);
        add_squares(pass, rows, vectors);
        job.right = pass->u;
        job.across = 1;
        job.along = n;
        job.depth = rows;
        if (pass->w)
            multiply_dense(&job, n, vectors, pass->w);
    }
}

static void pass_sparse(const row_block *block, const block_pass *pass, size_t vectors)
{
    for (size_t row = 0; row < block->count; row++) {
        size_t first = (size_t)block->starts[row], count = (size_t)block->starts[row + 1] - first;
        const double *values = (const double *)block->values + first;
        side_product job = {.left = values,
                            .right = pass->v,
                            .along = 1,
                            .depth = count,
                            .stride = pass->stride,
                            .picks = block->columns + first,
                            .ahead = (uintptr_t)values};
        start_panel(pass, row, 1, vectors);
        if (pass->v)
            add_tiles(1, true, &job, 0, vectors, pass->u);
        add_squares(pass, 1, vectors);
        for (size_t e = 0; pass->w && e < count; e++) {
            double *to = pass->w + (size_t)job.picks[e] * pass->stride, value = values[e];
            for (size_t k = 0; k < vectors * LANES; k += LANES)
                store(to + k, load(to + k) + value * load(pass->u + k));
        }
    }
}

static void pass_rows(const row_block *block, const block_pass *pass)
{
    (block->starts ? pass_sparse : pass_dense)(block, pass, (pass->count + LANES - 1) / LANES);
}

const block_kernels VARIANT(block_passes) = {.pass = pass_rows};
