/* Routes the pieces of a gradient to the rule, or holds them back for clipping. */
#include "kernel/rule.h"

#include "base/memory.h"
#include "kernel/exchange.h"
#include <math.h>
#include <string.h>

DECLARE_VARIANTS(update_rule, rule_sgd);

/* Notes where the next `count` held values belong. */
static void note_range(update *step, size_t first, size_t count, bool penalised)
{
    step->held_count += count;
    while (count > 0) {
        uint32_t part = (uint32_t)MIN(count, UINT32_MAX);
        step->held_ranges[step->range_count++] =
            (held_range){.first = first, .count = part, .penalised = penalised};
        first += part;
        count -= part;
    }
}

static void *held_at(const update *step, size_t place)
{
    return (char *)step->held + place * element_size(step->type);
}

static void apply_or_keep(update *step, size_t first, size_t count, const void *gradient, bool penalised)
{
    for (const panel_matrix *each = step->matrices; each && each < step->matrices + step->matrix_count;
         each++)
        if (first - each->first < each->count) {
            memcpy((char *)step->whole + first * element_size(step->type), gradient,
                   count * element_size(step->type));
            return;
        }
    step->rule->range(step, first, count, gradient, penalised);
}

void update_range(update *step, size_t first, size_t count, const void *gradient, bool penalised)
{
    step->lazy.updated += count;
    if (!step->held) {
        apply_or_keep(step, first, count, gradient, penalised);
        return;
    }
    memcpy(held_at(step, step->held_count), gradient, count * element_size(step->type));
    note_range(step, first, count, penalised);
}

void update_listed(update *step, size_t first, size_t count, const int32_t *offsets, const void *values,
                   double multiplier)
{
    step->lazy.updated += count;
    if (!step->held) {
        step->rule->listed(step, first, count, offsets, values, multiplier);
        return;
    }
    void *copy = memset(held_at(step, step->held_count), 0, count * element_size(step->type));
    vector_add(step->type, count, multiplier, values, copy);
    for (size_t k = 0; k < count; k++)
        note_range(step, first + (size_t)offsets[k], 1, false);
}

void update_penalise_later(update *step, size_t first, size_t count)
{
    if (step->l2 == 0 && step->constants.weight_decay == 0)
        return;
    step->lazy.first = first;
    step->lazy.count = count;
    step->lazy.learning_rate_sum += step->learning_rate;
}

bool update_is_additive(const update *step) { return step->rule->additive && !step->held; }

update update_collector(element_type type, void *gradient)
{
    return (update){.rule = CHOOSE_VARIANT(rule_sgd, type),
                    .type = type,
                    .x = gradient,
                    .learning_rate = -1,
                    .m_correction = 1};
}

void update_release(update *step, double longest)
{
    double norm = sqrt(squared_distance(step->type, step->held_count, step->held, NULL));
    step->wrote_bad |= !isfinite(norm);
    if (norm > longest)
        vector_scale(step->type, step->held_count, longest / norm, step->held);
    for (size_t k = 0, place = 0; k < step->range_count; place += step->held_ranges[k++].count) {
        const held_range *next = &step->held_ranges[k];
        apply_or_keep(step, next->first, next->count, held_at(step, place), next->penalised);
    }
    step->held_count = step->range_count = 0;
}

void update_flush(update *step)
{
    if (step->lazy.learning_rate_sum > 0)
        step->rule->flush(step);
    step->lazy = (lazy_decay){0};
}

void update_matrices(update *step)
{
    char *factors = step->factors;
    for (size_t k = 0; k < step->matrix_count; k++) {
        step->rule->matrix(step, &step->matrices[k], factors);
        if (step->rule->factor_count)
            factors += step->rule->factor_count(&step->matrices[k]) * element_size(step->type);
    }
}
