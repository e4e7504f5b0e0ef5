/* The sparse models against the dense ones on the same rows, for every loss, type and instruction set. */
#include "base/memory.h"
#include "base/random.h"
#include "kernel/rule.h"
#include "model/preconditioned.h"
#include "model/sparse.h"
#include "model/sparse_kernels.h"
#include "optim/optimizer.h"
#include "support/harness.h"
#include <math.h>

/* The first row is full, and longer than the loops' stage; the second is empty. */
enum {
    ROWS = 9,
    WIDTH = 300,
    MOST_OUTPUTS = 19,
    MOST_STORED = (WIDTH + 1) * MOST_OUTPUTS,
    ROOM = 4 * MOST_STORED
};

static const struct {
    loss_kind loss;
    bool weighted;
    size_t outputs;
} kinds[] = {{LOSS_SQUARED, false, 1}, {LOSS_LOGISTIC, false, 1},
             {LOSS_SOFTMAX, false, 3}, {LOSS_SOFTMAX, false, MOST_OUTPUTS},
             {LOSS_HUBER, true, 3},    {LOSS_POISSON, false, 2},
             {LOSS_LOGISTIC, true, 1}};

static double full[ROWS * WIDTH], values[ROWS * WIDTH], labels[ROWS * MOST_OUTPUTS], factors[WIDTH],
    start[MOST_STORED];
static int64_t starts[ROWS + 1];
static int32_t columns[ROWS * WIDTH];
static const int64_t picked[ROWS] = {4, 0, 8, 1, 3, 2, 7, 5, 6};
static row_block dense_rows = {ROWS, WIDTH, ELEMENT_F64, full, .labels = labels};
static row_block sparse_rows = {ROWS, WIDTH, ELEMENT_F64, values, starts, columns, .labels = labels};

static model_spec draw_problem(int variant)
{
    random_stream stream = random_start(1, "test", (uint64_t)variant);
    static network_plan plan;
    static target_scaling targets[MOST_OUTPUTS];
    size_t outputs = kinds[variant / 4].outputs;
    bool has_targets = loss_has_targets(kinds[variant / 4].loss);
    error err = {0};
    network_plan_make(&(layer_list){0}, &(network_request){{1, 1, WIDTH}, .outputs = outputs}, &plan, &err);
    assert_ok(err);
    for (size_t k = 0; k < outputs; k++)
        targets[k] = (target_scaling){.shift = 1, .factor = 2, .huber_delta = 0.5};
    dense_rows.layout = sparse_rows.layout =
        (label_layout){has_targets ? outputs : 1, kinds[variant / 4].weighted};
    for (size_t i = 0; i < ROWS * label_width(dense_rows.layout); i++)
        labels[i] = (double)random_below(&stream, has_targets ? 2 : MAX(outputs, 2));
    model_spec spec = {.type = variant & 1 ? ELEMENT_F64 : ELEMENT_F32,
                       .plan = &plan,
                       .inputs = WIDTH,
                       .loss = {kinds[variant / 4].loss, outputs, targets, .weight_factor = 1.5},
                       .scale = {.factor = variant & 2 ? factors : NULL},
                       .largest_batch = ROWS};
    for (size_t i = 0; i < ROWS; i++) {
        starts[i + 1] = starts[i];
        for (size_t j = 0; j < WIDTH; j++) {
            bool stored = i == 0 || (i > 1 && random_uniform(&stream) < 0.1);
            values[starts[i + 1]] = full[i * WIDTH + j] = stored ? random_normal(&stream) : 0;
            columns[starts[i + 1]] = (int32_t)j;
            starts[i + 1] += stored;
            factors[j] = 0.5 + random_uniform(&stream);
        }
    }
    for (size_t i = 0; i < MOST_STORED; i++)
        start[i] = 0.1 * random_normal(&stream);
    return spec;
}

/* Takes two steps from `start`, frees the model, and writes where they end in the stored order. */
static double two_steps(model *shape, const char *rule_name, double l2, double *end)
{
    static _Alignas(64) double x[ROOM], stored[MOST_STORED];
    error err = {0};
    settings s;
    optimizer *rule = NULL;
    settings_start(&s, FOR_TRAIN);
    settings_set(&s, "optimizer", rule_name, &err);
    s.l2 = l2;
    optimizer_config config = optimizer_resolve(&s, &(error){0});
    optimizer_create(&config, shape->spec.type, shape->size, &rule, &err);
    assert_ok(err);
    ck_assert_uint_le(shape->size, ROOM);
    elements_convert(shape->stored_size, ELEMENT_F64, start, shape->spec.type, stored);
    model_from_stored(shape, stored, x);
    double loss = 0;
    batch rows = {shape->spec.sparse ? &sparse_rows : &dense_rows, picked, ROWS};
    for (int step = 0; step < 2; step++) {
        shape->upcoming = (batch){rows.block, picked + step, ROWS - 2}; /* a right guess, then a wrong one */
        loss = model_forward_backward(shape, &rows, x);
        model_apply_gradient(shape, optimizer_begin(rule, x, 0.01, step));
        ck_assert(optimizer_finish(rule));
    }
    optimizer_flush(rule, x);
    model_to_stored(shape, x, stored);
    elements_convert(shape->stored_size, shape->spec.type, stored, ELEMENT_F64, end);
    optimizer_free(rule);
    settings_free(&s);
    model_free(shape);
    return loss;
}

static model *build(model_spec spec, bool sparse, const double *charges)
{
    error err = {0};
    model *shape = NULL;
    spec.sparse = sparse;
    if (sparse)
        sparse_create(&spec, charges, &shape, &err);
    else
        network_create(&spec, &shape, &err);
    assert_ok(err);
    return shape;
}

static double found[MOST_STORED], expected[MOST_STORED];

static void assert_same_end(const model_spec *spec, double tolerance)
{
    double worst = 0;
    for (size_t i = 0; i < (WIDTH + 1) * spec->loss.outputs; i++)
        worst = isfinite(found[i]) ? fmax(worst, fabs(found[i] - expected[i])) : INFINITY;
    ck_assert_double_lt(worst, tolerance + (spec->type == ELEMENT_F32 ? 1e-6 : 1e-13));
}

/* SGD takes the rows one by one, and Nesterov their sum. */
START_TEST(steps_match_the_dense_model)
{
    static const char *const rules[] = {"sgd", "nesterov"};
    model_spec spec = draw_problem(_i);
    for (int set = 0; set < ISA_COUNT; set++) {
        for (size_t i = 0; i < COUNT_OF(rules) && isa_use((instruction_set)set); i++) {
            double loss = two_steps(build(spec, false, NULL), rules[i], 0, expected);
            ck_assert_double_eq_tol(two_steps(build(spec, true, NULL), rules[i], 0, found), loss, 1e-5);
            assert_same_end(&spec, 0);
        }
    }
}
END_TEST

/* The penalty moves a weight by about 2e-4 here, and the ways to pay it differ in the second order. */
START_TEST(every_way_to_pay_l2_agrees)
{
    const double l2 = 0.1;
    model_spec spec = draw_problem(_i);
    double charges[WIDTH], penalties[WIDTH];
    for (size_t j = 0; j < WIDTH; j++) {
        int rows = 0;
        for (size_t i = 0; i < ROWS; i++)
            rows += full[i * WIDTH + j] != 0;
        charges[j] = l2 * ROWS / rows;
        penalties[j] = l2;
    }
    two_steps(build(spec, false, NULL), "sgd", l2, expected);
    two_steps(build(spec, true, NULL), "sgd", l2, found);
    assert_same_end(&spec, 5e-5);
    two_steps(build(spec, true, charges), "sgd", l2, found);
    assert_same_end(&spec, 5e-5);
    for (int sparse = 0; sparse < 2; sparse++) {
        error err = {0};
        model *shape = build(spec, sparse, NULL);
        preconditioned_wrap(&shape, &(preconditioner){.penalties = penalties}, &err);
        two_steps(shape, "sgd", l2, found);
        assert_same_end(&spec, 0);
    }
}
END_TEST

/* Its rows overflow the stage, one of them by itself, and its steps round the factors and charges. */
START_TEST(a_wide_step_is_its_formula)
{
    enum { WIDE = 300000, LONG_ROWS = 3 };
    static const int64_t ends[LONG_ROWS + 1] = {0, 5000, 5000 + 2 * STAGED_ENTRIES,
                                                5001 + 2 * STAGED_ENTRIES};
    static const double classes[LONG_ROWS] = {1, 0, 1};
    static double scales[WIDE], charges[WIDE], entries[WIDE], x[WIDE + 1], before[WIDE + 1];
    static int32_t places[WIDE];
    random_stream stream = random_start(1, "test", 0);
    for (size_t j = 0; j < WIDE; j++) {
        scales[j] = 0.5 + random_uniform(&stream);
        charges[j] = 10 * random_uniform(&stream);
        entries[j] = random_normal(&stream);
        before[j] = 0.01 * random_normal(&stream);
        places[j] = (int32_t)(13 * j % WIDE);
    }
    row_block block = {LONG_ROWS, WIDE, ELEMENT_F64, entries, ends, places, .labels = classes};
    model_spec spec = {.type = _i ? ELEMENT_F64 : ELEMENT_F32,
                       .inputs = WIDE,
                       .loss = {LOSS_LOGISTIC, 1},
                       .scale = {.factor = scales},
                       .largest_batch = LONG_ROWS};
    for (int set = 0; set < ISA_COUNT && isa_use((instruction_set)set); set++) {
        model *wide = build(spec, true, charges);
        update step = update_collector(spec.type, x);
        double found_chances[LONG_ROWS], folded_chances[LONG_ROWS], worst = 0;
        elements_convert(WIDE + 1, ELEMENT_F64, before, spec.type, x);
        model_evaluate(wide, &(batch){&block, .count = LONG_ROWS}, x, &(model_score){0}, found_chances);
        sparse_fold(wide, x, 1e9);
        model_evaluate(wide, &(batch){&block, .count = LONG_ROWS}, x, &(model_score){0}, folded_chances);
        sparse_unfold(wide);
        model_forward_backward(wide, &(batch){&block, .count = LONG_ROWS}, x);
        model_apply_gradient(wide, &step);
        for (size_t i = 0; i < LONG_ROWS; i++) {
            double score = 0;
            for (int64_t k = ends[i]; k < ends[i + 1]; k++)
                score += entries[k] * scales[places[k]] * before[places[k]];
            double chance = 1 / (1 + exp(-score));
            ck_assert_double_eq_tol(found_chances[i], chance, 1e-5);
            ck_assert_double_eq_tol(folded_chances[i], chance, 1e-5);
            for (int64_t k = ends[i]; k < ends[i + 1]; k++) {
                size_t j = (size_t)places[k];
                double gradient =
                    ((chance - classes[i]) * entries[k] * scales[j] + charges[j] * before[j]) / LONG_ROWS;
                worst = fmax(worst, fabs(scalar_get(spec.type, x, j) - before[j] - gradient));
            }
        }
        ck_assert_double_lt(worst, spec.type == ELEMENT_F32 ? 5e-3 : 1e-12);
        model_free(wide);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, steps_match_the_dense_model, 0, 4 * COUNT_OF(kinds));
    tcase_add_loop_test(tests, a_wide_step_is_its_formula, 0, 2);
    tcase_add_loop_test(tests, every_way_to_pay_l2_agrees, 0, 4 * COUNT_OF(kinds));
}
