/* The loops of a sparse model with one output, which waits on memory more than it computes. What the model
 * has for many rows' columns is looked up first, in a loop so short that many cache misses are under way. */
#include "model/sparse_kernels.h"

#include "base/memory.h"
#include "kernel/simd.h"

enum { ROWS_AHEAD = 4 };

/* The next entry to stage. */
typedef struct batch_place {
    size_t row;
    int64_t done; /* entries of that row */
} batch_place;

static void stage_runs(entry_stage *stage, const batch *rows, batch_place *at)
{
    const row_block *block = rows->block;
    bool from_start = at->row == 0 && at->done == 0;
    size_t used = 0, runs = 0;
    while (at->row < rows->count && used < STAGED_ENTRIES) {
        const int64_t *start = block->starts + batch_row(rows, at->row);
        int64_t first = start[0] + at->done;
        size_t left = (size_t)(start[1] - first), count = MIN(left, STAGED_ENTRIES - used);
        if (count > 0)
            stage->runs[runs++] = (staged_run){at->row, used += count, first};
        *at =
            count == left ? (batch_place){at->row + 1, 0} : (batch_place){at->row, at->done + (int64_t)count};
    }
    stage->run_count = runs;
    stage->is_whole = from_start && at->row == rows->count;
}

/* to[k] = from[columns[k]], in the bits of a real or of a rounded pair, for one table or two. The empty
 * statement keeps the compiler from packing scattered loads into vectors, which is slower. */
INLINE void look_up(size_t count, const int32_t *columns, const real *from, real *to, const real *more_from,
                    real *more_to)
{
#pragma GCC unroll 4
    for (size_t k = 0; k < count; k++) {
        size_t place = (uint32_t)columns[k];
        real_bits bits;
        memcpy(&bits, from + place, sizeof bits);
        __asm__("" : "+r"(bits));
        memcpy(to + k, &bits, sizeof bits);
        if (more_from)
            memcpy(more_to + k, more_from + place, sizeof bits);
    }
}

INLINE void fetch_ahead(const batch *rows, const batch *upcoming, size_t row)
{
    if (row + ROWS_AHEAD < rows->count)
        sparse_fetch_row(rows, row + ROWS_AHEAD);
    else if (row + ROWS_AHEAD - rows->count < upcoming->count)
        sparse_fetch_row(upcoming, row + ROWS_AHEAD - rows->count);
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
    stage_runs(&work->stage, rows, at);
    const entry_stage stage = work->stage;
    const row_block block = *rows->block;
    bool rounded = REAL_BITS == 32 && for_step && work->rounded;
    const void *factors = rounded ? (const void *)work->rounded : work->factors;
    for (size_t r = 0, begin = 0; r < stage.run_count; begin = stage.runs[r++].end) {
        staged_run run = stage.runs[r];
        const int32_t *columns = block.columns + run.first;
        real *weights = (real *)stage.weights + begin;
        fetch_ahead(rows, &work->upcoming, run.row);
        if (factors)
            look_up(run.end - begin, columns, x, weights, factors, (real *)stage.factors + begin);
        else
            look_up(run.end - begin, columns, x, weights, NULL, NULL);
        if (for_step && !rounded && work->charges)
            look_up(run.end - begin, columns, work->charges, (real *)stage.charges + begin, NULL, NULL);
    }
    for (size_t r = 0, begin = 0; r < stage.run_count; begin = stage.runs[r++].end) {
        staged_run run = stage.runs[r];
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

/* Leaves a run's changes of its weights in the stage. Returns whether each is finite with its weight. */
INLINE bool find_changes(const entry_stage *stage, size_t begin, size_t count, real slope, real shrink)
{
    const real *weights = (const real *)stage->weights + begin,
               *charges = (const real *)stage->charges + begin,
               *values = (const real *)stage->scaled_values + begin;
    lane_bits bad = {0};
    for (size_t k = 0; k < count; k += LANES) {
        vector weight = load(weights + k),
               change = slope * load(values + k) + shrink * load(charges + k) * weight;
        store((real *)stage->changes + k, change);
        bad |= not_finite(weight + change) & (lane_numbers() < (real_bits)(count - k));
    }
    return !any_lane(bad);
}

static bool add_staged(sparse_work *work, const row_block *block, gradient_place place)
{
    const entry_stage stage = work->stage;
    const real *deltas = work->scores, *changes = stage.changes;
    real *to = place.to, gain = (real)place.gain, shrink = (real)(place.gain * place.share);
    bool finite = true;
    for (size_t r = 0, begin = 0; r < stage.run_count; begin = stage.runs[r++].end) {
        const int32_t *columns = block->columns + stage.runs[r].first;
        size_t count = stage.runs[r].end - begin;
        finite &= find_changes(&stage, begin, count, gain * deltas[stage.runs[r].row], shrink);
#pragma GCC unroll 4
        for (size_t k = 0; k < count; k++)
            to[(uint32_t)columns[k]] += changes[k];
        if (place.to != place.x)
            sparse_note_touched(work, count, columns);
    }
    return finite;
}

/* A batch that did not fit in the stage goes through it again. */
static bool add_gradient(sparse_work *work, const batch *rows, gradient_place place)
{
    bool finite = true, is_staged = work->stage.is_whole;
    batch_place at = {is_staged ? rows->count : 0, 0};
    do {
        if (!is_staged)
            stage_entries(work, rows, &at, place.x, true, NULL);
        finite &= add_staged(work, rows->block, place);
    } while (at.row < rows->count);
    return finite;
}

const sparse_kernels VARIANT(sparse_single) = {score, add_gradient};
