/* A^T A by register tiles. Beside dsyrk it saves a pass over A, by taking A^T b while it packs the rows and
 * by fetching the next rows while it multiplies, and it can multiply float64 rows in float32. */
#include "solve/gram.h"

#include "base/memory.h"
#include "kernel/simd.h"

/* The panel is cut into strips of LANES columns. The spare row keeps strips out of each other's cache sets.
 */
enum { TILE_ROWS = VECTOR_REGISTERS / 4, TILE_VECTORS = 3, STRIP = (GRAM_PANEL_ROWS + 1) * LANES };

/* The doubles in one register, and as many reals. */
enum { DOUBLES = VECTOR_BYTES / 8 };
typedef double doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
typedef real reals __attribute__((vector_size(DOUBLES * sizeof(real)), may_alias));

typedef struct fetcher {
    uintptr_t address, stride;
} fetcher;

INLINE real *panel_at(const gram_sums *sums, size_t row, size_t column)
{
    return (real *)sums->panel + column / LANES * STRIP + row * LANES + column % LANES;
}

INLINE void pack_rows(int rows, const gram_sums *sums, size_t first, const double *a, const double *b)
{
    size_t n = sums->n, j = 0;
    double weights[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++)
        weights[r] = b ? b[first + (size_t)r] : 0;
    for (a += first * n; j + DOUBLES <= n; j += DOUBLES) {
        doubles moment = {0};
        real *to = panel_at(sums, first, j);
        UNROLL
        for (int r = 0; r < rows; r++) {
            doubles entries = *(const doubles *)(a + (size_t)r * n + j);
            moment += entries * weights[r];
            *(reals *)(to + (size_t)r * LANES) = __builtin_convertvector(entries, reals);
        }
        *(doubles *)(sums->moment + j) += moment;
    }
    for (; j < n; j++) {
        double moment = 0;
        UNROLL
        for (int r = 0; r < rows; r++) {
            moment += a[(size_t)r * n + j] * weights[r];
            *panel_at(sums, first + (size_t)r, j) = (real)a[(size_t)r * n + j];
        }
        sums->moment[j] += moment;
    }
}

/* gram[i...][j...] += panel[.][i...]^T panel[.][j...] */
INLINE void add_tile(int vectors, const gram_sums *sums, size_t count, size_t i, size_t j, fetcher *next)
{
    vector tile[TILE_ROWS][TILE_VECTORS] = {0};
    const real *left = panel_at(sums, 0, i), *right = panel_at(sums, 0, j);
    fetcher ahead = *next;
    for (size_t k = 0; k < count; k++, left += LANES, right += LANES, ahead.address += ahead.stride) {
        __builtin_prefetch((const void *)ahead.address, 0, 2); // NOLINT(performance-no-int-to-ptr)
        UNROLL
        for (int r = 0; r < TILE_ROWS; r++) {
            UNROLL
            for (int c = 0; c < vectors; c++)
                tile[r][c] += left[r / LANES * STRIP + r % LANES] * load(right + (size_t)c * STRIP);
        }
    }
    *next = ahead;
    real done[TILE_ROWS][TILE_VECTORS * LANES];
    UNROLL
    for (int r = 0; r < TILE_ROWS; r++) {
        UNROLL
        for (int c = 0; c < vectors; c++)
            store(&done[r][(size_t)c * LANES], tile[r][c]);
    }
    for (size_t r = 0; r < TILE_ROWS; r++) {
        double *restrict to = sums->gram + (i + r) * sums->padded + j;
        for (int c = 0; c < vectors * LANES; c++)
            to[c] += done[r][c];
    }
}

static void add_panel(const gram_sums *sums, size_t count, const double *a, const double *b)
{
    size_t n = sums->n, row = 0, width = (size_t)TILE_VECTORS * LANES;
    for (; row + TILE_ROWS <= count; row += TILE_ROWS)
        pack_rows(TILE_ROWS, sums, row, a, b);
    for (; row < count; row++)
        pack_rows(1, sums, row, a, b);

    size_t tiles = (n / width + 1) * (n / TILE_ROWS + 1) / 2 + 1;
    fetcher next = {.address = (uintptr_t)(a + count * n), .stride = n * sizeof *a / tiles};
    for (size_t j = 0; j < n; j += width)
        for (size_t i = j - j % TILE_ROWS; i < n; i += TILE_ROWS) {
            size_t vectors = (i + TILE_ROWS - 1 - j) / LANES + 1;
            if (vectors == 1)
                add_tile(1, sums, count, i, j, &next);
            else if (vectors == 2)
                add_tile(2, sums, count, i, j, &next);
            else
                add_tile(TILE_VECTORS, sums, count, i, j, &next);
        }
}

const gram_kernels VARIANT(grams) = {.add_panel = add_panel};
