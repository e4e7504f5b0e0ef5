/* The scaling of targets, from their moments or from a sample. */
#include "train/targets.h"

#include "base/memory.h"
#include "train/standardise.h"

enum { SAMPLED_ROWS = 20000, HUBER_ITERATIONS = 30 };

/* A positive target spans decades if its mean is this many times its geometric mean. That holds for one that
 * is spread evenly over the logarithm of 2.5 decades, and for none that is spread evenly over itself. */
static const double WIDE_SKEW = 3;

/* The deviation of normal values over their median distance from the median, and the share of it that is
 * delta. */
static const double SPREAD_PER_DISTANCE = 1.4826, DELTA_SHARE = 0.25;

static bool spans_decades(const target_moments *of)
{
    return of->least > 0 && log(of->mean) - of->log_mean >= log(WIDE_SKEW);
}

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

/* By reweighted means. Returns the sample's mean loss. */
static double fit_huber_constant(const batch *sample, size_t k, const target_scaling *scale, double *constant)
{
    double loss = 0;
    for (int iteration = 0; iteration < HUBER_ITERATIONS; iteration++) {
        double pull = 0, stiffness = 0, weights = 0;
        loss = 0;
        for (size_t i = 0; i < sample->count; i++) {
            double weight = row_weight(sample->block, batch_row(sample, i));
            double gap = sampled_target(sample, i, k, scale) - *constant,
                   share = fmin(1, scale->huber_delta / fabs(gap));
            pull += weight * share * gap;
            stiffness += weight * share;
            loss += weight * share * gap * gap * (1 - share / 2);
            weights += weight;
        }
        *constant += stiffness > 0 ? pull / stiffness : 0;
        loss /= weights > 0 ? weights : 1;
    }
    return loss;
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
    else if (request->earlier && config->loss != LOSS_POISSON && request->scale != TARGETS_AUTOMATIC &&
             request->earlier[k].logarithmic != (request->scale == TARGETS_LOGARITHMIC))
        fail(err, EASGD_ERR_INPUT, "the warm start has another --target-scale; leave that out to keep it");
    else if (config->targets[k].logarithmic && config->loss != LOSS_POISSON && of->least <= 0)
        fail(err, EASGD_ERR_INPUT, "--target-scale log needs targets above zero, but %s has %g%s",
             name_of(&config->schema, k), of->least,
             of->least == 0 ? "; for counts, use --loss poisson" : "");
}

double targets_choose(const target_request *request, dataset *data, model_config *config, double *constants,
                      const logger *logs, error *err)
{
    const statistics *facts = dataset_statistics(data);
    batch sample = {0};
    if (config->loss == LOSS_HUBER)
        dataset_sample(data, SAMPLED_ROWS, &sample, err);
    double *values = allocate(sample.count, sizeof *values, err), loss = 0;
    bool told = request->scale != TARGETS_AUTOMATIC || config->loss == LOSS_POISSON;
    for (size_t k = 0; k < facts->target_count && !failed(err); k++) {
        const target_moments *of = &facts->targets[k];
        target_scaling *scale = &config->targets[k];
        bool wide = request->scale == TARGETS_AUTOMATIC && spans_decades(of);
        scale->logarithmic = request->earlier ? request->earlier[k].logarithmic
                                              : request->scale == TARGETS_LOGARITHMIC ||
                                                    (wide && model_config_is_network(config));
        check_range(request, config, k, of, err);
        scale->floor = wide || scale->logarithmic ? of->least : 0;
        double own =
            config->loss == LOSS_POISSON
                ? scale_counts(of, scale)
                : scale_by_moments(of, request->unscaled && config->loss != LOSS_HUBER, scale, &constants[k]);
        if (config->loss == LOSS_HUBER && !failed(err)) {
            scale_robustly(&sample, k, values, scale);
            scale->huber_delta =
                request->huber_delta > 0 ? request->huber_delta * scale->factor : DELTA_SHARE;
            own = fit_huber_constant(&sample, k, scale, &constants[k]);
        }
        loss += own;
        if (wide && !told)
            log_note(
                logs,
                scale->logarithmic
                    ? "%s spans decades, so its logarithm is fitted; --target-scale linear fits it as it is"
                    : "%s spans decades, so no prediction goes below its least value; --target-scale log "
                      "would fit its relative error",
                name_of(&config->schema, k));
        told |= wide;
    }
    free(values);
    return loss * model_config_loss_unit(config);
}
