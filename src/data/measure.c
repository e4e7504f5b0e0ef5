/* The sums behind the statistics, with a loop each for bytes, dense numbers and sparse rows. */
#include "data/measure.h"
#include "base/memory.h"
#include "data/fingerprint.h"
#include <float.h>
#include <math.h>

enum { WIDE_FEATURES = 1 << 22 };

/* Sparse rows are summed around an origin up to this width. Past it the origin would cost a cache miss for
 * each entry, and nothing centres a feature, so no model could use the digits that it saves. */
enum { WIDEST_SPARSE_ORIGIN = 4096 };

/* A deviation of up to this share of the mean is rounding. In float64 it allows for a sum of hundreds of
 * terms. Float32 has no digits to spare: an hour of Unix times deviates by only 5 of its epsilons. */
static const double FLOAT64_NOISE = 16 * DBL_EPSILON, FLOAT32_NOISE = 2 * FLT_EPSILON;

/* Sums of this many bytes fit in 16 bits. */
enum { BYTE_ROWS = 256, BYTE_COLUMNS = 2048 };

/* What sparse rows add to, side by side so that an entry touches one cache line. */
typedef struct feature_sums {
    double sum, squares, largest, nonzeros;
} feature_sums;

struct measurement {
    /* Until the end, its means and variances are sums and sums of squares around the origin. */
    statistics facts;
    double *origin, *row;           /* width, where they are needed */
    feature_sums *sparse;           /* width, if sparse */
    target_moments *target_origins; /* their mean and log_mean */
    double noise;                   /* of the features' type */
};

/* Most features of very wide data never occur, and their pages take no memory if nothing writes to them. */
static void *new_sums(size_t count, size_t size, error *err)
{
    void *sums = count > WIDE_FEATURES ? calloc(count, size) : NULL;
    return sums ? sums : allocate(count, size, err);
}

static double *new_vector(size_t count, error *err) { return new_sums(count, sizeof(double), err); }

static double sparse_value(const row_block *block, size_t entry)
{
    return block->type == ELEMENT_F32 ? ((const float *)block->values)[entry]
                                      : ((const double *)block->values)[entry];
}

static void start_targets(measurement *sums, const schema *data_schema, const double *origin, error *err)
{
    size_t count = data_schema->labels == LABELS_TARGETS ? label_count(data_schema->layout) : 0;
    sums->facts.targets = allocate(count, sizeof(target_moments), err);
    sums->target_origins = allocate(count, sizeof(target_moments), err);
    sums->facts.target_count = failed(err) ? 0 : count;
    for (size_t k = 0; k < sums->facts.target_count; k++) {
        double first = origin && !isnan(origin[k]) ? origin[k] : 0;
        sums->target_origins[k] = (target_moments){.mean = first, .log_mean = first > 0 ? log(first) : 0};
        sums->facts.targets[k].least = INFINITY;
    }
}

measurement *measure_start(const schema *data_schema, const batch *origin, bool by_feature, error *err)
{
    measurement *sums = allocate(1, sizeof *sums, err);
    if (!sums)
        return NULL;
    const row_block *block = origin->block;
    size_t width = by_feature || !block->starts ? data_schema->width : 0, row = (size_t)origin->rows[0];
    sums->facts = (statistics){.width = width,
                               .classes = data_schema->classes.count,
                               .mean = new_vector(width, err),
                               .variance = new_vector(width, err),
                               .largest = new_vector(width, err),
                               .nonzeros = new_vector(width, err),
                               .class_rows = new_vector(data_schema->classes.count, err)};
    start_targets(sums, data_schema, block->labels ? row_labels(block, row) : NULL, err);
    sums->noise = block->type == ELEMENT_F32 ? FLOAT32_NOISE : FLOAT64_NOISE;
    if (block->starts) {
        sums->sparse = new_sums(width, sizeof *sums->sparse, err);
        if (width > 0 && width <= WIDEST_SPARSE_ORIGIN && (sums->origin = new_vector(width, err)))
            for (size_t k = row_block_start(block, row); k < row_block_start(block, row + 1); k++)
                sums->origin[block->columns[k]] = sparse_value(block, k);
    } else if (block->type != ELEMENT_U8) {
        sums->origin = new_vector(width, err);
        sums->row = new_vector(width, err);
        if (!failed(err))
            elements_convert(width, block->type,
                             (const char *)block->values + row * width * element_size(block->type),
                             ELEMENT_F64, sums->origin);
    }
    return sums;
}

static void add_norm(statistics *facts, double square_norm)
{
    facts->mean_square_norm += square_norm;
    facts->largest_square_norm = MAX(facts->largest_square_norm, square_norm);
}

/* Up to BYTE_ROWS rows and BYTE_COLUMNS columns, in narrow integers so that a vector holds many. */
static void add_byte_tile(statistics *facts, const batch *rows, size_t first, size_t count,
                          double *square_norms)
{
    uint16_t sum[BYTE_COLUMNS] = {0}, nonzeros[BYTE_COLUMNS] = {0};
    uint32_t squares[BYTE_COLUMNS] = {0};
    uint8_t largest[BYTE_COLUMNS] = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const uint8_t *x =
            (const uint8_t *)rows->block->values + (size_t)rows->rows[i] * facts->width + first;
        uint32_t square_norm = 0;
        for (size_t j = 0; j < count; j++) {
            uint16_t square = (uint16_t)(x[j] * x[j]);
            sum[j] = (uint16_t)(sum[j] + x[j]);
            nonzeros[j] = (uint16_t)(nonzeros[j] + (x[j] != 0));
            squares[j] += square;
            largest[j] = MAX(largest[j], x[j]);
            square_norm += square;
        }
        square_norms[i] += square_norm;
    }
    for (size_t j = 0; j < count; j++) {
        facts->mean[first + j] += sum[j];
        facts->variance[first + j] += squares[j];
        facts->nonzeros[first + j] += nonzeros[j];
        facts->largest[first + j] = MAX(facts->largest[first + j], largest[j]);
    }
}

static void add_bytes(statistics *facts, const batch *rows)
{
    for (size_t i = 0; i < rows->count; i += BYTE_ROWS) {
        batch some = {rows->block, rows->rows + i, MIN(BYTE_ROWS, rows->count - i)};
        double square_norms[BYTE_ROWS] = {0};
        for (size_t j = 0; j < facts->width; j += BYTE_COLUMNS)
            add_byte_tile(facts, &some, j, MIN(BYTE_COLUMNS, facts->width - j), square_norms);
        for (size_t k = 0; k < some.count; k++)
            add_norm(facts, square_norms[k]);
    }
}

static void add_columns(size_t width, const double *restrict x, const double *restrict origin,
                        double *restrict sum, double *restrict squares, double *restrict largest,
                        double *restrict nonzeros)
{
    for (size_t j = 0; j < width; j++) {
        double offset = x[j] - origin[j], magnitude = fabs(x[j]);
        sum[j] += offset;
        squares[j] += offset * offset;
        largest[j] = MAX(largest[j], magnitude);
        nonzeros[j] += x[j] != 0 ? 1.0 : 0.0;
    }
}

static void add_dense_row(measurement *sums, element_type type, const void *values)
{
    statistics *facts = &sums->facts;
    const double *x = type == ELEMENT_F64 ? values : sums->row;
    if (type != ELEMENT_F64)
        elements_convert(facts->width, type, values, ELEMENT_F64, sums->row);
    add_columns(facts->width, x, sums->origin, facts->mean, facts->variance, facts->largest, facts->nonzeros);
    double lanes[4] = {0};
    size_t j = 0;
    for (; j + 4 <= facts->width; j += 4)
        for (size_t k = 0; k < 4; k++)
            lanes[k] += x[j + k] * x[j + k];
    for (; j < facts->width; j++)
        lanes[0] += x[j] * x[j];
    add_norm(facts, (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]));
}

/* Most features of wide data miss the cache, so the loop is kept short enough for many misses to overlap. */
static inline __attribute__((always_inline)) double add_entries(element_type type, const row_block *block,
                                                                size_t start, size_t end,
                                                                const double *origin,
                                                                feature_sums *restrict features)
{
    enum { AHEAD = 64 };
    const int32_t *columns = block->columns;
    const void *values = block->values;
    size_t ahead = MIN(AHEAD, (size_t)block->starts[block->count] - end);
    double square_norm = 0;
    for (size_t k = start; k < end; k++) {
        double x = type == ELEMENT_F32 ? ((const float *)values)[k] : ((const double *)values)[k];
        square_norm += x * x;
        if (!features)
            continue;
        __builtin_prefetch(&features[columns[k + ahead]], 1);
        feature_sums *feature = &features[columns[k]];
        if (x == 0)
            continue;
        double offset = origin ? x - origin[columns[k]] : x;
        feature->sum += offset;
        feature->squares += offset * offset;
        feature->largest = MAX(feature->largest, fabs(x));
        feature->nonzeros++;
    }
    return square_norm;
}

static void add_sparse_row(measurement *sums, const row_block *block, size_t start, size_t end)
{
    feature_sums *features = sums->facts.width ? sums->sparse : NULL;
    add_norm(&sums->facts, features && !sums->origin && block->type == ELEMENT_F32
                               ? add_entries(ELEMENT_F32, block, start, end, NULL, features)
                               : add_entries(block->type, block, start, end, sums->origin, features));
}

static void add_target(target_moments *sums, const target_moments *origin, double target, double weight)
{
    double offset = target - origin->mean;
    sums->mean += weight * offset;
    sums->variance += weight * offset * offset;
    sums->least = MIN(sums->least, target);
    if (sums->least < 0 || target == 0)
        return;
    double logarithm = log(target), log_offset = logarithm - origin->log_mean;
    sums->log_mean += weight * log_offset;
    sums->log_variance += weight * log_offset * log_offset;
    sums->mean_y_log_y += weight * target * logarithm;
}

static void add_labels(measurement *sums, const double *labels, double weight)
{
    statistics *facts = &sums->facts;
    facts->weight_mean += weight;
    facts->weight_square_mean += weight * weight;
    if (isnan(*labels) || weight == 0)
        return;
    if (facts->classes)
        facts->class_rows[(size_t)*labels] += weight;
    for (size_t k = 0; k < facts->target_count; k++)
        add_target(&facts->targets[k], &sums->target_origins[k], labels[k], weight);
}

easgd_status measure_rows(void *self, const batch *rows, int64_t first, error *err)
{
    measurement *sums = self;
    statistics *facts = &sums->facts;
    const row_block *block = rows->block;
    size_t size = element_size(block->type);
    if (block->type == ELEMENT_U8)
        add_bytes(facts, rows);
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = (size_t)rows->rows[i], start = row_block_start(block, row);
        size_t entries = row_block_start(block, row + 1) - start;
        const char *values = (const char *)block->values + start * size;
        uint64_t hash = fingerprint_bytes((uint64_t)first + i, values, entries * size);
        if (block->starts) {
            add_sparse_row(sums, block, start, start + entries);
            hash = fingerprint_bytes(hash, block->columns + start, entries * sizeof *block->columns);
        } else if (block->type != ELEMENT_U8) {
            add_dense_row(sums, block->type, values);
        }
        if (block->labels) {
            add_labels(sums, row_labels(block, row), row_weight(block, row));
            hash =
                fingerprint_bytes(hash, row_labels(block, row), label_width(block->layout) * sizeof(double));
        }
        facts->fingerprint += hash;
        facts->entries += (int64_t)entries;
        facts->longest_row = MAX(facts->longest_row, (int64_t)entries);
    }
    facts->rows += (int64_t)rows->count;
    return err->status;
}

/* Some values of the statistics. */
typedef struct figure_run {
    double *values;
    size_t count, stride;
} figure_run;

/* Collective, and agrees on err. One reduction serves all the runs, since each costs a round trip. */
static void reduce_runs(const comm *world, reduction how, const figure_run *runs, size_t count, error *err)
{
    size_t total = 0;
    for (const figure_run *run = runs; run < runs + count; run++)
        total += run->count;
    double *all = allocate_unzeroed(total, sizeof *all, err), *next = all;
    if (comm_agree(world, err) == EASGD_OK) {
        for (const figure_run *run = runs; run < runs + count; run++)
            for (size_t i = 0; i < run->count; i++)
                *next++ = run->values[i * run->stride];
        comm_reduce(world, how, ELEMENT_F64, next = all, total);
        for (const figure_run *run = runs; run < runs + count; run++)
            for (size_t i = 0; i < run->count; i++)
                run->values[i * run->stride] = *next++;
    }
    free(all);
}

static void join_ranks(const comm *world, statistics *facts, error *err)
{
    /* The fingerprint goes in halves, so that no signed sum overflows. */
    int64_t counts[] = {facts->rows, facts->entries, (int64_t)(facts->fingerprint >> 32),
                        (uint32_t)facts->fingerprint};
    comm_reduce(world, REDUCE_SUM, ELEMENT_I64, counts, COUNT_OF(counts));
    facts->rows = counts[0];
    facts->entries = counts[1];
    facts->fingerprint = ((uint64_t)counts[2] << 32) + (uint64_t)counts[3];
    comm_reduce(world, REDUCE_MAX, ELEMENT_I64, &facts->longest_row, 1);
    comm_reduce(world, REDUCE_MAX, ELEMENT_F64, &facts->largest_square_norm, 1);
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, facts->mean, facts->width);
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, facts->variance, facts->width);
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, facts->nonzeros, facts->width);
    comm_reduce(world, REDUCE_MAX, ELEMENT_F64, facts->largest, facts->width);

    target_moments *targets = facts->targets;
    size_t count = facts->target_count, stride = sizeof *targets / sizeof(double);
    const figure_run sums[] = {
        {&facts->mean_square_norm, 1, 1},       {&facts->weight_mean, 1, 1},
        {&facts->weight_square_mean, 1, 1},     {facts->class_rows, facts->classes, 1},
        {&targets->mean, count, stride},        {&targets->variance, count, stride},
        {&targets->log_mean, count, stride},    {&targets->log_variance, count, stride},
        {&targets->mean_y_log_y, count, stride}};
    reduce_runs(world, REDUCE_SUM, sums, COUNT_OF(sums), err);
    if (count > 0)
        reduce_runs(world, REDUCE_MIN, &(figure_run){&targets->least, count, stride}, 1, err);
    facts->mean_square_norm /= (double)facts->rows;
}

/* Turns a sum and a sum of squares around `origin` into a mean and a variance. A variance that is within the
 * rounding of those sums, or of the values themselves, is that of a constant. */
static void finish_moments(double rows, double origin, double noise, double *mean, double *variance)
{
    double offset = *mean / rows, spread = *variance / rows - offset * offset;
    *mean = origin + offset;
    bool constant =
        spread <= offset * offset * MIN(rows, 1e6) * 0x1p-51 || sqrt(spread) <= noise * fabs(*mean);
    *variance = constant ? 0 : spread;
}

static void finish_feature(const measurement *sums, size_t j, statistics *out)
{
    double rows = (double)out->rows, origin = sums->origin ? sums->origin[j] : 0;
    double unsummed_zeros = sums->sparse ? rows - out->nonzeros[j] : 0;
    out->mean[j] -= unsummed_zeros * origin;
    out->variance[j] += unsummed_zeros * origin * origin;
    finish_moments(rows, origin, sums->noise, &out->mean[j], &out->variance[j]);
}

/* False if a square has overflowed. */
static bool finish_labels(const measurement *sums, statistics *out)
{
    double weight = out->weight_mean;
    bool finite = isfinite(out->weight_square_mean);
    out->weight_mean /= (double)out->rows;
    out->weight_square_mean /= (double)out->rows;
    for (size_t k = 0; weight > 0 && k < out->classes; k++)
        out->class_rows[k] /= out->weight_mean;
    for (size_t k = 0; weight > 0 && k < out->target_count; k++) {
        target_moments *target = &out->targets[k];
        const target_moments *origin = &sums->target_origins[k];
        double rows = (double)out->rows,
               *figures[] = {&target->mean, &target->variance, &target->log_mean, &target->log_variance};
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            *figures[i] /= out->weight_mean;
        finish_moments(rows, origin->mean, FLOAT64_NOISE, &target->mean, &target->variance);
        finish_moments(rows, origin->log_mean, FLOAT64_NOISE, &target->log_mean, &target->log_variance);
        target->mean_y_log_y /= weight;
        finite &= isfinite(target->variance);
    }
    return finite;
}

easgd_status measure_finish(const comm *world, measurement *sums, statistics *out, error *err)
{
    comm_agree(world, err);
    if (!sums)
        return err->status;
    *out = sums->facts;
    if (!failed(err)) {
        for (size_t j = 0; sums->sparse && j < out->width; j++) {
            const feature_sums *feature = &sums->sparse[j];
            if (feature->nonzeros == 0)
                continue;
            out->mean[j] = feature->sum;
            out->variance[j] = feature->squares;
            out->largest[j] = feature->largest;
            out->nonzeros[j] = feature->nonzeros;
        }
        join_ranks(world, out, err);
        for (size_t j = 0; j < out->width; j++)
            if (out->nonzeros[j] > 0)
                finish_feature(sums, j, out);
        if (!finish_labels(sums, out) || !isfinite(out->mean_square_norm))
            fail(err, EASGD_ERR_INPUT,
                 "the data holds values so large that their squares overflow; rescale them");
    }
    free(sums->origin);
    free(sums->target_origins);
    free(sums->row);
    free(sums->sparse);
    free(sums);
    return err->status;
}

void statistics_free(statistics *facts)
{
    free(facts->mean);
    free(facts->variance);
    free(facts->largest);
    free(facts->nonzeros);
    free(facts->class_rows);
    free(facts->targets);
    *facts = (statistics){0};
}
