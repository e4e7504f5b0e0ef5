/* Losses and their derivatives. */
#include "model/loss.h"

#include "base/memory.h"
#include "kernel/exponential.h"

INLINE const double *labels_of(const loss_job *job, size_t i)
{
    return job->rows.block->labels ? row_labels(job->rows.block, batch_row(&job->rows, i)) : NULL;
}

/* Also counts it. */
INLINE double take_row_weight(loss_job *job, size_t i)
{
    const row_block *block = job->rows.block;
    double weight =
        block->layout.weighted ? row_weight(block, batch_row(&job->rows, i)) * job->config->weight_factor : 1;
    job->sums.weight += weight;
    return weight;
}

/* The loss of one score, and its derivative. */
INLINE double target_loss(loss_kind kind, const target_scaling *scale, double target, double score,
                          double *slope)
{
    if (kind == LOSS_POISSON) {
        double count = target * exp(-scale->shift);
        *slope = exp(score) - count;
        return *slope + (count > 0 ? count * (log(count) - score) : 0);
    }
    double gap = score - target_scaled(scale, target);
    *slope = kind == LOSS_HUBER && fabs(gap) > scale->huber_delta ? copysign(scale->huber_delta, gap) : gap;
    return *slope * (gap - *slope / 2);
}

INLINE void regression(loss_kind kind, loss_job *job)
{
    const target_scaling *scales = job->config->targets;
    size_t outputs = job->config->outputs;
    for (size_t i = 0; i < job->rows.count; i++) {
        real *scores = (real *)job->scores + i * job->stride;
        for (size_t k = 0; job->predictions && k < outputs; k++)
            job->predictions[i * outputs + k] = target_predicted(&scales[k], scores[k]);
        const double *targets = labels_of(job, i);
        if (!targets)
            continue;
        double weight = take_row_weight(job, i), sum = 0, slope = 0;
        for (size_t k = 0; k < outputs; k++) {
            sum += weight > 0 ? target_loss(kind, &scales[k], targets[k], scores[k], &slope) : 0;
            scores[k] = (real)(slope * weight * job->multiplier);
        }
        job->sums.loss += weight * sum;
    }
}

/* One plain target, with its sums in registers. The general loop costs a small model a third of its step. */
static void squared_alone(loss_job *job)
{
    const double *labels = job->rows.block->labels, multiplier = job->multiplier;
    const target_scaling scale = *job->config->targets;
    real *scores = job->scores;
    double sum = 0;
    for (size_t i = 0; i < job->rows.count; i++) {
        double gap = scores[i] - (labels[batch_row(&job->rows, i)] - scale.shift) * scale.factor;
        sum += gap * gap;
        scores[i] = (real)(gap * multiplier);
    }
    job->sums.loss += sum / 2;
    job->sums.weight += (double)job->rows.count;
}

static void squared(loss_job *job)
{
    const row_block *block = job->rows.block;
    if (job->stride == 1 && block->labels && label_width(block->layout) == 1 && !job->predictions &&
        !job->config->targets->logarithmic)
        squared_alone(job);
    else
        regression(LOSS_SQUARED, job);
}

static void huber(loss_job *job) { regression(LOSS_HUBER, job); }
static void poisson(loss_job *job) { regression(LOSS_POISSON, job); }

/* A sum of weighted logarithms of numbers from 1 to 2^32, which multiplies them while their weight is 1. */
typedef struct log_sum {
    double sum, product;
} log_sum;

INLINE void add_log(log_sum *logs, double weight, double value)
{
    if (weight != 1) {
        logs->sum += weight != 0 ? weight * log(value) : 0;
    } else if ((logs->product *= value) > 0x1p900) {
        logs->sum += log(logs->product);
        logs->product = 1;
    }
}

/* A row's class, or `classes` if its label is not one of them, and what it counts for. */
typedef struct weighted_class {
    size_t label;
    double row_weight, loss_weight;
} weighted_class;

INLINE weighted_class class_of(loss_job *job, size_t i, size_t classes)
{
    const double *given = labels_of(job, i), *class_weights = job->config->class_weights;
    double weight = given ? take_row_weight(job, i) : 0;
    if (!given || !(*given >= 0 && *given < (double)classes))
        return (weighted_class){classes, weight, 0};
    size_t label = (size_t)(int64_t)*given;
    return (weighted_class){label, weight, class_weights ? weight * class_weights[label] : weight};
}

/* With t = e^-|z|, the likelier class has probability 1 / (1 + t), and the other t / (1 + t). */
static void logistic(loss_job *job)
{
    real *scores = job->scores;
    log_sum logs = {0, 1};
    for (size_t first = 0; first < job->rows.count; first += LANES) {
        size_t lanes = MIN(job->rows.count - first, LANES);
        vector z = {0};
        for (size_t lane = 0; lane < lanes; lane++)
            z[lane] = scores[(first + lane) * job->stride];
        vector t = exp_of_negative(-magnitude(z)), likelier = 1 / (1 + t), other = t * likelier;
        for (size_t lane = 0, i = first; lane < lanes; lane++, i++) {
            if (job->predictions)
                job->predictions[i] = z[lane] > 0 ? likelier[lane] : other[lane];
            weighted_class row = class_of(job, i, 2);
            size_t right = row.label == (z[lane] > 0);
            const real miss[2] = {likelier[lane], other[lane]};
            job->sums.correct += row.row_weight * (double)right;
            logs.sum += row.loss_weight * (double)(1 - right) * fabs(z[lane]);
            add_log(&logs, row.loss_weight, 1 + (double)t[lane]);
            scores[i * job->stride] = (real)((1 - 2 * (double)row.label) * row.loss_weight * job->multiplier *
                                             (miss[right] - job->smoothing / 2));
        }
    }
    job->sums.loss += logs.sum + log(logs.product);
}

/* Replaces the scores by e^(score - top), and returns their sum. */
INLINE real exponentiate(real *scores, size_t count, real top)
{
    vector sum = {0};
    for (size_t j = 0; j < count; j += LANES) {
        size_t lanes = MIN(count - j, LANES);
        vector power =
            keep(lane_numbers() < (real_bits)lanes, exp_of_negative(load_first(scores + j, lanes) - top));
        store_first(scores + j, power, lanes);
        sum += power;
    }
    return sum_lanes(sum);
}

INLINE real largest(const real *scores, size_t count)
{
    vector top = splat(-INFINITY);
    for (size_t j = 0; j < count; j += LANES) {
        size_t lanes = MIN(count - j, LANES);
        vector next = load_first(scores + j, lanes);
        top = choose((lane_numbers() < (real_bits)lanes) & (next > top), next, top);
    }
    return largest_lane(top);
}

/* The first class with the top score, as argmax would choose. */
INLINE size_t first_with(const real *scores, size_t count, real top)
{
    for (size_t j = 0; j < count; j += LANES) {
        uint64_t equal = ~nonzero_lanes(load_first(scores + j, MIN(count - j, LANES)) - top);
        if (equal & ((1U << LANES) - 1))
            return j + (size_t)__builtin_ctzll(equal);
    }
    return count;
}

static void softmax(loss_job *job)
{
    size_t classes = job->config->outputs;
    real everywhere = (real)(job->smoothing / (double)classes), on_label = (real)(1 - job->smoothing);
    log_sum logs = {0, 1};
    for (size_t i = 0; i < job->rows.count; i++) {
        real *scores = (real *)job->scores + i * job->stride, top = largest(scores, classes);
        weighted_class row = class_of(job, i, classes);
        if (row.label < classes) {
            job->sums.correct += row.row_weight * (first_with(scores, classes, top) == row.label);
            logs.sum += row.loss_weight * ((double)top - scores[row.label]);
        }
        real sum = exponentiate(scores, classes, top), scale = (real)(row.loss_weight * job->multiplier);
        add_log(&logs, row.loss_weight, sum);
        for (size_t j = 0; job->predictions && j < classes; j++)
            job->predictions[i * classes + j] = (double)scores[j] / sum;
        for (size_t j = 0; j < classes; j += LANES) {
            size_t lanes = MIN(classes - j, LANES);
            vector truth =
                everywhere + keep(lane_numbers() + (real_bits)j == (real_bits)row.label, splat(on_label));
            store_first(scores + j, (load_first(scores + j, lanes) / sum - truth) * scale, lanes);
        }
    }
    job->sums.loss += logs.sum + log(logs.product);
}

const loss_table VARIANT(losses) = {{[LOSS_SQUARED] = squared,
                                     [LOSS_HUBER] = huber,
                                     [LOSS_POISSON] = poisson,
                                     [LOSS_LOGISTIC] = logistic,
                                     [LOSS_SOFTMAX] = softmax}};
