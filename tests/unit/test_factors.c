/* The factorisation machine against its formula and finite differences, for every type and instruction set.
 */
#include "base/memory.h"
#include "base/random.h"
#include "kernel/exchange.h"
#include "model/factors.h"
#include "optim/optimizer.h"
#include "support/harness.h"

/* A dense row is a category of 4 codes, a number, a category of 3 codes and another number. The sparse rows
 * are the same features, but the first is empty. A pair is two categories, of 4 and 5 codes. */
enum { ROWS = 7, WIDTH = 4, FEATURES = 9, MOST_RANK = 32, ROOM = FEATURES * (MOST_RANK + 1) + 1 };

enum { MIXED, SPARSE, PAIRS, FORMS };

static const size_t ranks[] = {0, 3, 16, 21, MOST_RANK}, firsts[WIDTH] = {0, 4, 5, 8};
static const loss_kind losses[] = {LOSS_SQUARED, LOSS_LOGISTIC};
static const int64_t picked[ROWS] = {4, 0, 6, 1, 3, 2, 5};
static const double shifts[WIDTH] = {0, 2, 0, -1}, dense_factors[WIDTH] = {1, 0.5, 1, 2};
static const target_scaling target = {.shift = 1, .factor = 2};

typedef struct tiny_machine {
    size_t codes[WIDTH], size;
    factor_shape shape;
    model_spec spec;
    row_block block;
    double values[ROWS * WIDTH], labels[ROWS], sparse_factors[FEATURES];
    int64_t starts[ROWS + 1];
    int32_t columns[ROWS * WIDTH];
    double features[ROWS][FEATURES]; /* as the formula sees them */
    double x[ROOM], curvature;
    factor_pace paces[FEATURES + 1];
} tiny_machine;

static void draw_rows(tiny_machine *m, random_stream *stream)
{
    for (size_t i = 0, used = 0; i < ROWS; m->starts[++i] = (int64_t)used) {
        m->labels[i] = (double)random_below(stream, 2);
        for (size_t j = 0; j < MIN(m->spec.inputs, WIDTH) && !(m->spec.sparse && i == 0); j++, used++) {
            double value = m->codes[j] ? (double)random_below(stream, m->codes[j]) : random_normal(stream);
            size_t feature = firsts[j] + (m->codes[j] ? (size_t)value : 0);
            double scaled = m->codes[j] ? 1 : (value - shifts[j]) * dense_factors[j] / 2;
            m->features[i][feature] = scaled;
            m->columns[used] = (int32_t)feature;
            m->values[used] = m->spec.sparse ? scaled / m->sparse_factors[feature]
                              : m->codes[j]  ? value
                                             : scaled / dense_factors[j] + shifts[j];
        }
    }
}

static tiny_machine *draw_machine(int variant)
{
    random_stream stream = random_start(1, "test", (uint64_t)variant);
    tiny_machine *m = test_zeros(1, sizeof *m);
    int form = variant / 4 % FORMS;
    bool sparse = form == SPARSE;
    m->codes[0] = 4;
    m->codes[1] = form == PAIRS ? 5 : 0;
    m->codes[2] = 3;
    m->shape = (factor_shape){ranks[variant / 4 / FORMS], FEATURES, sparse ? NULL : m->codes};
    m->size = FEATURES * (m->shape.rank + 1) + 1;
    m->spec = (model_spec){.type = variant & 1 ? ELEMENT_F64 : ELEMENT_F32,
                           .factors = &m->shape,
                           .inputs = sparse          ? FEATURES
                                     : form == PAIRS ? 2
                                                     : WIDTH,
                           .loss = {losses[variant / 2 % 2], 1, &target, .weight_factor = 1},
                           .sparse = sparse,
                           .scale = {sparse ? NULL : shifts, sparse ? m->sparse_factors : dense_factors},
                           .largest_batch = ROWS};
    m->block = (row_block){ROWS,
                           m->spec.inputs,
                           ELEMENT_F64,
                           m->values,
                           sparse ? m->starts : NULL,
                           sparse ? m->columns : NULL,
                           .labels = m->labels};
    for (size_t j = 0; j <= FEATURES; j++)
        m->paces[j] = (factor_pace){1 + (float)j, 0.25F * (float)j, 2 + (float)j, 0.5F};
    for (size_t j = 0; j < FEATURES; j++)
        m->sparse_factors[j] = 0.5 + random_uniform(&stream);
    for (size_t i = 0; i < m->size; i++)
        m->x[i] = (double)(float)(0.2 * random_normal(&stream));
    draw_rows(m, &stream);
    return m;
}

static double score_by_formula(const tiny_machine *m, const double *row)
{
    size_t rank = m->shape.rank;
    double score = m->x[m->size - 1];
    for (size_t i = 0; i < FEATURES; i++) {
        score += m->x[FEATURES * rank + i] * row[i];
        for (size_t j = 0; j < i; j++)
            for (size_t k = 0; k < rank; k++)
                score += m->x[i * rank + k] * m->x[j * rank + k] * row[i] * row[j];
    }
    return score;
}

static double loss_by_formula(const tiny_machine *m, bool charged)
{
    size_t rank = m->shape.rank;
    double sum = 0;
    for (size_t i = 0; i < ROWS; i++) {
        double score = score_by_formula(m, m->features[i]);
        sum += m->spec.loss.kind == LOSS_SQUARED ? pow(score - target_scaled(&target, m->labels[i]), 2) / 2
                                                 : log1p(exp(m->labels[i] > 0 ? -score : score));
        for (size_t j = 0; charged && j < FEATURES; j++) {
            double length = squared_distance(ELEMENT_F64, rank, m->x + j * rank, NULL);
            if (m->features[i][j] != 0)
                sum += (m->paces[j].vector_charge * length +
                        m->paces[j].bias_charge * pow(m->x[FEATURES * rank + j], 2)) /
                       2;
        }
    }
    return sum / ROWS;
}

static double paced_difference(tiny_machine *m, size_t i)
{
    const double gap = 1e-5, at = m->x[i];
    size_t vectors = FEATURES * m->shape.rank;
    m->x[i] = at + gap;
    double above = loss_by_formula(m, true);
    m->x[i] = at - gap;
    double below = loss_by_formula(m, true);
    m->x[i] = at;
    return (above - below) / (2 * gap) *
           (i < vectors ? m->paces[i / m->shape.rank].vector_pace : m->paces[i - vectors].bias_pace);
}

static model *build(const tiny_machine *m, void *x)
{
    error err = {0};
    model *machine = NULL;
    factors_create(&m->spec, &(factor_steps){m->paces, WIDTH, 0.1, m->curvature}, &machine, &err);
    assert_ok(err);
    ck_assert_uint_eq(machine->size, m->size);
    elements_convert(m->size, ELEMENT_F64, m->x, m->spec.type, x);
    return machine;
}

/* Returns the loss, and leaves the change of a first step at a learning rate of 1 in x. That is zeroed
 * between the halves, as an exchange might change it. */
static double take_step(const tiny_machine *m, const char *rule_name, const batch *rows, double x[ROOM])
{
    error err = {0};
    settings s;
    optimizer *rule = NULL;
    settings_start(&s, FOR_TRAIN);
    settings_set(&s, "optimizer", rule_name, &err);
    optimizer_config config = optimizer_resolve(&s, &err);
    optimizer_create(&config, m->spec.type, m->size, &rule, &err);
    assert_ok(err);
    model *machine = build(m, x);
    double loss = model_forward_backward(machine, rows, x);
    memset(x, 0, ROOM * sizeof *x);
    model_apply_gradient(machine, optimizer_begin(rule, x, 1, 0));
    ck_assert(optimizer_finish(rule));
    optimizer_free(rule);
    settings_free(&s);
    model_free(machine);
    return loss;
}

/* That change is the gradient under both rules. SGD takes it entry by entry, and momentum needs it merged. */
static void check_step(tiny_machine *m, const char *rule_name)
{
    double x[ROOM], tolerance = m->spec.type == ELEMENT_F32 ? 2e-4 : 1e-7;
    ck_assert_double_eq_tol(take_step(m, rule_name, &(batch){&m->block, picked, ROWS}, x),
                            loss_by_formula(m, false), tolerance);
    double worst = 0;
    for (size_t i = 0; i < m->size; i++)
        worst = fmax(worst, fabs(scalar_get(m->spec.type, x, i) + paced_difference(m, i)));
    ck_assert_double_lt(worst, tolerance);
}

START_TEST(steps_match_finite_differences)
{
    tiny_machine *m = draw_machine(_i);
    for (int set = 0; set < ISA_COUNT; set++)
        if (isa_use((instruction_set)set)) {
            check_step(m, "sgd");
            check_step(m, "momentum");
        }
    free(m);
}
END_TEST

/* To the first order: a thousandth of the step closes a thousandth of the gap. */
START_TEST(a_step_that_would_overshoot_ends_at_the_target)
{
    tiny_machine *m = draw_machine(4 * _i + 1);
    double change[ROOM], *row = m->features[picked[0]], goal = target_scaled(&target, m->labels[picked[0]]);
    m->curvature = 1;
    for (size_t j = 0; j <= FEATURES; j++)
        m->paces[j] = (factor_pace){.vector_pace = 5, .bias_pace = j < FEATURES ? 3 : 0};
    take_step(m, "sgd", &(batch){&m->block, picked, 1}, change);
    double before = score_by_formula(m, row);
    for (size_t i = 0; i < m->size; i++)
        m->x[i] += change[i] / 1000;
    ck_assert_double_eq_tol(1000 * (score_by_formula(m, row) - before) / (goal - before), 1, 0.01);
    free(m);
}
END_TEST

START_TEST(predictions_match_the_formula)
{
    tiny_machine *m = draw_machine(_i);
    double x[ROOM], found[ROWS];
    for (int set = 0; set < ISA_COUNT && isa_use((instruction_set)set); set++) {
        model *machine = build(m, x);
        model_evaluate(machine, &(batch){&m->block, picked, ROWS}, x, &(model_score){0}, found);
        for (size_t i = 0; i < ROWS; i++) {
            double score = score_by_formula(m, m->features[picked[i]]);
            ck_assert_double_eq_tol(found[i],
                                    m->spec.loss.kind == LOSS_SQUARED ? target_predicted(&target, score)
                                                                      : 1 / (1 + exp(-score)),
                                    1e-5);
        }
        model_free(machine);
    }
    free(m);
}
END_TEST

START_TEST(a_value_that_is_no_code_counts_as_the_last)
{
    static const double values[] = {-1, 4, 1e300, 3};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        ck_assert_uint_eq(factors_code(values[i], 4), 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, steps_match_finite_differences, 0, 4 * FORMS * COUNT_OF(ranks));
    tcase_add_loop_test(tests, predictions_match_the_formula, 0, 4 * FORMS * COUNT_OF(ranks));
    tcase_add_loop_test(tests, a_step_that_would_overshoot_ends_at_the_target, 0, FORMS * COUNT_OF(ranks));
    tcase_add_test(tests, a_value_that_is_no_code_counts_as_the_last);
}
