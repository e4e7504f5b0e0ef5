/* Sums of the errors of targets, and the figures that they give. */
#include "predict/target_metrics.h"

#include "base/memory.h"
#include "predict/metrics.h"

/* A positive target spans decades if its mean is this many times its geometric mean. That holds for one that
 * is spread evenly over the logarithm of 2.5 decades, and for none that is spread evenly over itself. */
static const double WIDE_SKEW = 3;

bool spans_decades(bool positive, double mean, double log_mean)
{
    return positive && log(mean) - log_mean >= log(WIDE_SKEW);
}

/* The targets are summed around the model's usual prediction, so that a large mean does not spoil their
 * spread.
 */
typedef struct error_sums {
    double offsets, offset_squares;
    double squares, magnitudes;
    double relative, logarithms, positive_weight; /* of the targets above zero */
    double others;                                /* rows whose target is not */
} error_sums;

static double origin_of(const target_scaling *scale) { return scale->logarithmic ? 0 : scale->shift; }

target_metrics target_metrics_start(const model_config *config, error *err)
{
    return (target_metrics){config,
                            .outputs = allocate(model_config_outputs(config), sizeof(error_sums), err)};
}

void target_metrics_free(target_metrics *sums) { free(sums->outputs); }

void target_metrics_add(target_metrics *sums, const batch *rows, const double *predictions)
{
    size_t outputs = model_config_outputs(sums->config);
    for (size_t i = 0; rows->block->labels && i < rows->count; i++, predictions += outputs) {
        const double *targets = row_labels(rows->block, batch_row(rows, i));
        double weight = row_weight(rows->block, batch_row(rows, i));
        if (isnan(*targets))
            continue;
        sums->rows++;
        sums->weight += weight;
        for (size_t k = 0; weight > 0 && k < outputs; k++) {
            const target_scaling *scale = &sums->config->targets[k];
            error_sums *own = &sums->outputs[k];
            double offset = targets[k] - origin_of(scale), miss = fabs(predictions[k] - targets[k]);
            own->offsets += weight * offset;
            own->offset_squares += weight * offset * offset;
            own->squares += weight * miss * miss;
            own->magnitudes += weight * miss;
            own->others += targets[k] <= 0;
            if (targets[k] > 0) {
                own->relative += weight * miss / targets[k];
                own->logarithms += own->others > 0 ? 0 : weight * log(targets[k]);
                own->positive_weight += weight;
            }
        }
    }
}

/* `spread` is the sum of the targets' squared deviations. */
static void put_errors(const error_sums *of, double spread, double weight, json_t *to)
{
    put_figure(to, "rmse", sqrt(of->squares / weight));
    put_figure(to, "baseline_rmse", sqrt(spread / weight));
    put_figure(to, "mae", of->magnitudes / weight);
    put_figure(to, "r2", 1 - of->squares / spread);
    if (of->positive_weight > 0)
        put_figure(to, "relative_error", of->relative / of->positive_weight);
}

/* They are for a model that keeps its predictions above zero, and for a target that spans decades. */
static bool has_relative_error(const error_sums *of, const target_scaling *scale, double weight)
{
    return scale->floor > 0 ||
           spans_decades(of->others == 0, origin_of(scale) + of->offsets / weight, of->logarithms / weight);
}

void target_metrics_summarise(const comm *world, target_metrics *sums, json_t *summary)
{
    size_t outputs = model_config_outputs(sums->config);
    double totals[] = {sums->rows, sums->weight, sums->loss}, all_spread = 0, baseline = 0;
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, totals, COUNT_OF(totals));
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, sums->outputs,
                outputs * (sizeof(error_sums) / sizeof(double)));
    if (totals[0] == 0)
        return;
    json_t *each = outputs > 1 ? json_array() : NULL;
    error_sums all = {0};
    for (size_t k = 0; k < outputs; k++) {
        const target_scaling *scale = &sums->config->targets[k];
        error_sums *own = &sums->outputs[k];
        if (!has_relative_error(own, scale, totals[1]))
            own->relative = own->positive_weight = 0;
        double spread = fmax(own->offset_squares - own->offsets * own->offsets / totals[1], 0);
        all_spread += spread;
        baseline += scale->logarithmic ? NAN : spread * scale->factor * scale->factor / 2;
        all.squares += own->squares;
        all.magnitudes += own->magnitudes;
        all.relative += own->relative;
        all.positive_weight += own->positive_weight;
        if (!each)
            continue;
        json_array_append_new(each, json_pack("{ss}", "name", sums->config->schema.target_names.items[k]));
        put_errors(own, spread, totals[1], json_array_get(each, k));
    }
    double weight = totals[1] * (double)outputs;
    json_object_set_new(summary, "labelled_rows", json_integer((json_int_t)totals[0]));
    double unit = model_config_loss_unit(sums->config) / totals[1];
    put_figure(summary, "loss", totals[2] * unit);
    if (sums->config->loss == LOSS_SQUARED && !isnan(baseline))
        put_figure(summary, "baseline_loss", baseline * unit);
    put_errors(&all, all_spread, weight, summary);
    json_object_set_new(summary, "outputs", each);
}
