/* What the rules for whole matrices share. They leave the other parameters to Adam. */
#pragma once

#include "kernel/adam.h"
#include "kernel/matrix.h"

/* Row-major. The columns up to a whole line are zero. */
typedef struct plain_matrix {
    real *values;
    size_t rows, columns, stride;
} plain_matrix;

INLINE plain_matrix matrix_in(void *room, size_t rows, size_t columns)
{
    return (plain_matrix){room, rows, columns, spread_stride(columns, LINE)};
}

INLINE real *matrix_row(plain_matrix of, size_t row) { return of.values + row * of.stride; }

INLINE real *scratch_of(const update *step, const panel_matrix *weights, size_t index)
{
    return (real *)step->scratch + index * scratch_matrix_size(weights);
}

/* Over the weights, a vector at a time: `place` is among the parameters, and `at` in a plain_matrix of them.
 */
#define FOR_EACH_RUN(place, at, weights, plain)                                                              \
    for (size_t index = 0; index < (weights)->panels; index++)                                               \
        for (size_t row = 0, first = matrix_panel(weights, index).first,                                     \
                    width = matrix_panel(weights, index).width,                                              \
                    place = panel_place(weights, matrix_panel(weights, index), 0);                           \
             row < (weights)->inputs; row++)                                                                 \
            for (size_t at = row * (plain).stride + first, end = at + width; at < end;                       \
                 at += LANES, place += LANES)

static inline plain_matrix read_matrix(const panel_matrix *weights, const real *from, real *room)
{
    plain_matrix out = matrix_in(room, weights->inputs, weights->outputs);
    FOR_EACH_RUN (place, at, weights, out)
        store(room + at, load(from + place));
    return out;
}

/* With the L2 term. */
static inline plain_matrix read_gradient(const update *step, const panel_matrix *weights, real *room)
{
    real *gradient = step->whole, l2 = (real)step->l2;
    for (size_t i = weights->first; l2 > 0 && i < weights->first + weights->count; i++)
        gradient[i] += l2 * ((const real *)step->x)[i];
    return read_matrix(weights, gradient, room);
}

/* x = shrink x - rate d */
static inline void move_weights(update *step, const panel_matrix *weights, real rate, plain_matrix d)
{
    real *x = step->x, shrink = constants_of(step, true).shrink;
    lane_bits bad = {0};
    FOR_EACH_RUN (place, at, weights, d) {
        vector moved = flush_to_zero(load(x + place) * shrink) - rate * load(d.values + at);
        store(x + place, moved);
        bad |= not_finite(moved);
    }
    step->wrote_bad |= any_lane(bad);
}

static inline plain_matrix transposed(plain_matrix from, real *room)
{
    plain_matrix out = matrix_in(room, from.columns, from.rows);
    for (size_t j = 0; j < from.columns; j += LINE)
        transpose(from.rows, from.values + j, from.stride, matrix_row(out, j), out.stride);
    return out;
}

/* a b, or with `turned` a' b; added to what `room` holds if `accumulate`. */
static inline plain_matrix matrix_product(plain_matrix a, bool turned, plain_matrix b, real *room,
                                          bool accumulate)
{
    plain_matrix out = matrix_in(room, turned ? a.columns : a.rows, b.columns);
    multiply(&(product){.rows = out.rows,
                        .depth = b.rows,
                        .columns = round_up(b.columns, LINE),
                        .a = a.values,
                        .a_row = turned ? 1 : a.stride,
                        .a_step = turned ? a.stride : 1,
                        .b = b.values,
                        .b_stride = b.stride,
                        .c = room,
                        .c_stride = out.stride,
                        .accumulate = accumulate});
    return out;
}

/* a = keep a + gain b, where the two are of one size. */
static inline void blend(real kept, plain_matrix a, real gain, plain_matrix b)
{
    for (size_t i = 0; i < a.rows; i++)
        for (size_t j = 0; j < round_up(a.columns, LINE); j += LANES)
            store(matrix_row(a, i) + j,
                  flush_to_zero(kept * load(matrix_row(a, i) + j) + gain * load(matrix_row(b, i) + j)));
}

static inline real trace_of(plain_matrix square)
{
    real sum = 0;
    for (size_t i = 0; i < square.rows; i++)
        sum += matrix_row(square, i)[i];
    return sum;
}
