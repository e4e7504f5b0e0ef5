/* Each loss by its definition. */
#include "support/reference.h"

#include <math.h>

static double target_loss(loss_kind kind, const target_scaling *scale, double target, double score,
                          double *prediction, double *derivative)
{
    double unscaled = score / scale->factor + scale->shift;
    *prediction = scale->logarithmic ? exp(unscaled)
                  : scale->floor > 0 ? fmax(unscaled, scale->floor)
                                     : unscaled;
    if (kind == LOSS_POISSON) {
        double count = target / exp(scale->shift), mean = exp(score);
        *derivative = mean - count;
        return (count > 0 ? count * log(count / mean) : 0) - (count - mean);
    }
    if (scale->logarithmic)
        target = log(target > 0 ? target : scale->floor);
    double gap = score - (target - scale->shift) * scale->factor, delta = scale->huber_delta;
    bool straight = kind == LOSS_HUBER && fabs(gap) > delta;
    *derivative = straight ? (gap > 0 ? delta : -delta) : gap;
    return straight ? delta * (fabs(gap) - delta / 2) : gap * gap / 2;
}

/* The derivatives are those of the smoothed label, and the loss that of the label itself. */
static double class_loss(const loss_config *config, size_t label, const double *scores, double *probabilities,
                         double *derivatives, bool *correct)
{
    if (config->kind == LOSS_LOGISTIC) {
        *probabilities = 1 / (1 + exp(-*scores));
        *derivatives = *probabilities - ((1 - config->smoothing) * (double)label + config->smoothing / 2);
        *correct = (*scores > 0) == label;
        return log1p(exp(label ? -*scores : *scores));
    }
    size_t best = 0;
    double total = 0;
    for (size_t j = 0; j < config->outputs; j++) {
        total += exp(scores[j]);
        best = scores[j] > scores[best] ? j : best;
    }
    for (size_t j = 0; j < config->outputs; j++) {
        probabilities[j] = exp(scores[j]) / total;
        derivatives[j] = probabilities[j] - ((1 - config->smoothing) * (j == label) +
                                             config->smoothing / (double)config->outputs);
    }
    *correct = best == label;
    return -log(probabilities[label]);
}

void reference_loss(const loss_config *config, const row_block *block, size_t row, const double *scores,
                    double *predictions, double *derivatives, model_score *sums)
{
    const double *labels = row_labels(block, row);
    double weight = block->layout.weighted ? row_weight(block, row) * config->weight_factor : 1, loss = 0;
    sums->weight += weight;
    if (loss_has_targets(config->kind)) {
        for (size_t k = 0; k < config->outputs; k++)
            loss += target_loss(config->kind, &config->targets[k], labels[k], scores[k], &predictions[k],
                                &derivatives[k]);
    } else {
        bool correct;
        loss = class_loss(config, (size_t)*labels, scores, predictions, derivatives, &correct);
        sums->correct += weight * correct;
        weight *= config->class_weights ? config->class_weights[(size_t)*labels] : 1;
    }
    sums->loss += weight * loss;
    for (size_t k = 0; k < config->outputs; k++)
        derivatives[k] *= weight;
}
