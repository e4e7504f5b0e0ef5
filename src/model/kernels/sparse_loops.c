/* The loops of the sparse models. */
#include "model/sparse_kernels.h"

#include "base/memory.h"
#include "kernel/rule.h"
#include "kernel/simd.h"

enum { STAGE = 256, ROWS_AHEAD = 4, LINE_BYTES = 64, MOST_FETCHED = 256, CACHED_WEIGHTS = 1 << 16 };

typedef struct trait {
    real factor, charge;
} trait;

/* Up to STAGE entries of one row, in the parameters' type. */
typedef struct run {
    size_t count;
    const int32_t *columns;
    const real *values;
} run;

INLINE const int64_t *row_bounds(const batch *rows, size_t i)
{
    return rows->block->starts + (rows->rows ? (size_t)rows->rows[i] : i);
}

/* Dealt rows lie all over memory, and fetching one takes longer than using it. */
INLINE void fetch_row(const batch *rows, size_t i)
{
    const row_block *block = rows->block;
    const int64_t *bounds = row_bounds(rows, i);
    size_t count = MIN((size_t)(bounds[1] - bounds[0]), MOST_FETCHED);
    size_t size = block->type == ELEMENT_F32 ? sizeof(float) : sizeof(double);
    const char *columns = (const char *)(block->columns + bounds[0]);
    const char *values = (const char *)block->values + (size_t)bounds[0] * size;
    for (size_t byte = 0; byte < count * sizeof(int32_t) + LINE_BYTES; byte += LINE_BYTES)
        __builtin_prefetch(columns + byte);
    for (size_t byte = 0; byte < count * size + LINE_BYTES; byte += LINE_BYTES)
        __builtin_prefetch(values + byte);
}

/* A load that misses the cache holds up those behind it; these let a whole row's misses overlap. */
INLINE void fetch_features(const sparse_work *work, const batch *rows, size_t i, const real *weights)
{
    const int64_t *bounds = row_bounds(rows, i);
    const int32_t *columns = rows->block->columns + bounds[0];
    const trait *traits = work->traits;
    for (size_t k = 0; k < MIN((size_t)(bounds[1] - bounds[0]), MOST_FETCHED); k++) {
        __builtin_prefetch(traits + columns[k]);
        __builtin_prefetch(weights + (size_t)columns[k] * work->outputs);
    }
}

INLINE run next_run(const row_block *block, int64_t first, int64_t end, real *stage)
{
    run part = {MIN((size_t)(end - first), STAGE), block->columns + first, stage};
    if (block->type == REAL_TYPE)
        part.values = (const real *)block->values + first;
    else
        for (size_t k = 0; k < part.count; k++)
            stage[k] = (real)((const BY_PRECISION(double, float) *)block->values + first)[k];
    return part;
}

INLINE real scaled_value(const trait *traits, run part, size_t k)
{
    return traits ? part.values[k] * traits[part.columns[k]].factor : part.values[k];
}

/* The empty statement keeps the compiler from packing scattered loads into vectors, which is slower. */
INLINE real dot_run(const trait *traits, run part, const real *weights)
{
    real even = 0, odd = 0;
    size_t k = 0;
    for (; k + 1 < part.count; k += 2) {
        even += scaled_value(traits, part, k) * weights[part.columns[k]];
        odd += scaled_value(traits, part, k + 1) * weights[part.columns[k + 1]];
        __asm__("");
    }
    if (k < part.count)
        even += scaled_value(traits, part, k) * weights[part.columns[k]];
    return even + odd;
}

INLINE void add_run_scores(const trait *traits, run part, size_t outputs, const real *weights, real *scores)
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
    real stage[STAGE];
    bool beyond_cache = work->traits && work->width * work->outputs > CACHED_WEIGHTS;
    for (size_t i = 0; i < MIN(rows->count, ROWS_AHEAD); i++)
        fetch_row(rows, i);
    for (size_t i = 0; i < rows->count; i++) {
        if (i + ROWS_AHEAD < rows->count)
            fetch_row(rows, i + ROWS_AHEAD);
        if (beyond_cache && i + 1 < rows->count)
            fetch_features(work, rows, i + 1, weights);
        const int64_t *bounds = row_bounds(rows, i);
        real *scores = (real *)work->scores + i * work->outputs;
        for (size_t k = 0; k < work->outputs; k++)
            scores[k] = biases[k];
        for (int64_t first = bounds[0]; first < bounds[1]; first += STAGE) {
            run part = next_run(rows->block, first, bounds[1], stage);
            if (work->outputs == 1)
                scores[0] +=
                    work->traits ? dot_run(work->traits, part, weights) : dot_run(NULL, part, weights);
            else
                add_run_scores(work->traits, part, work->outputs, weights, scores);
        }
    }
}

/* Where a batch's gradient goes: to[j] += gain (value delta + share charge x[j]). */
typedef struct destination {
    real *to;
    const real *x;
    real gain, share;
} destination;

/* Returns whether all that it wrote is finite. */
INLINE bool add_run_single(destination d, const trait *traits, run part, real delta)
{
    real check = 0, shrink = d.gain * d.share;
    delta *= d.gain;
    for (size_t k = 0; k < part.count; k++) {
        size_t j = (size_t)part.columns[k];
        real moved = d.to[j] + delta * scaled_value(traits, part, k);
        if (traits)
            moved += shrink * traits[j].charge * d.x[j];
        d.to[j] = moved;
        check += moved;
    }
    return isfinite(check);
}

INLINE bool add_run_many(destination d, const trait *traits, run part, size_t outputs, const real *deltas)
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

static bool add_run(const sparse_work *work, destination d, run part, const real *deltas)
{
    if (work->outputs > 1)
        return add_run_many(d, work->traits, part, work->outputs, deltas);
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
static void hand_over(const sparse_work *work, const batch *rows, update *step)
{
    bool direct = update_is_additive(step);
    size_t outputs = work->outputs, weights = work->width * outputs, touched = 0;
    destination d = {.to = direct ? step->x : work->sums,
                     .x = step->x,
                     .gain = direct ? (real)-step->rate : 1,
                     .share = 1 / (real)rows->count};
    real stage[STAGE], *bias_sums = (real *)work->sums + weights;
    for (size_t i = 0; i < rows->count; i++) {
        const int64_t *bounds = row_bounds(rows, i);
        const real *deltas = (const real *)work->scores + i * outputs;
        for (size_t k = 0; k < outputs; k++)
            bias_sums[k] += deltas[k];
        for (int64_t first = bounds[0]; first < bounds[1]; first += STAGE) {
            run part = next_run(rows->block, first, bounds[1], stage);
            step->wrote_bad |= !add_run(work, d, part, deltas);
            if (direct)
                step->owed.updated += part.count * outputs;
            for (size_t k = 0; !direct && k < part.count; k++) {
                work->touched[touched] = part.columns[k];
                touched += !work->met[part.columns[k]];
                work->met[part.columns[k]] = true;
            }
        }
    }
    hand_over_sums(work, touched, step);
    update_range(step, weights, outputs, bias_sums, false);
    memset(bias_sums, 0, outputs * sizeof *bias_sums);
}

const sparse_kernels VARIANT(sparse_loops) = {.score = score, .hand_over = hand_over};
