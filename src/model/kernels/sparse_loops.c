/* The loops of a sparse model with several outputs. */
#include "model/sparse_kernels.h"

#include "base/memory.h"
#include "kernel/scalar.h"
#include "kernel/simd.h"

enum { STAGE = 256, ROWS_AHEAD = 4, MOST_FETCHED = 256, CACHED_WEIGHTS = 1 << 16 };

/* Some entries of a block. */
typedef struct entry_range {
    int64_t first, end;
} entry_range;

/* Up to STAGE entries of one row. */
typedef struct entry_run {
    size_t count;
    const int32_t *columns;
    real values[STAGE]; /* scaled */
} entry_run;

INLINE entry_range row_extent(const batch *rows, size_t i)
{
    const int64_t *start = rows->block->starts + batch_row(rows, i);
    return (entry_range){start[0], start[1]};
}

/* A load that misses the cache holds up those behind it; these let a whole row's misses overlap. */
INLINE void fetch_features(const sparse_work *work, const batch *rows, size_t i, const real *weights)
{
    if (!work->factors || work->width * work->outputs <= CACHED_WEIGHTS)
        return;
    entry_range some = row_extent(rows, i);
    for (int64_t k = some.first; k < MIN(some.end, some.first + MOST_FETCHED); k++) {
        size_t j = (size_t)rows->block->columns[k];
        __builtin_prefetch((const real *)work->factors + j);
        __builtin_prefetch(weights + j * work->outputs);
        if (work->charges)
            __builtin_prefetch((const real *)work->charges + j);
    }
}

/* Takes a run from the front of `row`. */
INLINE void take_run(const sparse_work *work, const row_block *block, entry_range *row, entry_run *part)
{
    const real *factors = work->factors;
    part->count = (size_t)MIN(row->end - row->first, STAGE);
    part->columns = block->columns + row->first;
    for (size_t k = 0; k < part->count; k++, row->first++)
        part->values[k] = (real)scalar_get(block->type, block->values, (size_t)row->first) *
                          (factors ? factors[part->columns[k]] : 1);
}

INLINE void add_run_scores(const entry_run *part, size_t outputs, const real *weights, real *scores)
{
    for (size_t first = 0; first < outputs; first += LANES) {
        size_t lanes = MIN(outputs - first, LANES);
        vector sum = load_first(scores + first, lanes);
        for (size_t k = 0; k < part->count; k++)
            sum += part->values[k] * load_first(weights + (size_t)part->columns[k] * outputs + first, lanes);
        store_first(scores + first, sum, lanes);
    }
}

static void score(sparse_work *work, const batch *rows, const void *x, bool for_step)
{
    (void)for_step;
    const real *weights = x, *biases = weights + work->width * work->outputs;
    entry_run part;
    for (size_t i = 0; i < rows->count; i++) {
        if (i + ROWS_AHEAD < rows->count)
            sparse_fetch_row(rows, i + ROWS_AHEAD);
        if (i < MIN(work->upcoming.count, ROWS_AHEAD))
            sparse_fetch_row(&work->upcoming, i);
        if (i + 1 < rows->count)
            fetch_features(work, rows, i + 1, weights);
        real *scores = memcpy((real *)work->scores + i * work->outputs, biases, work->outputs * sizeof(real));
        for (entry_range row = row_extent(rows, i); row.first < row.end;) {
            take_run(work, rows->block, &row, &part);
            add_run_scores(&part, work->outputs, weights, scores);
        }
    }
}

INLINE bool add_run(gradient_place place, const real *charges, const entry_run *part, size_t outputs,
                    const real *deltas)
{
    real *to = place.to, shrink = (real)(place.gain * place.share);
    lane_bits bad = {0};
    for (size_t first = 0; first < outputs; first += LANES) {
        size_t lanes = MIN(outputs - first, LANES);
        vector delta = (real)place.gain * load_first(deltas + first, lanes);
        for (size_t k = 0; k < part->count; k++) {
            size_t j = (size_t)part->columns[k], at = j * outputs + first;
            vector moved = load_first(to + at, lanes) + part->values[k] * delta;
            if (charges)
                moved += shrink * charges[j] * load_first((const real *)place.x + at, lanes);
            store_first(to + at, moved, lanes);
            bad |= not_finite(moved);
        }
    }
    return !any_lane(bad);
}

static bool add_gradient(sparse_work *work, const batch *rows, gradient_place place)
{
    entry_run part;
    bool finite = true;
    for (size_t i = 0; i < rows->count; i++)
        for (entry_range row = row_extent(rows, i); row.first < row.end;) {
            take_run(work, rows->block, &row, &part);
            finite &= add_run(place, work->charges, &part, work->outputs,
                              (const real *)work->scores + i * work->outputs);
            if (place.to != place.x)
                sparse_note_touched(work, part.count, part.columns);
        }
    return finite;
}

const sparse_kernels VARIANT(sparse_loops) = {score, add_gradient};
