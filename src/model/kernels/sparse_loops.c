/* The loops of the sparse models. */
#include "model/sparse_kernels.h"

#include "base/memory.h"
#include "kernel/panels.h"
#include "kernel/rule.h"
#include "kernel/simd.h"

enum { STAGE = 256, ROWS_AHEAD = 4, MOST_FETCHED = 256, CACHED_WEIGHTS = 1 << 16 };

typedef struct trait {
    real factor, charge;
} trait;

/* Some entries of a block. */
typedef struct entry_range {
    int64_t first, end;
} entry_range;

/* Up to STAGE entries of one row, in the parameters' type. */
typedef struct entry_run {
    size_t count;
    const int32_t *columns;
    const real *values;
    /* As many entries of an upcoming row. Fetching one beside each of these lets the misses overlap the work.
     */
    const int32_t *next_columns;
    const char *next_values;
} entry_run;

INLINE const int64_t *row_start(const batch *rows, size_t i)
{
    return rows->block->starts + batch_row(rows, i);
}

INLINE entry_range row_extent(const batch *rows, size_t i)
{
    return (entry_range){row_start(rows, i)[0], row_start(rows, i)[1]};
}

INLINE size_t value_size(const row_block *block)
{
    return block->type == ELEMENT_F32 ? sizeof(float) : sizeof(double);
}

/* Shuffled rows lie all over memory, and fetching one takes longer than using it. */
INLINE void fetch_entries(const row_block *block, entry_range some)
{
    size_t size = value_size(block);
    for (int64_t k = some.first; k < MIN(some.end, some.first + MOST_FETCHED);
         k += LINE_BYTES / (int64_t)size) {
        __builtin_prefetch(block->columns + k);
        __builtin_prefetch((const char *)block->values + (size_t)k * size);
    }
    __builtin_prefetch(block->columns + some.end);
    __builtin_prefetch((const char *)block->values + (size_t)some.end * size);
}

/* A load that misses the cache holds up those behind it; these let a whole row's misses overlap. */
INLINE void fetch_features(const sparse_work *work, const row_block *block, entry_range some,
                           const real *weights)
{
    const trait *traits = work->traits;
    if (!traits || work->width * work->outputs <= CACHED_WEIGHTS)
        return;
    for (int64_t k = some.first; k < MIN(some.end, some.first + MOST_FETCHED); k++) {
        __builtin_prefetch(traits + block->columns[k]);
        __builtin_prefetch(weights + (size_t)block->columns[k] * work->outputs);
    }
}

/* What is to be fetched beside a row. Without an upcoming row, that is nothing but the row itself. */
INLINE entry_range upcoming_extent(const sparse_work *work, size_t i, entry_range row)
{
    return i < work->upcoming.count ? row_extent(&work->upcoming, i) : (entry_range){row.first, row.first};
}

/* Takes a run from the front of `row`. The loops of a single output fetch as much from the front of `next`.
 */
INLINE entry_run take_run(const sparse_work *work, const row_block *block, entry_range *row,
                          entry_range *next, real *stage)
{
    int64_t first = row->first, count = MIN(row->end - first, STAGE);
    int64_t beside = MIN(next->first, block->starts[block->count] - count);
    entry_run part = {(size_t)count, block->columns + first, stage, block->columns + beside,
                      (const char *)block->values + (size_t)beside * value_size(block)};
    if (block->type == REAL_TYPE)
        part.values = (const real *)block->values + first;
    else
        for (size_t k = 0; k < part.count; k++)
            stage[k] = (real)((const BY_PRECISION(double, float) *)block->values + first)[k];
    row->first += count;
    if (work->outputs == 1)
        next->first = MIN(next->first + count, next->end);
    return part;
}

INLINE real scaled_value(const trait *traits, entry_run part, size_t k)
{
    return traits ? part.values[k] * traits[part.columns[k]].factor : part.values[k];
}

/* The empty statement keeps the compiler from packing scattered loads into vectors, which is slower. */
INLINE real dot_run(const trait *traits, entry_run part, const real *weights)
{
    real even = 0, odd = 0;
    size_t k = 0;
    for (; k + 4 <= part.count; k += 4) {
        __builtin_prefetch(part.next_columns + k);
        __builtin_prefetch(part.next_values + k * sizeof(real));
        UNROLL
        for (size_t j = k; j < k + 4; j += 2) {
            even += scaled_value(traits, part, j) * weights[part.columns[j]];
            odd += scaled_value(traits, part, j + 1) * weights[part.columns[j + 1]];
        }
        __asm__("");
    }
    for (; k < part.count; k++)
        even += scaled_value(traits, part, k) * weights[part.columns[k]];
    return even + odd;
}

INLINE void add_run_scores(const trait *traits, entry_run part, size_t outputs, const real *weights,
                           real *scores)
{
    for (size_t first = 0; first < outputs; first += LANES) {
        size_t lanes = MIN(outputs - first, LANES);
        vector sum = load_first(scores + first, lanes);
        for (size_t k = 0; k < part.count; k++)
            sum += scaled_value(traits, part, k) *
                   load_first(weights + (size_t)part.columns[k] * outputs + first, lanes);
        store_first(scores + first, sum, lanes);
    }
}

static void score(const sparse_work *work, const batch *rows, const void *x)
{
    const real *weights = x, *biases = weights + work->width * work->outputs;
    const row_block *block = rows->block;
    real stage[STAGE];
    for (size_t i = 0; i < work->upcoming.count; i++) {
        __builtin_prefetch(row_start(&work->upcoming, i));
        __builtin_prefetch(row_labels(block, (size_t)work->upcoming.rows[i]));
    }
    for (size_t i = work->fetched; i < MIN(rows->count, ROWS_AHEAD); i++)
        fetch_entries(block, row_extent(rows, i));
    for (size_t i = 0; i < rows->count; i++) {
        if (i + ROWS_AHEAD >= work->fetched && i + ROWS_AHEAD < rows->count)
            fetch_entries(block, row_extent(rows, i + ROWS_AHEAD));
        if (i + 1 >= work->fetched && i + 1 < rows->count)
            fetch_features(work, block, row_extent(rows, i + 1), weights);
        real *scores = (real *)work->scores + i * work->outputs;
        for (size_t k = 0; k < work->outputs; k++)
            scores[k] = biases[k];
        entry_range row = row_extent(rows, i), next = upcoming_extent(work, i, row);
        while (row.first < row.end) {
            entry_run part = take_run(work, block, &row, &next, stage);
            if (work->outputs == 1)
                scores[0] +=
                    work->traits ? dot_run(work->traits, part, weights) : dot_run(NULL, part, weights);
            else
                add_run_scores(work->traits, part, work->outputs, weights, scores);
        }
        fetch_entries(block, next);
    }
}

/* Where a batch's gradient goes: to[j] += gain (value delta + share charge x[j]). */
typedef struct destination {
    real *to;
    const real *x;
    real gain, share;
} destination;

/* Returns whether all that it wrote is finite. */
INLINE bool add_run_single(destination d, const trait *traits, entry_run part, real delta)
{
    real check = 0, shrink = d.gain * d.share;
    delta *= d.gain;
#pragma GCC unroll 2
    for (size_t k = 0; k < part.count; k++) {
        size_t j = (size_t)part.columns[k];
        real moved = d.to[j] + delta * scaled_value(traits, part, k);
        __builtin_prefetch(d.x + part.next_columns[k]);
        if (traits) {
            __builtin_prefetch(traits + part.next_columns[k]);
            moved += shrink * traits[j].charge * d.x[j];
        }
        d.to[j] = moved;
        check += moved;
    }
    return isfinite(check);
}

INLINE bool add_run_many(destination d, const trait *traits, entry_run part, size_t outputs,
                         const real *deltas)
{
    lane_bits bad = {0};
    for (size_t first = 0; first < outputs; first += LANES) {
        size_t lanes = MIN(outputs - first, LANES);
        vector delta = d.gain * load_first(deltas + first, lanes);
        for (size_t k = 0; k < part.count; k++) {
            size_t j = (size_t)part.columns[k], place = j * outputs + first;
            vector moved = load_first(d.to + place, lanes) + scaled_value(traits, part, k) * delta;
            if (traits)
                moved += d.gain * d.share * traits[j].charge * load_first(d.x + place, lanes);
            store_first(d.to + place, moved, lanes);
            bad |= not_finite(moved);
        }
    }
    return !any_lane(bad);
}

static bool add_run(const sparse_work *work, destination d, entry_run part, const real *deltas)
{
    if (work->outputs > 1)
        return add_run_many(d, work->traits, part, work->outputs, deltas);
    if (work->traits && d.to == d.x) /* in this usual case a weight is loaded once */
        return add_run_single((destination){d.to, d.to, d.gain, d.share}, work->traits, part, *deltas);
    return work->traits ? add_run_single(d, work->traits, part, *deltas)
                        : add_run_single(d, NULL, part, *deltas);
}

/* Hands over the sums of the touched features, and zeroes them. */
static void hand_over_sums(const sparse_work *work, size_t touched, update *step)
{
    real *sums = work->sums, stage[STAGE];
    for (size_t done = 0; done < touched; done += STAGE) {
        const int32_t *columns = work->touched + done;
        size_t count = MIN(touched - done, STAGE), outputs = work->outputs;
        for (size_t k = 0; k < count; k++) {
            size_t j = (size_t)columns[k];
            work->met[j] = false;
            if (outputs == 1) {
                stage[k] = sums[j];
                sums[j] = 0;
            } else {
                update_range(step, j * outputs, outputs, sums + j * outputs, false);
                memset(sums + j * outputs, 0, outputs * sizeof *sums);
            }
        }
        if (outputs == 1)
            update_listed(step, 0, count, columns, stage, 1);
    }
}

/* Plain SGD moves the weights row by row. Any other rule needs each weight's gradient over the whole batch.
 */
static void apply_gradient(const sparse_work *work, const batch *rows, update *step)
{
    bool direct = update_is_additive(step);
    size_t outputs = work->outputs, weights = work->width * outputs, touched = 0;
    destination d = {.to = direct ? step->x : work->sums,
                     .x = step->x,
                     .gain = direct ? (real)-step->learning_rate : 1,
                     .share = 1 / (real)rows->count};
    real stage[STAGE], *bias_sums = (real *)work->sums + weights;
    for (size_t i = 0; i < rows->count; i++) {
        const real *deltas = (const real *)work->scores + i * outputs;
        for (size_t k = 0; k < outputs; k++)
            bias_sums[k] += deltas[k];
        entry_range row = row_extent(rows, i), next = upcoming_extent(work, i, row);
        while (row.first < row.end) {
            entry_run part = take_run(work, rows->block, &row, &next, stage);
            step->wrote_bad |= !add_run(work, d, part, deltas);
            if (direct)
                step->lazy.updated += part.count * outputs;
            for (size_t k = 0; !direct && k < part.count; k++) {
                work->touched[touched] = part.columns[k];
                touched += !work->met[part.columns[k]];
                work->met[part.columns[k]] = true;
            }
        }
        fetch_features(work, rows->block, next, step->x);
    }
    hand_over_sums(work, touched, step);
    update_range(step, weights, outputs, bias_sums, false);
    memset(bias_sums, 0, outputs * sizeof *bias_sums);
}

const sparse_kernels VARIANT(sparse_loops) = {.score = score, .apply_gradient = apply_gradient};
