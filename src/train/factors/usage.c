/* Counts the rows of each code, and takes the rest from the dataset's statistics. */
#include "train/factors/usage.h"

#include "base/memory.h"
#include "dataset/host_local.h"

enum { SCANNED_TOGETHER = 4096 };

typedef struct code_count {
    const factor_shape *shape;
    double *counts;
} code_count;

static easgd_status count_codes(void *self, const batch *rows, int64_t first_row, error *err)
{
    (void)first_row;
    const code_count *job = self;
    const row_block *block = rows->block;
    for (size_t j = 0, first = 0; j < block->width; first += MAX(job->shape->codes[j], 1), j++)
        for (size_t i = 0, codes = job->shape->codes[j]; codes > 0 && i < rows->count; i++) {
            size_t place = batch_row(rows, i) * block->width + j;
            double value = block->type == ELEMENT_U8 ? ((const uint8_t *)block->values)[place]
                                                     : scalar_get(block->type, block->values, place);
            job->counts[first + factors_code(value, codes)]++;
        }
    return err->status;
}

static void describe_values(const statistics *facts, const model_config *config, feature_usage *out)
{
    const size_t *codes = config->factors.codes;
    for (size_t j = 0, feature = 0; j < facts->width; j++) {
        for (size_t code = 0; codes && code < codes[j]; code++)
            out->peaks[feature++] = 1;
        if (codes && codes[j])
            continue;
        double factor = config->factor ? config->factor[j] : 1,
               reach = (facts->largest[j] - (config->shift ? fabs(config->shift[j]) : 0)) * factor;
        out->counts[feature] = factor == 0 ? 0 : config->shift ? out->rows : facts->nonzeros[j];
        out->peaks[feature++] = fmax(reach * reach, 1);
    }
}

easgd_status feature_usage_measure(const comm *world, dataset *data, const model_config *config,
                                   feature_usage *out, error *err)
{
    const statistics *facts = dataset_statistics(data);
    size_t features = config->factors.features;
    *out = (feature_usage){(double)facts->rows, fmax((double)facts->entries / (double)facts->rows, 1),
                           allocate(features, sizeof(double), err), allocate(features, sizeof(double), err)};
    if (comm_agree(world, err) != EASGD_OK)
        return err->status;
    if (features > facts->width) {
        dataset_visit(data, world->rank, world->size, SCANNED_TOGETHER, count_codes,
                      &(code_count){&config->factors, out->counts}, err);
        comm_reduce(world, REDUCE_SUM, ELEMENT_F64, out->counts, features);
    }
    describe_values(facts, config, out);
    return comm_agree(world, err);
}

void feature_usage_free(feature_usage *usage)
{
    free(usage->counts);
    free(usage->peaks);
    *usage = (feature_usage){0};
}
