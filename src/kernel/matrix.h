/* Matrix kernels, for files in a kernels/ folder. Rows are padded with zeros to whole cache lines. */
#pragma once

#include "kernel/pairs.h"

#define multiply VARIANT(multiply)
#define combine_rows VARIANT(combine_rows)
#define add_dots VARIANT(add_dots)
#define transpose VARIANT(transpose)
#define transpose_mask VARIANT(transpose_mask)
#define pair_rows VARIANT(pair_rows)
#define pair_columns VARIANT(pair_columns)
#define product_cost VARIANT(product_cost)

enum {
    LINE = 64 / sizeof(real), /* values in a cache line */
    MASK_BITS = 64,           /* values that one word of a mask describes */
};

/* OpenBLAS has code for each processor, so it beats our dense tiles wherever those are only the baseline. */
enum { BLAS_IS_FASTER = VECTOR_BYTES == 16 };

/* Memory that will be wanted next, to be fetched while the arithmetic runs. */
typedef struct lookahead {
    const void *starts[3]; /* up to the first NULL */
    size_t bytes;
} lookahead;

/* c = start + a b. If the zeros of `a` are masked they are skipped, which changes no sum. */
typedef struct product {
    size_t rows, depth, columns; /* columns is a multiple of LINE */
    const real *a;               /* a[r][d] is at r * a_row + d * a_step, and one of the two is 1 */
    size_t a_row, a_step;
    const uint64_t
        *mask; /* NULL, or bit d % MASK_BITS of mask[d / MASK_BITS * mask_stride + r] says a[r][d] != 0 */
    size_t mask_stride;
    const real *b; /* depth x b_stride */
    size_t b_stride;
    real *c; /* rows x c_stride */
    size_t c_stride;
    bool accumulate;          /* start is c */
    const real *left, *right; /* or else start[r][j] = left[r] right[j], or zero if these are NULL */
    bool paired;              /* each value of a and b is a pair along the depth; see kernel/pairs.h */
    lookahead next;
} product;

void multiply(const product *job);

/* The time of a product with a mask, as a share of the time without, if this share of `a` is not zero. */
double product_cost(double density, size_t columns);

/* to[j] = the pair of a[j] and b[j], or of a[j] and zero if b is NULL. `to` may be either. */
void pair_rows(size_t count, const real *a, const real *b, real *to);

/* to[j] = the pair of from[2 j] and from[2 j + 1], of `count` values, and zeros up to a whole vector. */
void pair_columns(size_t count, const real *from, void *to);

/* c = the sum over k of weights[k] times row rows[k] of b. */
void combine_rows(size_t count, const int32_t *rows, const real *weights, const real *b, size_t b_stride,
                  size_t columns, real *c);

/* c[i][j] += row i of a . row j of b. `length` is a multiple of LINE. */
typedef struct dots {
    size_t a_rows, b_rows, length;
    const real *a, *b;
    real *c;
    size_t a_stride, b_stride, c_stride;
} dots;

void add_dots(const dots *job);

/* to[j][i] = from[i][j] for LINE values of j, with zeros after i = rows up to a whole line. */
void transpose(size_t rows, const real *from, size_t from_stride, real *to, size_t to_stride);

/* Bit i of to[j] = bit j of from[i], for MASK_BITS values of j. `rows` is at most MASK_BITS. */
void transpose_mask(size_t rows, const uint64_t *from, uint64_t *to);
