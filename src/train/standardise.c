/* Chooses the scaling that a model works in. */
#include "train/standardise.h"

#include "base/memory.h"
#include <float.h>
#include <math.h>
#include <string.h>

static const double USUAL_REACH = 4; /* deviations from a well-behaved feature's mean to its largest value */
static const double ROWS_AT_ONCE = 32; /* in a sparse batch */

double coarse(double value, double size)
{
    int exponent = 0;
    frexp(size, &exponent);
    double grain = ldexp(1, exponent - 24);
    return size > 0 ? round(value / grain) * grain : value;
}

/* The standard deviation of a dense feature, or the root mean square of a sparse one's non-zeros: dividing
 * that by its deviation would make a rare word outweigh all the others. Never zero. */
static double deviation(const statistics *facts, bool sparse, size_t j)
{
    double mean = facts->mean[j], square = facts->variance[j];
    if (sparse)
        square = (square + mean * mean) * (double)facts->rows / MAX(facts->nonzeros[j], 1);
    return square > 0 ? sqrt(square) : MAX(fabs(mean), 1);
}

double shared_deviation(const statistics *facts)
{
    double largest = 0, variance = 0;
    size_t reaching = 0;
    for (size_t j = 0; j < facts->width; j++)
        largest = fmax(largest, facts->largest[j]);
    for (size_t j = 0; j < facts->width; j++) {
        reaching += facts->largest[j] >= 0.99 * largest;
        variance += facts->variance[j] / (double)facts->width;
    }
    return reaching > 4 && 2 * reaching > facts->width ? sqrt(variance) : 0;
}

/* Standardised, a feature that is nearly always the same has rare values so large that they set the learning
 * rate for all. This is larger than the deviation for such a feature. */
static double tempered_deviation(const statistics *facts, double shared, size_t j)
{
    double plain = deviation(facts, false, j), reach = facts->largest[j] - fabs(facts->mean[j]);
    return fmax(plain, shared > 0 ? shared : sqrt(plain * fmax(reach, 0) / USUAL_REACH));
}

/* The optimizer applies one penalty to all weights, so a model that leaves L2 to it cannot be rescaled. */
static bool may_rescale(const scaling_config *how, const model_config *config)
{
    return how->precondition != PRECONDITION_NONE &&
           (how->l2 == 0 || (!model_config_is_network(config) && !how->weight_decay));
}

/* Of the unscaled weights of a model without hidden layers. */
static double raw_penalty(double l2, bool standard, const statistics *facts, bool sparse, size_t j)
{
    double unit = standard ? deviation(facts, sparse, j) : 1;
    return l2 * unit * unit;
}

/* The square of the size by which a rescaled feature is divided. The penalty curves the objective too. */
static double stiffness(const statistics *facts, bool by_rarity, double size, double penalty, size_t j)
{
    if (!by_rarity)
        return size * size + penalty;
    /* A common feature moves in many rows of a batch at once. A rare one takes all its penalty in a few rows,
     * and there competes with a whole row's entries. */
    double share = MAX(facts->nonzeros[j], 1) / (double)facts->rows;
    double entries = MAX((double)facts->entries / (double)facts->rows, 1);
    return size * size * (1 + ROWS_AT_ONCE * share) + penalty / (share * entries);
}

/* A constant feature that is not zero would reach the model as rounding noise, which an adaptive optimizer
 * magnifies, or in sparse rows as a second intercept. A warm start keeps what it learned where it varied. */
static bool is_ignored(const scaling_config *how, const statistics *facts, size_t j)
{
    return facts->variance[j] == 0 && facts->largest[j] > 0 && !how->warm_start;
}

static bool ignores_any(const scaling_config *how, const statistics *facts)
{
    for (size_t j = 0; j < facts->width; j++)
        if (is_ignored(how, facts, j))
            return true;
    return false;
}

/* Whether the model config's factors bring the features to a common size. */
static bool normalises(const scaling_config *how, const model_config *config)
{
    return how->standardises || may_rescale(how, config);
}

static void choose_factors(const scaling_config *how, const statistics *facts, model_config *config)
{
    bool sparse = config->schema.sparse, diagonal = how->precondition == PRECONDITION_DIAGONAL;
    bool rescaled = may_rescale(how, config),
         tempered = !sparse && (model_config_is_network(config) || (diagonal && rescaled));
    bool standard = how->standardises, by_rarity = diagonal && model_config_is_sparse_linear(config);
    double shared = tempered ? shared_deviation(facts) : 0;
    for (size_t j = 0; j < facts->width; j++) {
        double size = tempered ? tempered_deviation(facts, shared, j) : deviation(facts, sparse, j);
        if (rescaled)
            size = sqrt(stiffness(
                facts, by_rarity, size,
                raw_penalty(how->l2, standard, facts, sparse, j) / usual_curvature(config->loss), j));
        config->factor[j] = is_ignored(how, facts, j) ? 0
                            : normalises(how, config) ? 1 / coarse(size, size)
                                                      : 1;
    }
}

/* A convolution treats all pixels alike, so each channel has one shift and one factor. */
static void standardise_channels(const statistics *facts, model_config *config)
{
    const network_request *request = &config->network.request;
    size_t pixels = volume_pixels(request->image), channels = request->image.channels;
    size_t pixel_step = request->channels_first ? 1 : channels,
           channel_step = request->channels_first ? pixels : 1;
    for (size_t c = 0; c < channels; c++) {
        double mean = 0, variance = 0;
        for (size_t p = 0; p < pixels; p++)
            mean += facts->mean[c * channel_step + p * pixel_step] / (double)pixels;
        for (size_t p = 0, j = c * channel_step; p < pixels; p++, j += pixel_step)
            variance += (facts->variance[j] + pow(facts->mean[j] - mean, 2)) / (double)pixels;
        double spread = variance > pow(FLT_EPSILON * mean, 2) ? sqrt(variance) : 0;
        for (size_t p = 0, j = c * channel_step; p < pixels; p++, j += pixel_step) {
            config->shift[j] = coarse(mean, spread);
            config->factor[j] = spread > 0 ? 1 / coarse(spread, spread) : 0;
        }
    }
}

easgd_status standardise(const scaling_config *how, const statistics *facts, model_config *config, error *err)
{
    if (!how->standardises && how->precondition == PRECONDITION_NONE)
        return err->status;
    if (config->network.spatial) {
        config->shift = allocate(facts->width, sizeof *config->shift, err);
        config->factor = allocate(facts->width, sizeof *config->factor, err);
        if (!failed(err))
            standardise_channels(facts, config);
        return err->status;
    }
    if (!config->schema.sparse && (config->shift = allocate(facts->width, sizeof *config->shift, err)))
        for (size_t j = 0; j < facts->width; j++)
            config->shift[j] = coarse(facts->mean[j], sqrt(facts->variance[j]));
    if ((normalises(how, config) || ignores_any(how, facts)) &&
        (config->factor = allocate(facts->width, sizeof *config->factor, err)))
        choose_factors(how, facts, config);
    return err->status;
}

double *standardise_penalties(const scaling_config *how, const statistics *facts, const model_config *config,
                              error *err)
{
    if (how->l2 == 0 || !may_rescale(how, config))
        return NULL;
    double *penalties = allocate(facts->width, sizeof *penalties, err);
    bool standard = how->standardises;
    double most = 0;
    for (size_t j = 0; penalties && j < facts->width; j++) {
        penalties[j] = raw_penalty(how->l2, standard, facts, config->schema.sparse, j) * config->factor[j] *
                       config->factor[j];
        most = MAX(most, penalties[j]);
    }
    /* The weight of an ignored feature stays zero under any penalty, but must not pass for a flat direction.
     */
    for (size_t j = 0; penalties && j < facts->width; j++)
        if (config->factor[j] == 0)
            penalties[j] = most;
    return penalties;
}

void standardise_start(const scaling_config *how, const statistics *facts, const model_config *config,
                       double *stored)
{
    bool shrinks = !normalises(how, config) && how->precondition != PRECONDITION_NONE,
         sparse = config->schema.sparse;
    const parameter_table *table = &config->network.parameters;
    FOR_EACH_PARAMETER_WITH (first, table, PARAMETER_FIRST_LAYER | PARAMETER_WEIGHTS)
        for (size_t k = 0; k < first->rows; k++) {
            double *weights = stored + first->offset + k * first->columns;
            for (size_t j = 0; j < first->columns; j++) {
                if (facts->variance[j] == 0)
                    weights[j] = 0;
                else if (shrinks)
                    weights[j] /= fmax(deviation(facts, sparse, j), 1);
            }
        }
    FOR_EACH_PARAMETER_WITH (last, table, PARAMETER_LAST_LAYER | PARAMETER_WEIGHTS)
        for (size_t k = 0; k < facts->target_count; k++)
            if (facts->targets[k].variance == 0)
                memset(stored + last->offset + k * last->columns, 0, last->columns * sizeof *stored);
}
