/* The kernel that serves several right-hand sides in one pass over the rows. */
#pragma once

#include "data/rows.h"
#include "kernel/variant.h"

/* The multiple to which the right-hand sides are padded, and the dense rows that are taken together. */
enum { SIDE_PADDING = 8, SIDE_PANEL_ROWS = 24 };

/* U = A V - B, then W += A^T U and squares += |U|^2 by columns. */
typedef struct block_pass {
    size_t count, stride; /* right-hand sides, and that number padded */
    const double *v;      /* width x stride; NULL for zeros */
    const double *b;      /* `count` numbers for each row, b_stride apart; NULL for zeros */
    size_t b_stride;
    double *w;       /* width x stride; NULL if it is not wanted */
    double *squares; /* stride */
    double *u;       /* scratch: SIDE_PANEL_ROWS x stride */
} block_pass;

typedef struct block_kernels {
    void (*pass)(const row_block *block, const block_pass *pass);
} block_kernels;

DECLARE_VARIANTS_F64(block_kernels, block_passes);
