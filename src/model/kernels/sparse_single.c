/* The loops of a sparse model with one output, which waits on memory more than it computes. The columns of
 * many rows are lined up first, so that one short loop without branches has many cache misses under way. */
#include "model/sparse_kernels.h"

#include "base/memory.h"
#include "kernel/simd.h"

enum { TOGETHER = 4, ROWS_AHEAD = 16 };

/* The next entry to stage. */
typedef struct batch_place {
    size_t row;
    int64_t done; /* entries of that row */
} batch_place;

/* Returns the entries that it staged. */
static size_t stage_columns(entry_stage *stage, const batch *rows, batch_place *at)
{
    const row_block *block = rows->block;
    bool from_start = at->row == 0 && at->done == 0;
    size_t used = 0, runs = 0;
    while (at->row < rows->count && used < STAGED_ENTRIES) {
        const int64_t *start = block->starts + batch_row(rows, at->row);
        int64_t first = start[0] + at->done;
        size_t left = (size_t)(start[1] - first), count = MIN(left, STAGED_ENTRIES - used);
        if (count > 0) {
            memcpy(stage->columns + used, block->columns + first, count * sizeof *stage->columns);
            stage->runs[runs++] = (staged_run){at->row, used += count, first};
        }
        *at =
            count == left ? (batch_place){at->row + 1, 0} : (batch_place){at->row, at->done + (int64_t)count};
    }
    stage->run_count = runs;
    stage->is_whole = from_start && at->row == rows->count;
    return used;
}

/* to[k] = from[columns[k]], in the bits of a real or of a rounded pair, for one table or two. Columns past
 * `count` are those of earlier rows, or zero. The empty statement keeps the compiler from packing scattered
 * loads into vectors, which is slower. */
INLINE void look_up(size_t count, const int32_t *columns, const real *from, real *to, const void *more_from,
                    void *more_to)
{
    for (size_t first = 0; first < count; first += TOGETHER) {
        size_t places[TOGETHER];
        UNROLL
        for (size_t k = 0; k < TOGETHER; k++)
            places[k] = (uint32_t)columns[first + k];
        UNROLL
        for (size_t k = 0; k < TOGETHER; k++) {
            real_bits bits;
            memcpy(&bits, from + places[k], sizeof bits);
            __asm__("" : "+r"(bits));
            memcpy(to + first + k, &bits, sizeof bits);
            if (!more_from)
                continue;
            memcpy(&bits, (const real *)more_from + places[k], sizeof bits);
            __asm__("" : "+r"(bits));
            memcpy((real *)more_to + first + k, &bits, sizeof bits);
        }
    }
}

INLINE vector load_values(const row_block *block, int64_t first, size_t lanes)
{
    if (block->type == REAL_TYPE)
        return lanes == LANES ? load((const real *)block->values + first)
                              : load_first((const real *)block->values + first, lanes);
    vector values = {0};
    for (size_t lane = 0; lane < lanes; lane++)
        values[lane] = (real)((const BY_PRECISION(double, float) *)block->values + first)[lane];
    return values;
}

/* Leaves a run's scaled values and any rounded charges in the stage, and returns its part of the score. A
 * vector may reach into the next run, which then writes its own values there. */
INLINE real scale_run(const entry_stage *stage, const row_block *block, size_t begin, staged_run run,
                      bool scaled, bool rounded)
{
    const real *weights = stage->weights, *factors = stage->factors;
    real *scaled_values = stage->scaled_values, *charges = stage->charges;
    vector sum = {0};
    for (size_t k = begin; k < run.end; k += LANES) {
        size_t lanes = MIN(run.end - k, LANES);
        vector values = load_values(block, run.first + (int64_t)(k - begin), lanes);
        if (rounded) {
            lane_bits both = (lane_bits)load(factors + k);
            values *= (vector)((both & UINT16_MAX) << ROUNDED_BITS);
            store(charges + k, (vector)((both >> 16 & UINT16_MAX) << ROUNDED_BITS));
        } else if (scaled) {
            values *= load(factors + k);
        }
        store(scaled_values + k, values);
        sum += keep(lane_numbers() < (real_bits)lanes, values * load(weights + k));
    }
    return sum_lanes(sum);
}

/* Stages the next entries. Adds their products to the scores, unless those are NULL. */
static void stage_entries(sparse_work *work, const batch *rows, batch_place *at, const real *x, bool for_step,
                          real *scores)
{
    size_t count = stage_columns(&work->stage, rows, at);
    const entry_stage stage = work->stage;
    const row_block block = *rows->block;
    bool rounded = REAL_BITS == 32 && for_step && work->rounded;
    const void *factors = rounded ? (const void *)work->rounded : work->factors;
    if (factors)
        look_up(count, stage.columns, x, stage.weights, factors, stage.factors);
    else
        look_up(count, stage.columns, x, stage.weights, NULL, NULL);
    if (for_step && !rounded && work->charges)
        look_up(count, stage.columns, work->charges, stage.charges, NULL, NULL);
    for (size_t r = 0, begin = 0; r < stage.run_count; begin = stage.runs[r++].end) {
        staged_run run = stage.runs[r];
        if (!for_step && run.row + ROWS_AHEAD < rows->count)
            sparse_fetch_row(rows, run.row + ROWS_AHEAD);
        real part = rounded ? scale_run(&stage, &block, begin, run, true, true)
                            : scale_run(&stage, &block, begin, run, factors != NULL, false);
        if (scores)
            scores[run.row] += part;
    }
}

static void score(sparse_work *work, const batch *rows, const void *x, bool for_step)
{
    real *scores = work->scores;
    for (size_t i = 0; i < rows->count; i++)
        scores[i] = ((const real *)x)[work->width];
    for (batch_place at = {0}; at.row < rows->count;)
        stage_entries(work, rows, &at, x, for_step, scores);
}

/* Some entries of a row, whose columns all differ. Returns the sum of what it wrote. */
INLINE real add_entries(size_t count, const entry_stage *stage, size_t first, real *to, const real *x,
                        real slope, real shrink)
{
    const real *values = (const real *)stage->scaled_values + first,
               *charges = (const real *)stage->charges + first;
    size_t places[TOGETHER];
    real moved[TOGETHER], sum = 0;
    UNROLL
    for (size_t k = 0; k < count; k++) {
        places[k] = (uint32_t)stage->columns[first + k];
        moved[k] = to[places[k]] + slope * values[k] + shrink * charges[k] * x[places[k]];
        __asm__("");
    }
    UNROLL
    for (size_t k = 0; k < count; k++)
        sum = k > 0 ? sum + (to[places[k]] = moved[k]) : (to[places[k]] = moved[k]);
    return sum;
}

INLINE bool add_staged(const sparse_work *work, real *to, const real *x, real gain, real shrink)
{
    const entry_stage stage = work->stage;
    const batch upcoming = work->upcoming;
    const real *deltas = work->scores;
    real check = 0;
    for (size_t r = 0, k = 0; r < stage.run_count; r++) {
        staged_run run = stage.runs[r];
        real slope = gain * deltas[run.row];
        if (run.row < upcoming.count)
            sparse_fetch_row(&upcoming, run.row);
        for (; k + TOGETHER <= run.end; k += TOGETHER)
            check += add_entries(TOGETHER, &stage, k, to, x, slope, shrink);
        for (; k < run.end; k++)
            check += add_entries(1, &stage, k, to, x, slope, shrink);
    }
    return isfinite(check);
}

/* A batch that did not fit in the stage goes through it again. */
static bool add_gradient(sparse_work *work, const batch *rows, gradient_place place)
{
    const entry_stage *stage = &work->stage;
    real gain = (real)place.gain, shrink = (real)(place.gain * place.share);
    bool finite = true, is_staged = stage->is_whole;
    batch_place at = {is_staged ? rows->count : 0, 0};
    do {
        if (!is_staged)
            stage_entries(work, rows, &at, place.x, true, NULL);
        if (place.to == place.x) { /* in this usual case a weight is loaded once */
            finite &= add_staged(work, place.to, place.to, gain, shrink);
            continue;
        }
        finite &= add_staged(work, place.to, place.x, gain, shrink);
        sparse_note_touched(work, stage->run_count ? stage->runs[stage->run_count - 1].end : 0,
                            stage->columns);
    } while (at.row < rows->count);
    return finite;
}

const sparse_kernels VARIANT(sparse_single) = {score, add_gradient};
