/* The optimizers, their constants (PyTorch's defaults) and their state. kernel/rule.h has the formulas. */
#include "optim/optimizer.h"

#include "base/memory.h"
#include "kernel/rule.h"
#include <math.h>
#include <string.h>

/* A constant of zero is one that the optimizer does not have. */
typedef struct optimizer_row {
    const char *name;
    rule_kind kind;
    double momentum, beta1, beta2, epsilon, weight_decay;
} optimizer_row;

static const optimizer_row optimizer_rows[] = {
    {"sgd", .kind = RULE_SGD},
    {"momentum", .kind = RULE_MOMENTUM, .momentum = 0.9},
    {"nesterov", .kind = RULE_NESTEROV, .momentum = 0.9},
    {"adam", .kind = RULE_ADAM, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8},
    {"adamw", .kind = RULE_ADAM, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8, .weight_decay = 0.01},
    {"rmsprop", .kind = RULE_RMSPROP, .beta2 = 0.99, .epsilon = 1e-8},
    {"adagrad", .kind = RULE_ADAGRAD, .epsilon = 1e-10},
};

/* A penalty that was put off is paid before it would shrink the weights by more than this share. */
static const double LARGEST_LAZY_DECAY = 0.01;

struct optimizer {
    update step;
    double clip;
    double shrinkage; /* of a weight by its penalty, for a unit of learning rate */
    void *state;
    size_t state_count, vector_bytes;
};

static const optimizer_row *find_row(const settings *s, error *err)
{
    for (size_t i = 0; i < COUNT_OF(optimizer_rows); i++)
        if (strcmp(optimizer_rows[i].name, s->optimizer) == 0)
            return &optimizer_rows[i];
    fail(err, EASGD_ERR_INPUT, "unknown optimizer '%s'", s->optimizer);
    return NULL;
}

optimizer_config optimizer_resolve(settings *s, error *err)
{
    const optimizer_row *row = find_row(s, err);
    if (!row)
        return (optimizer_config){0};
    const struct {
        const char *name, *owners;
        double usual, *value;
        bool given, *has;
    } constants[] = {
        {"momentum", "momentum or nesterov", row->momentum, &s->momentum, s->given.momentum,
         &s->has.momentum},
        {"beta1", "adam or adamw", row->beta1, &s->beta1, s->given.beta1, &s->has.beta1},
        {"beta2", "adam, adamw or rmsprop", row->beta2, &s->beta2, s->given.beta2, &s->has.beta2},
        {"epsilon", "adam, adamw, rmsprop or adagrad", row->epsilon, &s->epsilon, s->given.epsilon,
         &s->has.epsilon},
        {"weight-decay", "adamw, or use l2", row->weight_decay, &s->weight_decay, s->given.weight_decay,
         &s->has.weight_decay},
    };
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        bool used = constants[i].usual > 0;
        if (!used && constants[i].given && *constants[i].value != 0)
            fail(err, EASGD_ERR_INPUT, "%s has no effect on the optimizer %s; set optimizer to %s",
                 constants[i].name, row->name, constants[i].owners);
        if (!used || !*constants[i].has)
            *constants[i].value = constants[i].usual;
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
                              .adaptive = row->epsilon > 0,
                              .accumulates = row->epsilon > 0 && row->beta2 == 0};
}

static void allocate_vectors(optimizer *rule, bool has_m, bool has_v, size_t n, error *err)
{
    update *step = &rule->step;
    size_t size = element_size(step->type);
    rule->vector_bytes = n * size;
    rule->state_count = (size_t)has_m + (size_t)has_v;
    if (rule->state_count > 0 && (rule->state = allocate(n, rule->state_count * size, err))) {
        step->m = has_m ? rule->state : NULL;
        step->v = has_v ? (char *)rule->state + (has_m ? n * size : 0) : NULL;
    }
    if (rule->clip > 0) {
        step->held = allocate(n, size, err);
        /* Room for a piece per parameter, of which calloc maps only the few pages that get used. */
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
    const optimizer_row *row = config->rule;
    rule->step = (update){.kernels = &CHOOSE_VARIANT(rules, type)->of[row->kind],
                          .kind = row->kind,
                          .type = type,
                          .beta1 = row->momentum > 0 ? config->momentum : config->beta1,
                          .beta2 = config->beta2,
                          .epsilon = config->epsilon,
                          .l2 = config->l2,
                          .decay = config->weight_decay,
                          .m_correction = 1,
                          .root_v_correction = 1};
    rule->clip = config->clip;
    rule->shrinkage = rule->step.l2 / (1 - config->momentum) + rule->step.decay;
    allocate_vectors(rule, row->momentum > 0 || row->beta1 > 0, row->epsilon > 0, n, err);
    if (failed(err))
        optimizer_free(rule);
    else
        *out = rule;
    return err->status;
}

void optimizer_free(optimizer *rule)
{
    if (!rule)
        return;
    free(rule->state);
    free(rule->step.held);
    free(rule->step.held_ranges);
    free(rule);
}

update *optimizer_begin(optimizer *rule, void *x, double learning_rate, int64_t step)
{
    update *next = &rule->step;
    next->x = x;
    next->learning_rate = learning_rate;
    next->wrote_bad = false;
    if (next->kind == RULE_ADAM) {
        next->m_correction = 1 / (1 - pow(next->beta1, (double)step + 1));
        next->root_v_correction = 1 / sqrt(1 - pow(next->beta2, (double)step + 1));
    }
    return next;
}

bool optimizer_finish(optimizer *rule)
{
    update *step = &rule->step;
    if (step->held)
        update_release(step, rule->clip);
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
