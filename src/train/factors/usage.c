/* Counts the rows of each code, and takes the rest from the dataset's statistics. */
#include "train/factors/usage.h"

#include "base/memory.h"
#include "dataset/host_local.h"

enum { SCANNED_TOGETHER = 4096, COMMON_MULTIPLE = 20 };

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

/* A number that is centred is in every row, and a constant one counts for none. */
static void count_numbers(const statistics *facts, const model_config *config, feature_usage *out)
{
    const size_t *codes = config->factors.codes;
    for (size_t j = 0, feature = 0; j < facts->width; feature += codes ? MAX(codes[j], 1) : 1, j++)
        if (!(codes && codes[j]) && !(config->factor && config->factor[j] == 0))
            out->counts[feature] = config->shift ? out->rows : facts->nonzeros[j];
}

static void weigh_by_rarity(size_t features, feature_usage *usage)
{
    double used = 0, entries = 0, rows = 0;
    for (size_t j = 0; j < features; j++)
        used += usage->counts[j] > 0;
    usage->common_rows = COMMON_MULTIPLE * usage->rows / fmax(used, 1);
    for (size_t j = 0; j < features; j++) {
        double count = usage->counts[j], counted = count * usage->common_rows / (usage->common_rows + count);
        entries += counted;
        rows += counted * count;
    }
    usage->rare_entries = fmax(entries / usage->rows, 2);
    usage->usual_rows = rows / fmax(entries, 1);
}

easgd_status feature_usage_measure(const comm *world, dataset *data, const model_config *config,
                                   feature_usage *out, error *err)
{
    const statistics *facts = dataset_statistics(data);
    size_t features = config->factors.features;
    *out = (feature_usage){(double)facts->rows, fmax((double)facts->entries / (double)facts->rows, 1),
                           .counts = allocate(features, sizeof(double), err)};
    if (comm_agree(world, err) != EASGD_OK)
        return err->status;
    if (features > facts->width) {
        dataset_visit(data, world->rank, world->size, SCANNED_TOGETHER, count_codes,
                      &(code_count){&config->factors, out->counts}, err);
        comm_reduce(world, REDUCE_SUM, ELEMENT_F64, out->counts, features);
    }
    count_numbers(facts, config, out);
    weigh_by_rarity(features, out);
    return comm_agree(world, err);
}

void feature_usage_free(feature_usage *usage)
{
    free(usage->counts);
    *usage = (feature_usage){0};
}
