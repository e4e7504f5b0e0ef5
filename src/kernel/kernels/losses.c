/* Losses and their derivatives. */
#include "kernel/loss.h"

#include "base/memory.h"
#include "kernel/simd.h"

/* e^z for z <= 0, to within two units in the last place. Results too small to change a sum that holds 1
 * become zero, so that no subnormal number reaches the gradient. NaN stays NaN. */
INLINE vector exp_of_negative(vector z)
{
    const real cutoff = BY_PRECISION(-46, -300), rounder = BY_PRECISION(0x1.8p23F, 0x1.8p52);
    const real ln2_high = (real)0.693145751953125, ln2_low = (real)1.42860682030941723212e-6;
    lane_bits wanted = ~(z < cutoff);
    z = keep(wanted, z);
    vector shifted = z * (real)M_LOG2E + rounder, power = shifted - rounder;
    vector r = z - power * ln2_high - power * ln2_low, series = splat(1);
    UNROLL
    for (int term = BY_PRECISION(7, 13); term > 0; term--)
        series = 1 + series * (r * ((real)1 / (real)term));
    lane_bits exponent = ((lane_bits)shifted + BY_PRECISION(127, 1023)) & BY_PRECISION(0x7f, 0x3ff);
    return keep(wanted, series * (vector)(exponent << BY_PRECISION(23, 52)));
}

static void squared(loss_job *job)
{
    real *scores = job->scores;
    double sum = 0;
    for (size_t i = 0; i < job->count; i++) {
        double score = scores[i * job->stride];
        if (job->predictions)
            job->predictions[i] = score / job->label_factor + job->label_shift;
        if (!job->labels)
            continue;
        double gap = score - (job->labels[i] - job->label_shift) * job->label_factor;
        sum += gap * gap / 2;
        scores[i * job->stride] = (real)(gap * job->multiplier);
    }
    job->loss += sum;
}

/* A sum of weighted logarithms of numbers from 1 to 2^32, which multiplies them while their weight is 1. */
typedef struct log_sum {
    double sum, product;
} log_sum;

INLINE void add_log(log_sum *logs, double weight, double value)
{
    if (weight != 1) {
        logs->sum += weight * log(value);
    } else if ((logs->product *= value) > 0x1p900) {
        logs->sum += log(logs->product);
        logs->product = 1;
    }
}

/* The weight of row i and its class, or 0 if its label is not one of the classes. */
INLINE double weight_of(const loss_job *job, size_t i, size_t classes, size_t *label)
{
    bool known = job->labels[i] >= 0 && job->labels[i] < (double)classes;
    *label = known ? (size_t)(int64_t)job->labels[i] : classes;
    return !known ? 0 : job->class_weights ? job->class_weights[*label] : 1;
}

/* With t = e^-|z|, the likelier class has probability 1 / (1 + t), and the other t / (1 + t). */
static void logistic(loss_job *job)
{
    real *scores = job->scores;
    log_sum logs = {0, 1};
    size_t correct = 0;
    for (size_t first = 0; first < job->count; first += LANES) {
        size_t lanes = MIN(job->count - first, LANES);
        vector z = {0};
        for (size_t lane = 0; lane < lanes; lane++)
            z[lane] = scores[(first + lane) * job->stride];
        vector t = exp_of_negative(-magnitude(z)), likelier = 1 / (1 + t), other = t * likelier;
        for (size_t lane = 0, i = first, label; lane < lanes; lane++, i++) {
            if (job->predictions)
                job->predictions[i] = z[lane] > 0 ? likelier[lane] : other[lane];
            if (!job->labels)
                continue;
            double weight = weight_of(job, i, 2, &label);
            size_t right = label == (z[lane] > 0);
            const real miss[2] = {likelier[lane], other[lane]};
            correct += right;
            logs.sum += weight * (double)(1 - right) * fabs(z[lane]);
            add_log(&logs, weight, 1 + (double)t[lane]);
            scores[i * job->stride] =
                (real)((1 - 2 * (double)label) * weight * job->multiplier * miss[right]);
        }
    }
    job->loss += logs.sum + log(logs.product);
    job->correct += (double)correct;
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
    size_t classes = job->outputs, correct = 0;
    log_sum logs = {0, 1};
    for (size_t i = 0, label = classes; i < job->count; i++) {
        real *scores = (real *)job->scores + i * job->stride, top = largest(scores, classes);
        double weight = job->labels ? weight_of(job, i, classes, &label) : 0;
        if (label < classes) {
            correct += first_with(scores, classes, top) == label;
            logs.sum += weight * ((double)top - scores[label]);
        }
        real sum = exponentiate(scores, classes, top), scale = (real)(weight * job->multiplier);
        add_log(&logs, weight, sum);
        for (size_t j = 0; job->predictions && j < classes; j++)
            job->predictions[i * classes + j] = (double)scores[j] / sum;
        for (size_t j = 0; j < classes; j += LANES) {
            size_t lanes = MIN(classes - j, LANES);
            vector truth = keep(lane_numbers() + (real_bits)j == (real_bits)label, splat(1));
            store_first(scores + j, (load_first(scores + j, lanes) / sum - truth) * scale, lanes);
        }
    }
    job->loss += job->labels ? logs.sum + log(logs.product) : 0;
    job->correct += (double)correct;
}

const loss_table VARIANT(losses) = {
    {[LOSS_SQUARED] = squared, [LOSS_LOGISTIC] = logistic, [LOSS_SOFTMAX] = softmax}};
