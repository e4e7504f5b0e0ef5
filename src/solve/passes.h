/* The kernels that read rows of a linear system. Blocks are float64, and their labels are b. */
#pragma once

#include "data/rows.h"
#include "kernel/variant.h"

/* Reading A costs more than the arithmetic, so a pass serves two problems at once: the system itself, and a
 * probe with b = 0. The probe's solution is known, so its progress shows what the system hides. */
enum { LANE_SYSTEM, LANE_PROBE, LANE_COUNT };

/* For each lane: u = A v + keep u, then w += A^T u and squares += |u|^2. */
typedef struct fused_pass {
    const double *v; /* LANE_COUNT x width */
    double *w;       /* LANE_COUNT x width */
    double *u;       /* rows x LANE_COUNT; with `restart` it may be NULL */
    bool restart;    /* u enters as (b, 0) */
    double keep[LANE_COUNT], squares[LANE_COUNT];
} fused_pass;

/* One equation: values . x = target. */
typedef struct equation {
    size_t count;
    const double *values;
    const int32_t *columns; /* NULL if dense */
    double target;
} equation;

static inline equation equation_at(const row_block *block, size_t row)
{
    size_t first = block->starts ? (size_t)block->starts[row] : row * block->width;
    return (equation){.count = block->starts ? (size_t)block->starts[row + 1] - first : block->width,
                      .values = (const double *)block->values + first,
                      .columns = block->starts ? block->columns + first : NULL,
                      .target = block->labels ? block->labels[row] : 0};
}

/* Returns the rounded sum, and adds what the rounding lost to *lost (Knuth's two-sum). */
static inline double add_exactly(double a, double b, double *lost)
{
    double sum = a + b, part = sum - a;
    *lost += (a - (sum - part)) + (b - part);
    return sum;
}

/* `scratch` holds 2 x LANE_COUNT x width numbers. */
typedef struct pass_kernels {
    void (*fused)(const row_block *block, fused_pass *pass, double *scratch);

    /* In twice the precision: u = A x - b, then high + low += A^T u. Returns |u|^2. u is as in a fused pass.
     */
    double (*extended)(const row_block *block, const double *x, double *u, double *high, double *low);

    void (*add_column_squares)(const row_block *block, double *squares);

    /* A Kaczmarz step on each lane of x for each row in turn, a row counting as if its squared norm were at
     * least `damping`. Returns the sum of the system's squared residuals, each from before its step. */
    double (*sweep)(const row_block *block, double damping, double *x, double *scratch);

    /* A step of coordinate ascent on the dual for each row in turn, where x is v clipped to the bounds:
     * step = (b - a . x - y) / (1 + weight |a|^2); y += step; v += weight step a. */
    void (*ascend)(const row_block *block, double weight, double low, double high, double *y, double *v);

    double (*dot)(const equation *row, const double *x);
    void (*add_row)(const equation *row, double times, double *x);
} pass_kernels;

DECLARE_VARIANTS_F64(pass_kernels, passes);

static inline const pass_kernels *passes(void) { return CHOOSE_VARIANT_F64(passes); }
