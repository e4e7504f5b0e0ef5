/* The loops of the sparse models. In memory the weights are features x outputs, and the biases follow. */
#pragma once

#include "data/rows.h"
#include "kernel/update.h"
#include "kernel/variant.h"

/* A model with one output takes this many entries at a time. Each of its lists has room for a few more. */
enum { STAGED_ENTRIES = 8192, STAGE_ROOM = STAGED_ENTRIES + 16 };

/* A rounded factor or charge is a positive float32 without its sign and without so many of its last bits. */
enum { ROUNDED_BITS = 15 };

/* Some entries of one row, which end at `end` among the staged ones. */
typedef struct staged_run {
    size_t row, end; /* the row within its batch */
    int64_t first;   /* within the block */
} staged_run;

/* Entries of several rows, end to end, with what the model has for their features. */
typedef struct entry_stage {
    size_t run_count;
    staged_run *runs; /* STAGED_ENTRIES */
    bool is_whole;    /* it holds all of the batch */
    void *weights, *factors, *charges, *scaled_values;
    void *changes; /* of one run's weights */
} entry_stage;

/* Each void pointer is of the parameters' type. */
typedef struct sparse_work {
    size_t width, outputs;
    void *factors, *charges; /* of each feature; NULL for ones, and for zeros */
    uint32_t *rounded;       /* if not NULL, steps take both from here, the factor from the low half */
    void *scores;            /* rows x outputs; after the loss, its derivatives */
    batch upcoming;          /* the next step's rows, which this step fetches */
    entry_stage stage;       /* for one output */

    /* For adding up a batch's gradient. Between steps, `met` and the sums of the weights are all zero. */
    void *sums;       /* laid out like the parameters */
    bool *met;        /* width */
    int32_t *touched; /* width + 1 */
    size_t touched_count;
} sparse_work;

/* Where a batch's gradient goes: to[j] += gain (value delta + share charge x[j]). Unless `to` is x, the
 * features are also noted as touched. */
typedef struct gradient_place {
    void *to;
    const void *x;
    double gain, share;
} gradient_place;

typedef struct sparse_kernels {
    void (*score)(sparse_work *work, const batch *rows, const void *x, bool for_step);
    /* Of the weights. Returns whether all that it wrote is finite. */
    bool (*add_gradient)(sparse_work *work, const batch *rows, gradient_place place);
} sparse_kernels;

DECLARE_VARIANTS(sparse_kernels, sparse_loops);  /* for several outputs */
DECLARE_VARIANTS(sparse_kernels, sparse_single); /* for one */

static inline void sparse_note_touched(sparse_work *work, size_t count, const int32_t *columns)
{
    size_t touched = work->touched_count;
    for (size_t k = 0; k < count; k++) {
        work->touched[touched] = columns[k];
        touched += !work->met[columns[k]];
        work->met[columns[k]] = true;
    }
    work->touched_count = touched;
}

/* Shuffled rows lie all over memory, and fetching one takes longer than using it. */
static inline __attribute__((always_inline)) void sparse_fetch_row(const batch *rows, size_t i)
{
    enum { MOST_FETCHED = 256, LINE = 64 };
    const row_block *block = rows->block;
    const int64_t *start = block->starts + batch_row(rows, i);
    size_t size = block->type == ELEMENT_F32 ? sizeof(float) : sizeof(double), first = (size_t)start[0],
           end = start[1] - start[0] < MOST_FETCHED ? (size_t)start[1] : first + MOST_FETCHED;
    for (size_t k = first; k < end; k += LINE / size) {
        __builtin_prefetch(block->columns + k);
        __builtin_prefetch((const char *)block->values + k * size);
    }
    __builtin_prefetch(block->columns + end);
    __builtin_prefetch((const char *)block->values + end * size);
}
