/* Draws the weighted sample, and sums its moments. */
#include "train/covariance.h"

#include "base/memory.h"
#include "base/random.h"
#include "data/row_buffer.h"
#include "kernel/scalar.h"
#include <cblas.h>
#include <math.h>

enum { SCANNED_TOGETHER = 4096 };

/* Beside the even draw, a feature's unusual values bring in about this many rows. */
static const double ROWS_FOR_EACH_FEATURE = 16;

/* The even draw has this many rows a feature, and more while their products are few. */
static const double FEWEST_ROWS_EACH = 8, PRODUCTS = 2e8, MOST_ROWS = 32768;

typedef struct importance_sample {
    const statistics *facts;
    double even;     /* the least probability of a row */
    double *inverse; /* width: one over the deviation, or zero */
    size_t *peaked;  /* the features that can raise a row's probability */
    size_t peaked_count;
    row_buffer block;
    double weights[COVARIANCE_BLOCK];
    weighted_rows_fn *visit;
    void *visitor;
} importance_sample;

static double value_at(const row_block *block, size_t entry)
{
    return block->type == ELEMENT_U8 ? ((const uint8_t *)block->values)[entry]
                                     : scalar_get(block->type, block->values, entry);
}

/* Of a sparse row, this sees only the stored values. */
static double probability(const importance_sample *draw, const row_block *block, size_t row)
{
    size_t start = row_block_start(block, row);
    size_t count = block->starts ? row_block_start(block, row + 1) - start : draw->peaked_count;
    double largest = 0;
    for (size_t k = 0; draw->peaked_count && k < count; k++) {
        size_t j = block->starts ? (size_t)block->columns[start + k] : draw->peaked[k];
        double z =
            (value_at(block, start + (block->starts ? k : j)) - draw->facts->mean[j]) * draw->inverse[j];
        largest = MAX(largest, z * z);
    }
    return fmin(fmax(draw->even, ROWS_FOR_EACH_FEATURE * largest / (double)draw->facts->rows), 1);
}

static void flush_block(importance_sample *draw)
{
    size_t width = draw->facts->width;
    double *z = draw->block.values;
    for (size_t i = 0; i < draw->block.count; i++)
        for (size_t j = 0; j < width; j++)
            z[i * width + j] = (z[i * width + j] - draw->facts->mean[j]) * draw->inverse[j];
    if (draw->block.count > 0)
        draw->visit(draw->visitor, draw->block.count, z, draw->weights);
    draw->block.count = 0;
}

static easgd_status draw_rows(void *self, const batch *rows, int64_t first, error *err)
{
    importance_sample *draw = self;
    for (size_t i = 0; i < rows->count && !failed(err); i++) {
        double chance = probability(draw, rows->block, (size_t)rows->rows[i]);
        uint64_t bits = random_mix(((uint64_t)first + i + 1) * 0x9e3779b97f4a7c15U);
        if ((double)(bits >> 11) * 0x1p-53 >= chance)
            continue;
        draw->weights[draw->block.count] = 1 / (chance * (double)draw->facts->rows);
        row_buffer_append(&draw->block, &(batch){rows->block, rows->rows + i, 1}, err);
        if (draw->block.count == COVARIANCE_BLOCK)
            flush_block(draw);
    }
    return err->status;
}

easgd_status covariance_visit_sample(const comm *readers, dataset *data, weighted_rows_fn *visit, void *self,
                                     error *err)
{
    const statistics *facts = dataset_statistics(data);
    double width = (double)facts->width;
    double wanted = fmax(FEWEST_ROWS_EACH * width, fmin(PRODUCTS / (width * width), MOST_ROWS));
    importance_sample draw = {.facts = facts,
                              .even = wanted / (double)facts->rows,
                              .inverse = allocate(facts->width, sizeof(double), err),
                              .peaked = allocate(facts->width, sizeof(size_t), err),
                              .block = {.width = facts->width, .type = ELEMENT_F64},
                              .visit = visit,
                              .visitor = self};
    for (size_t j = 0; j < facts->width && !failed(err); j++) {
        draw.inverse[j] = facts->variance[j] > 0 ? 1 / sqrt(facts->variance[j]) : 0;
        double farthest = (facts->largest[j] + fabs(facts->mean[j])) * draw.inverse[j];
        if (draw.even < 1 && ROWS_FOR_EACH_FEATURE * farthest * farthest > wanted)
            draw.peaked[draw.peaked_count++] = j;
    }
    if (!failed(err) && dataset_visit(data, readers->rank, readers->size, SCANNED_TOGETHER, draw_rows, &draw,
                                      err) == EASGD_OK)
        flush_block(&draw);
    row_buffer_free(&draw.block);
    free(draw.inverse);
    free(draw.peaked);
    return err->status;
}

static void add_moments(void *self, size_t count, double *rows, const double *weights)
{
    covariance *sums = self;
    int width = (int)sums->width;
    for (size_t i = 0; i < count; i++)
        cblas_dscal(width, sqrt(weights[i]), rows + i * sums->width, 1);
    cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, width, (int)count, 1, rows, width, 1, sums->values,
                width);
    sums->drawn += (double)count;
}

easgd_status covariance_estimate(const comm *readers, dataset *data, covariance *out, error *err)
{
    size_t width = dataset_statistics(data)->width;
    *out = (covariance){.width = width, .values = allocate(width * width, sizeof(double), err)};
    if (out->values)
        covariance_visit_sample(readers, data, add_moments, out, err);
    if (comm_agree(readers, err) == EASGD_OK) {
        comm_reduce(readers, REDUCE_SUM, ELEMENT_F64, out->values, width * width);
        comm_reduce(readers, REDUCE_SUM, ELEMENT_F64, &out->drawn, 1);
    }
    return err->status;
}

void covariance_free(covariance *moments)
{
    free(moments->values);
    *moments = (covariance){0};
}
