/* The scaling of targets, from their moments or from a sample. */
#include "train/targets.h"

#include "base/memory.h"
#include "dataset/host_local.h"
#include "predict/target_metrics.h"
#include "train/standardise.h"

enum { SAMPLED_ROWS = 20000, HUBER_ITERATIONS = 30, SCANNED_TOGETHER = 4096 };

/* The deviation of normal values over their median distance from the median, and the share of it that is
 * delta. */
static const double SPREAD_PER_DISTANCE = 1.4826, DELTA_SHARE = 0.25;

static const char *name_of(const schema *columns, size_t k)
{
    return columns->target_names.count ? columns->target_names.items[k]
           : columns->label_name       ? columns->label_name
                                       : "y";
}

static double median_of(size_t count, double *values)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}

static double sampled_target(const batch *sample, size_t i, size_t k, const target_scaling *scale)
{
    return target_scaled(scale, row_labels(sample->block, batch_row(sample, i))[k]);
}

/* Outliers would swell the mean and the deviation, so the scaling goes by medians. `values` is room. */
static void scale_robustly(const batch *sample, size_t k, double *values, target_scaling *scale)
{
    size_t count = 0;
    for (size_t i = 0; i < sample->count; i++)
        if (row_weight(sample->block, batch_row(sample, i)) > 0)
            values[count++] = sampled_target(sample, i, k, scale);
    double median = count ? median_of(count, values) : 0;
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    double spread = count ? SPREAD_PER_DISTANCE * median_of(count, values) : 0;
    scale->shift += median / scale->factor;
    scale->factor /= spread > 0 ? spread : 1;
}

/* By reweighted means. */
static double huber_constant(const batch *sample, size_t k, const target_scaling *scale)
{
    double constant = 0;
    for (int iteration = 0; iteration < HUBER_ITERATIONS; iteration++) {
        double pull = 0, stiffness = 0;
        for (size_t i = 0; i < sample->count; i++) {
            double weight = row_weight(sample->block, batch_row(sample, i));
            double gap = sampled_target(sample, i, k, scale) - constant,
                   share = fmin(1, scale->huber_delta / fabs(gap));
            pull += weight * share * gap;
            stiffness += weight * share;
        }
        constant += stiffness > 0 ? pull / stiffness : 0;
    }
    return constant;
}

typedef struct huber_sum {
    const model_config *config;
    const double *constants;
    double loss;
} huber_sum;

static easgd_status add_huber_losses(void *self, const batch *rows, int64_t first, error *err)
{
    (void)first;
    huber_sum *sum = self;
    for (size_t i = 0; i < rows->count; i++) {
        double weight = row_weight(rows->block, batch_row(rows, i));
        for (size_t k = 0; weight > 0 && k < model_config_outputs(sum->config); k++) {
            const target_scaling *scale = &sum->config->targets[k];
            double gap = fabs(sampled_target(rows, i, k, scale) - sum->constants[k]);
            double slope = fmin(gap, scale->huber_delta);
            sum->loss += weight * slope * (gap - slope / 2);
        }
    }
    return err->status;
}

/* Collective. Returns the constants' loss of scores. That is of all rows, since a few outliers may make up
 * most of it. */
static double scale_for_huber(const comm *world, double delta, dataset *data, model_config *config,
                              double *constants, error *err)
{
    batch sample = {0};
    if (dataset_gather_sample(world, data, SAMPLED_ROWS, err) == EASGD_OK)
        dataset_sample(data, SAMPLED_ROWS, &sample, err);
    double *values = allocate(sample.count, sizeof *values, err);
    for (size_t k = 0; k < model_config_outputs(config) && !failed(err); k++) {
        target_scaling *scale = &config->targets[k];
        scale_robustly(&sample, k, values, scale);
        scale->huber_delta = delta > 0 ? delta * scale->factor : DELTA_SHARE;
        constants[k] = huber_constant(&sample, k, scale);
    }
    free(values);
    dataset_drop_sample(data);
    huber_sum sum = {config, constants, 0};
    comm readers = dataset_readers(data, world);
    if (!failed(err))
        dataset_visit(data, readers.rank, readers.size, SCANNED_TOGETHER, add_huber_losses, &sum, err);
    comm_reduce(&readers, REDUCE_SUM, ELEMENT_F64, &sum.loss, 1);
    return sum.loss / ((double)dataset_rows(data) * dataset_statistics(data)->weight_mean);
}

/* Returns the loss of the constant, whose score is zero. */
static double scale_counts(const target_moments *of, target_scaling *scale)
{
    *scale = (target_scaling){log(of->mean), 1, .logarithmic = true};
    return fmax(of->mean_y_log_y / of->mean - log(of->mean), 0);
}

static double scale_by_moments(const target_moments *of, bool unscaled, target_scaling *scale,
                               double *constant)
{
    double mean = scale->logarithmic ? of->log_mean : of->mean;
    double variance = scale->logarithmic ? of->log_variance : of->variance, spread = sqrt(variance);
    scale->shift = unscaled ? 0 : coarse(mean, spread);
    scale->factor = spread > 0 && !unscaled ? 1 / coarse(spread, spread) : 1;
    *constant = (mean - scale->shift) * scale->factor;
    return variance * scale->factor * scale->factor / 2;
}

static void check_range(const target_request *request, const model_config *config, size_t k,
                        const target_moments *of, error *err)
{
    if (config->loss == LOSS_POISSON && (of->least < 0 || of->mean <= 0))
        fail(err, EASGD_ERR_INPUT,
             "--loss poisson needs counts from zero up, and not all zero, but %s has %g",
             name_of(&config->schema, k), of->least);
    else if (request->earlier && config->loss == LOSS_POISSON && !request->earlier[k].logarithmic)
        fail(err, EASGD_ERR_INPUT, "the warm start fits %s itself, but --loss poisson fits its logarithm",
             name_of(&config->schema, k));
    else if (request->earlier && config->loss != LOSS_POISSON && request->scale != TARGETS_AUTOMATIC &&
             request->earlier[k].logarithmic != (request->scale == TARGETS_LOGARITHMIC))
        fail(err, EASGD_ERR_INPUT, "the warm start has another --target-scale; leave that out to keep it");
    else if (config->targets[k].logarithmic && config->loss != LOSS_POISSON && of->least <= 0)
        fail(err, EASGD_ERR_INPUT, "%s needs targets above zero, but %s has %g%s",
             request->earlier ? "the warm start fits logarithms, so it" : "--target-scale log",
             name_of(&config->schema, k), of->least,
             of->least == 0 ? "; for counts, use --loss poisson" : "");
}

double targets_choose(const comm *world, const target_request *request, dataset *data, model_config *config,
                      double *constants, const logger *logs, error *err)
{
    const statistics *facts = dataset_statistics(data);
    double loss = 0;
    bool told = request->scale != TARGETS_AUTOMATIC || config->loss == LOSS_POISSON;
    for (size_t k = 0; k < facts->target_count && !failed(err); k++) {
        const target_moments *of = &facts->targets[k];
        target_scaling *scale = &config->targets[k];
        bool wide =
            request->scale == TARGETS_AUTOMATIC && spans_decades(of->least > 0, of->mean, of->log_mean);
        scale->logarithmic = request->earlier ? request->earlier[k].logarithmic
                                              : request->scale == TARGETS_LOGARITHMIC ||
                                                    (wide && model_config_is_network(config));
        check_range(request, config, k, of, err);
        scale->floor = wide || scale->logarithmic ? of->least : 0;
        loss +=
            config->loss == LOSS_POISSON
                ? scale_counts(of, scale)
                : scale_by_moments(of, request->unscaled && config->loss != LOSS_HUBER, scale, &constants[k]);
        if (wide && !told && !failed(err))
            log_note(
                logs,
                scale->logarithmic
                    ? "%s spans decades, so its logarithm is fitted; --target-scale linear fits it as it is"
                    : "%s spans decades, so no prediction goes below its least value; --target-scale log "
                      "would fit its relative error",
                name_of(&config->schema, k));
        told |= wide;
    }
    if (comm_agree(world, err) == EASGD_OK && config->loss == LOSS_HUBER)
        loss = scale_for_huber(world, request->huber_delta, data, config, constants, err);
    return loss * model_config_loss_unit(config);
}
