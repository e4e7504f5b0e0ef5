/* The loops of a factorisation machine. */
#include "model/factor_kernels.h"

#include "base/memory.h"
#include "kernel/panels.h"
#include "kernel/rule.h"
#include "kernel/simd.h"

/* A model of up to so many values stays in the cache unasked. */
enum { CACHED_VALUES = 1 << 17 };

/* Where these are constants, the loops unroll and take half the time. */
typedef struct loop_sizes {
    size_t rank;
    bool pairs; /* every row is two categories, such as a user and an item */
} loop_sizes;

#define WITH_LOOP_SIZES(work, function, ...)                                                                 \
    (!(work)->pairs       ? ((work)->rank == 16 ? function((loop_sizes){16, false}, __VA_ARGS__)             \
                                                : function((loop_sizes){(work)->rank, false}, __VA_ARGS__))  \
     : (work)->rank == 0  ? function((loop_sizes){0, true}, __VA_ARGS__)                                     \
     : (work)->rank == 16 ? function((loop_sizes){16, true}, __VA_ARGS__)                                    \
     : (work)->rank == 32 ? function((loop_sizes){32, true}, __VA_ARGS__)                                    \
                          : function((loop_sizes){(work)->rank, true}, __VA_ARGS__))

INLINE double stored_value(element_type type, const void *values, size_t place)
{
    return type == ELEMENT_F32   ? (double)((const float *)values)[place]
           : type == ELEMENT_F64 ? ((const double *)values)[place]
                                 : (double)((const uint8_t *)values)[place];
}

INLINE void gather_dense(element_type type, const factor_work *work, const batch *rows)
{
    size_t width = rows->block->width, count = rows->count;
    const void *values = rows->block->values;
    for (size_t j = 0; j < width; j++) {
        const factor_input column = work->columns[j];
        uint32_t *features = work->entry_features + j;
        real *entries = (real *)work->entry_values + j;
        for (size_t i = 0; i < count; i++) {
            double value = stored_value(type, values, batch_row(rows, i) * width + j);
            features[i * width] =
                (uint32_t)(column.first + (column.codes ? factors_code(value, column.codes) : 0));
            entries[i * width] = column.codes ? 1 : (real)((value - column.shift) * column.factor);
        }
    }
    for (size_t i = 0; i <= count; i++)
        work->starts[i] = i * width;
}

static void gather_sparse(const factor_work *work, const batch *rows)
{
    const row_block *block = rows->block;
    real *entries = work->entry_values;
    size_t used = 0;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = batch_row(rows, i);
        work->starts[i] = used;
        for (size_t k = (size_t)block->starts[row]; k < (size_t)block->starts[row + 1]; k++, used++) {
            uint32_t j = work->entry_features[used] = (uint32_t)block->columns[k];
            entries[used] = (real)(stored_value(block->type, block->values, k) *
                                   (work->sparse_factors ? work->sparse_factors[j] : 1));
        }
    }
    work->starts[rows->count] = used;
}

static void fetch_parameters(const factor_work *work, const real *x)
{
    const real *biases = x + work->features * work->rank;
    for (size_t e = 0; e < work->starts[work->count]; e++) {
        size_t j = work->entry_features[e];
        for (size_t k = 0; k < work->rank; k += LINE_BYTES / sizeof(real))
            __builtin_prefetch(x + j * work->rank + k);
        __builtin_prefetch(biases + j);
        if (work->paces)
            __builtin_prefetch(work->paces + j);
    }
}

static void gather(factor_work *work, const batch *rows, const void *x)
{
    work->count = rows->count;
    if (!work->columns)
        gather_sparse(work, rows);
    else if (rows->block->type == ELEMENT_F32)
        gather_dense(ELEMENT_F32, work, rows);
    else if (rows->block->type == ELEMENT_F64)
        gather_dense(ELEMENT_F64, work, rows);
    else
        gather_dense(ELEMENT_U8, work, rows);
    if (work->features * (work->rank + 1) > CACHED_VALUES)
        fetch_parameters(work, x);
}

/* Masked moves are slow on some processors, so only the end of a vector takes them. */
INLINE vector load_part(const real *from, size_t k, size_t rank)
{
    return k + LANES <= rank ? load(from + k) : load_first(from + k, rank - k);
}

INLINE void store_part(real *to, size_t k, size_t rank, vector value)
{
    if (k + LANES <= rank)
        store(to + k, value);
    else
        store_first(to + k, value, rank - k);
}

/* Each entry pairs with the sum of those before it. */
INLINE void score_rows(loop_sizes sizes, bool keeps, const factor_work work, const real *x)
{
    size_t rank = sizes.rank;
    const real *biases = x + work.features * rank, *values = work.entry_values;
    real *scores = work.scores, *sums = work.sums, *seen = work.seen_vectors, *seen_biases = work.seen_biases;
    for (size_t i = 0; i < work.count; i++) {
        size_t first = sizes.pairs ? 2 * i : work.starts[i],
               end = sizes.pairs ? first + 2 : work.starts[i + 1];
        real linear = biases[work.features];
        vector products = {0};
        for (size_t e = first; e < end; e++) {
            real bias = biases[work.entry_features[e]];
            linear += sizes.pairs ? bias : values[e] * bias;
            if (keeps)
                seen_biases[e] = bias;
        }
#pragma GCC unroll 4
        for (size_t k = 0; k < rank; k += LANES) {
            vector sum = {0};
            for (size_t e = first; e < end; e++) {
                vector v = load_part(x + work.entry_features[e] * rank, k, rank),
                       term = sizes.pairs ? v : values[e] * v;
                if (!sizes.pairs || e > first)
                    products += sum * term;
                sum = sizes.pairs && e == first ? term : sum + term;
                if (keeps)
                    store_part(seen + e * rank, k, rank, v);
            }
            if (keeps && !sizes.pairs)
                store_part(sums + i * rank, k, rank, sum);
        }
        scores[i] = rank > 0 ? linear + sum_lanes(products) : linear;
    }
}

static void score(const factor_work *work, const void *x)
{
    WITH_LOOP_SIZES(work, score_rows, false, *work, x);
}

static void score_for_step(const factor_work *work, const void *x)
{
    WITH_LOOP_SIZES(work, score_rows, true, *work, x);
}

/* The sum of the squares of how a row's parameters change its score, each by its pace. */
INLINE real row_stiffness(loop_sizes sizes, const factor_work *work, size_t i, size_t first, size_t count)
{
    size_t rank = sizes.rank;
    const real *seen = work->seen_vectors, *values = work->entry_values,
               *sum = (const real *)work->sums + i * rank;
    vector squares = {0};
    real of_biases = 0;
    for (size_t n = 0, e = first; n < count; n++, e++) {
        const factor_pace *of = &work->paces[work->entry_features[e]];
        real square = sizes.pairs ? 1 : values[e] * values[e], pace = of->vector_pace * square;
        of_biases += of->bias_pace * square;
#pragma GCC unroll 4
        for (size_t k = 0; k < rank; k += LANES) {
            vector others = sizes.pairs
                                ? load_part(seen + (first + 1 - n) * rank, k, rank)
                                : load_part(sum, k, rank) - values[e] * load_part(seen + e * rank, k, rank);
            squares += pace * others * others;
        }
    }
    return rank > 0 ? of_biases + sum_lanes(squares) : of_biases;
}

/* A step that overshoots its row's target lengthens the vectors, so that the next overshoots more. One that
 * would, for long vectors or for an outlier among the numbers, is shortened to end at the target. */
INLINE void damp_rows(loop_sizes sizes, const factor_work work, real step_length)
{
    real *deltas = work.scores;
    for (size_t i = 0; i < work.count; i++) {
        size_t first = sizes.pairs ? 2 * i : work.starts[i],
               count = sizes.pairs ? 2 : work.starts[i + 1] - first;
        real reach = step_length * row_stiffness(sizes, &work, i, first, count);
        if (__builtin_expect(reach > 1, 0))
            deltas[i] /= reach;
    }
}

/* With delta the derivative of a row's loss, and s its sum, an entry's gradients are
 *
 *     of its bias:    pace (delta x + charge b)
 *     of its vector:  pace (delta x (s - x v) + charge v)
 *
 * In a pair, s - x v is the other's vector. The gradients are added to x, times `gain`; or without an x, they
 * replace what the entry has seen. Returns whether all that it wrote is finite. */
INLINE bool differentiate(loop_sizes sizes, const factor_work work, real *x, real gain)
{
    size_t rank = sizes.rank;
    const real *values = work.entry_values, *deltas = work.scores, share = gain / (real)work.count;
    real *seen = work.seen_vectors, *seen_biases = work.seen_biases, bias_check = 0;
    vector check = {0};
    for (size_t i = 0; i < work.count; i++) {
        size_t first = sizes.pairs ? 2 * i : work.starts[i],
               count = sizes.pairs ? 2 : work.starts[i + 1] - first;
        real delta = gain * deltas[i], bias_sum = 0;
        vector sum = {0};
        for (size_t n = 0, e = first; n < count; n++, e++) {
            size_t j = work.entry_features[e];
            const factor_pace of = work.paces[j];
            real slope = sizes.pairs ? delta : delta * values[e], shrink = share * of.vector_charge;
            real by_others = of.vector_pace * slope,
                 by_own = of.vector_pace * (sizes.pairs ? shrink : shrink - slope * values[e]);
            const real *others =
                sizes.pairs ? seen + (first + 1 - n) * rank : (const real *)work.sums + i * rank;
            real *to = x ? x + j * rank : seen + e * rank;
            real *bias = x ? x + work.features * rank + j : seen_biases + e;
            real bias_change = of.bias_pace * (slope + share * of.bias_charge * seen_biases[e]);
            bias_sum += *bias = x ? *bias + bias_change : bias_change;
#pragma GCC unroll 4
            for (size_t k = 0; k < rank; k += LANES) {
                vector moved = by_own * load_part(seen + e * rank, k, rank);
                moved = (x ? moved + load_part(to, k, rank) : moved) + by_others * load_part(others, k, rank);
                store_part(to, k, rank, moved);
                sum += moved;
            }
        }
        check += sum;
        bias_check += bias_sum;
    }
    return isfinite(bias_check + sum_lanes(check));
}

/* A pair's sums are not kept, since its steps have no use for them. */
static void sum_pairs(const factor_work *work)
{
    const real *seen = work->seen_vectors;
    for (size_t i = 0, rank = work->rank; i < work->count; i++)
        for (size_t k = 0; k < rank; k++)
            ((real *)work->sums)[i * rank + k] = seen[2 * i * rank + k] + seen[(2 * i + 1) * rank + k];
}

/* Adds up each feature's gradients in its first entry, and hands those over. */
static void hand_over_merged(const factor_work *work, update *step)
{
    size_t rank = work->rank, entries = work->starts[work->count];
    real *vectors = work->seen_vectors, *biases = work->seen_biases;
    for (size_t e = 0; e < entries; e++) {
        uint32_t *first = work->first_entries + work->entry_features[e];
        if (!*first) {
            *first = (uint32_t)e + 1;
            continue;
        }
        biases[*first - 1] += biases[e];
        for (size_t k = 0; k < rank; k++)
            vectors[(*first - 1) * rank + k] += vectors[e * rank + k];
    }
    for (size_t e = 0; e < entries; e++) {
        size_t j = work->entry_features[e];
        if (!work->first_entries[j])
            continue;
        work->first_entries[j] = 0;
        update_range(step, j * rank, rank, vectors + e * rank, false);
        update_range(step, work->features * rank + j, 1, biases + e, false);
    }
}

/* Plain SGD moves the parameters entry by entry. Any other rule needs each one's gradient over the batch. */
static void apply_gradient(const factor_work *work, update *step)
{
    real gain = (real)-step->learning_rate, intercept = 0;
    if (!update_is_additive(step)) {
        if (work->pairs)
            sum_pairs(work);
        differentiate((loop_sizes){work->rank, false}, *work, NULL, 1);
        hand_over_merged(work, step);
    } else if (step->x) {
        if (work->curvature > 0)
            WITH_LOOP_SIZES(work, damp_rows, *work,
                            (real)(step->learning_rate * work->curvature / (double)work->count));
        step->wrote_bad |= !WITH_LOOP_SIZES(work, differentiate, *work, step->x, gain);
    }
    for (size_t i = 0; i < work->count; i++)
        intercept += ((const real *)work->scores)[i];
    intercept *= work->paces[work->features].bias_pace;
    update_range(step, work->features * (work->rank + 1), 1, &intercept, false);
}

const factor_kernels VARIANT(factor_loops) = {gather, score, score_for_step, apply_gradient};
