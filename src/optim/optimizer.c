/* The table of optimizers, and their state. kernel/kernels/rule_*.c have the formulas. */
#include "optim/optimizer.h"

#include "base/memory.h"
#include "kernel/rule.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

#define DEFINE_VARIANT_OF(name)                                                                              \
    DECLARE_VARIANTS(update_rule, rule_##name);                                                              \
    static const update_rule *variant_of_##name(element_type type)                                           \
    {                                                                                                        \
        return CHOOSE_VARIANT(rule_##name, type);                                                            \
    }
EACH_OPTIMIZER(DEFINE_VARIANT_OF)

typedef struct optimizer_row {
    const char *name;
    const update_rule *(*variant)(element_type type); /* the variants differ only in their loops */
} optimizer_row;

#define OPTIMIZER_ROW(name) {#name, variant_of_##name},
static const optimizer_row optimizer_rows[] = {EACH_OPTIMIZER(OPTIMIZER_ROW)};

/* Lazy weight decay is flushed before it would shrink the weights by more than this share. */
static const double LARGEST_LAZY_DECAY = 0.01;

struct optimizer {
    update step;
    double clip;
    double shrinkage; /* of a weight by its penalty, for a unit of learning rate */
    void *state;
    size_t state_count, vector_bytes, factor_count;
};

static const optimizer_row *find_row(const settings *s, error *err)
{
    for (size_t i = 0; i < COUNT_OF(optimizer_rows); i++)
        if (strcmp(optimizer_rows[i].name, s->optimizer) == 0)
            return &optimizer_rows[i];
    fail(err, EASGD_ERR_INPUT, "unknown optimizer '%s'", s->optimizer);
    return NULL;
}

/* `place` is the constant's offset in rule_constants. */
static double usual_value(const optimizer_row *row, size_t place)
{
    return *(const double *)((const char *)&row->variant(ELEMENT_F64)->usual + place);
}

static void refuse_constant(const optimizer_row *chosen, const char *name, size_t place, error *err)
{
    char owners[COUNT_OF(optimizer_rows) * OPTION_CHOICE_SIZE] = "";
    size_t count = 0, used = 0;
    for (size_t i = 0; i < COUNT_OF(optimizer_rows); i++)
        count += usual_value(&optimizer_rows[i], place) > 0;
    for (const optimizer_row *row = optimizer_rows; count > 0; row++)
        if (usual_value(row, place) > 0) {
            count--;
            used += (size_t)snprintf(owners + used, sizeof owners - used, "%s%s", row->name,
                                     count > 1 ? ", "
                                     : count   ? " or "
                                               : "");
        }
    fail(err, EASGD_ERR_INPUT, "%s has no effect on the optimizer %s; set optimizer to %s%s", name,
         chosen->name, owners, place == offsetof(rule_constants, weight_decay) ? ", or use l2" : "");
}

#define CONSTANT(name, field)                                                                                \
    {                                                                                                        \
        name, offsetof(rule_constants, field), &s->field, s->given.field, &s->has.field                      \
    }

optimizer_config optimizer_resolve(settings *s, error *err)
{
    const optimizer_row *row = find_row(s, err);
    if (!row)
        return (optimizer_config){0};
    const struct {
        const char *name;
        size_t place;
        double *value;
        bool given, *has;
    } constants[] = {CONSTANT("momentum", momentum), CONSTANT("beta1", beta1), CONSTANT("beta2", beta2),
                     CONSTANT("epsilon", epsilon), CONSTANT("weight-decay", weight_decay)};
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        double usual = usual_value(row, constants[i].place);
        bool used = usual > 0;
        if (!used && constants[i].given && *constants[i].value != 0)
            refuse_constant(row, constants[i].name, constants[i].place, err);
        if (!used || !*constants[i].has)
            *constants[i].value = usual;
        *constants[i].has = used;
    }
    return (optimizer_config){row,
                              s->momentum,
                              s->beta1,
                              s->beta2,
                              s->epsilon,
                              s->weight_decay,
                              s->l2,
                              s->clip,
                              .adaptive = row->variant(ELEMENT_F64)->adaptive,
                              .accumulates = row->variant(ELEMENT_F64)->accumulates,
                              .by_matrices = row->variant(ELEMENT_F64)->matrix != NULL};
}

static void allocate_vectors(optimizer *rule, size_t n, error *err)
{
    update *step = &rule->step;
    size_t size = element_size(step->type);
    bool has_m = step->rule->has_m, has_v = step->rule->has_v;
    rule->vector_bytes = n * size;
    rule->state_count = (size_t)has_m + (size_t)has_v;
    if (rule->state_count > 0 && (rule->state = allocate(n, rule->state_count * size, err))) {
        step->m = has_m ? rule->state : NULL;
        step->v = has_v ? (char *)rule->state + (has_m ? n * size : 0) : NULL;
    }
    if (rule->clip > 0) {
        step->held = allocate(n, size, err);
        /* Room for a range per parameter, of which calloc maps only the few pages that get used. */
        step->held_ranges = calloc(n + 1, sizeof(held_range));
        if (!step->held_ranges)
            fail(err, EASGD_ERR_MEMORY, "not enough memory to clip a gradient of %zu parameters", n);
    }
}

easgd_status optimizer_create(const optimizer_config *config, element_type type, size_t n, optimizer **out,
                              error *err)
{
    optimizer *rule = allocate(1, sizeof *rule, err);
    *out = NULL;
    if (!rule)
        return err->status;
    rule->step = (update){
        .rule = config->rule->variant(type),
        .type = type,
        .constants = {config->momentum, config->beta1, config->beta2, config->epsilon, config->weight_decay},
        .l2 = config->l2,
        .m_correction = 1,
        .root_v_correction = 1};
    rule->clip = config->clip;
    rule->shrinkage = rule->step.l2 / (1 - config->momentum) + config->weight_decay;
    allocate_vectors(rule, n, err);
    if (failed(err))
        optimizer_free(rule);
    else
        *out = rule;
    return err->status;
}

easgd_status optimizer_set_matrices(optimizer *rule, const panel_matrix *matrices, size_t count, error *err)
{
    update *step = &rule->step;
    size_t size = element_size(step->type), scratch = 0;
    if (!step->rule->matrix || !(step->matrices = allocate(count, sizeof *matrices, err)))
        return err->status;
    for (const panel_matrix *each = matrices; each < matrices + count; each++) {
        if (!step->rule->takes(each))
            continue;
        step->matrices[step->matrix_count++] = *each;
        scratch = MAX(scratch, scratch_matrix_size(each));
        rule->factor_count += step->rule->factor_count ? step->rule->factor_count(each) : 0;
    }
    step->whole = allocate(1, rule->vector_bytes, err);
    step->factors = allocate(rule->factor_count, size, err);
    step->scratch = allocate(SCRATCH_MATRICES * scratch, size, err);
    return err->status;
}

void optimizer_free(optimizer *rule)
{
    if (!rule)
        return;
    free(rule->state);
    free(rule->step.held);
    free(rule->step.held_ranges);
    free(rule->step.matrices);
    free(rule->step.whole);
    free(rule->step.factors);
    free(rule->step.scratch);
    free(rule);
}

update *optimizer_begin(optimizer *rule, void *x, double learning_rate, int64_t step)
{
    update *next = &rule->step;
    next->x = x;
    next->learning_rate = learning_rate;
    next->wrote_bad = false;
    next->number = step;
    if (next->rule->corrects_bias) {
        next->m_correction = 1 / (1 - pow(next->constants.beta1, (double)step + 1));
        next->root_v_correction = 1 / sqrt(1 - pow(next->constants.beta2, (double)step + 1));
    }
    return next;
}

bool optimizer_finish(optimizer *rule)
{
    update *step = &rule->step;
    if (step->held)
        update_release(step, rule->clip);
    update_matrices(step);
    if (step->lazy.updated >= step->lazy.count ||
        step->lazy.learning_rate_sum * rule->shrinkage > LARGEST_LAZY_DECAY)
        update_flush(step);
    return !step->wrote_bad;
}

void optimizer_flush(optimizer *rule, void *x)
{
    rule->step.x = x;
    update_flush(&rule->step);
}

void optimizer_forget_direction(optimizer *rule)
{
    if (rule->step.m)
        memset(rule->step.m, 0, rule->vector_bytes);
}

void *optimizer_state(optimizer *rule, size_t *count)
{
    *count = rule->state_count;
    return rule->state;
}

void *optimizer_factors(optimizer *rule, size_t *count)
{
    *count = rule->factor_count;
    return rule->step.factors;
}
