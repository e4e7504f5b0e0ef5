/* Networks against a plain loop and against finite differences, on every instruction set. */
#include "base/memory.h"
#include "base/random.h"
#include "kernel/rule.h"
#include "model/model.h"
#include "support/harness.h"
#include <math.h>
#include <string.h>

enum { MOST_LAYERS = 5, WIDEST = 1600 };

typedef struct trial {
    size_t widths[MOST_LAYERS + 1]; /* inputs to outputs, then zeros */
    loss_kind loss;
    element_type rows_type;
    size_t rows;
    double nonzero; /* share of the input */
    double bias;    /* of hidden units; a negative one leaves few of them active */
    bool sparse, unscaled, weighted;
} trial;

/* Between them these take every path: narrow layers and panels, dense and marked products, both orders of the
 * gradient, folded centring, one chunk and several. */
static const trial trials[] = {
    {{1, 1}, LOSS_SQUARED, ELEMENT_F64, 1, .nonzero = 1},
    {{13, 1}, LOSS_SQUARED, ELEMENT_F32, 150, .nonzero = 1},
    {{37, 1}, LOSS_LOGISTIC, ELEMENT_U8, 21, .nonzero = 0.5, .weighted = true},
    {{1500, 3}, LOSS_SOFTMAX, ELEMENT_F32, 7, .nonzero = 1, .unscaled = true},
    {{3, 10}, LOSS_SOFTMAX, ELEMENT_U8, 64, .nonzero = 1, .weighted = true},
    {{70, 150}, LOSS_SOFTMAX, ELEMENT_U8, 33, .nonzero = 0.2},
    {{100, 37, 5}, LOSS_SOFTMAX, ELEMENT_F32, 1, .nonzero = 1},
    {{100, 37, 5}, LOSS_SOFTMAX, ELEMENT_F64, 19, .nonzero = 1},
    {{9, 4, 3, 1}, LOSS_SQUARED, ELEMENT_F64, 5, .nonzero = 1, .bias = 0.5},
    {{40, 200, 130, 1}, LOSS_LOGISTIC, ELEMENT_F32, 3, .nonzero = 0.3, .unscaled = true},
    {{210, 130, 170, 10}, LOSS_SOFTMAX, ELEMENT_U8, 64, .nonzero = 0.15, .bias = 0.3},
    {{210, 130, 170, 10}, LOSS_SOFTMAX, ELEMENT_U8, 70, .nonzero = 0.6, .bias = -1},
    {{131, 300, 20, 129, 17}, LOSS_SOFTMAX, ELEMENT_F32, 130, .nonzero = 1, .bias = -0.8},
    {{50, 65, 1}, LOSS_SQUARED, ELEMENT_F64, 601, .nonzero = 0.3, .bias = -0.5},
    {{900, 150, 4}, LOSS_SOFTMAX, ELEMENT_F32, 40, .nonzero = 0.2, .sparse = true},
    {{64, 3, 1}, LOSS_LOGISTIC, ELEMENT_F64, 300, .nonzero = 0.02, .sparse = true, .unscaled = true},
    {{10, 5, 1}, LOSS_SQUARED, ELEMENT_F32, 8200, .nonzero = 0.3, .sparse = true},
};

typedef struct problem {
    const trial *plan;
    size_t layers;
    network_plan network;
    double shift[WIDEST], factor[WIDEST], class_weights[WIDEST];
    double *table, *labels, *stored; /* the rows as plain numbers; the parameters in the order of files */
    int64_t *order, *starts;
    int32_t *columns;
    void *values, *x;
    row_block block;
    batch rows;
    model *net;
} problem;

static void *zeros(size_t count, size_t size)
{
    void *made = allocate(count, size, &(error){0});
    ck_assert_ptr_nonnull(made);
    return made;
}

static void draw_rows(problem *p, random_stream *stream)
{
    const trial *plan = p->plan;
    size_t width = plan->widths[0], entries = 0, classes = MAX(plan->widths[p->layers], 2);
    double *kept = zeros(plan->rows * width, sizeof *kept);
    p->table = zeros(plan->rows * width, sizeof *p->table);
    p->columns = zeros(plan->rows * width, sizeof *p->columns);
    p->values = zeros(plan->rows * width, sizeof(double));
    p->starts = zeros(plan->rows + 1, sizeof *p->starts);
    p->labels = zeros(plan->rows, sizeof *p->labels);
    p->order = zeros(plan->rows, sizeof *p->order);
    for (size_t i = 0; i < plan->rows; i++) {
        for (size_t j = 0; j < width; j++) {
            double value =
                random_uniform(stream) < plan->nonzero ? (double)(1 + random_below(stream, 255)) : 0;
            value = p->table[i * width + j] = plan->rows_type == ELEMENT_U8 ? value : value / 128;
            p->columns[entries] = (int32_t)j;
            kept[entries] = value;
            entries += !plan->sparse || value != 0;
        }
        p->starts[i + 1] = (int64_t)entries;
        p->labels[i] =
            plan->loss == LOSS_SQUARED ? random_normal(stream) : (double)random_below(stream, classes);
        p->order[i] = (int64_t)random_below(stream, plan->rows);
    }
    elements_convert(entries, ELEMENT_F64, kept, plan->rows_type, p->values);
    free(kept);
    p->block = (row_block){
        plan->rows,         width, plan->rows_type, p->values, plan->sparse ? p->starts : NULL, p->columns,
        .labels = p->labels};
    p->rows = (batch){&p->block, p->order, plan->rows};
}

/* Puts p->stored into p->x, rounding it to the model's precision. */
static void load_parameters(problem *p)
{
    size_t count = p->net->stored_size;
    void *rounded = zeros(count, sizeof(double));
    elements_convert(count, ELEMENT_F64, p->stored, p->net->spec.type, rounded);
    elements_convert(count, p->net->spec.type, rounded, ELEMENT_F64, p->stored);
    model_from_stored(p->net, rounded, p->x);
    free(rounded);
}

static void draw_parameters(problem *p, random_stream *stream)
{
    const size_t *widths = p->plan->widths;
    double *next = p->stored = zeros(p->net->stored_size, sizeof *p->stored);
    p->x = zeros(p->net->size, sizeof(double));
    for (size_t l = 0; l < p->layers; l++) {
        for (size_t k = 0; k < widths[l] * widths[l + 1]; k++)
            *next++ = random_normal(stream) * sqrt(2 / (double)widths[l]);
        for (size_t j = 0; j < widths[l + 1]; j++)
            *next++ = p->plan->bias + 0.1 * random_normal(stream);
    }
    ck_assert_ptr_eq(next, p->stored + p->net->stored_size);
    load_parameters(p);
}

static problem *problem_create(const trial *plan, element_type type)
{
    problem *p = zeros(1, sizeof *p);
    random_stream stream = random_start(3, "network test", plan->rows);
    double unit = plan->rows_type == ELEMENT_U8 ? 128 : 1;
    layer_list list = {0};
    for (p->plan = plan; p->layers < MOST_LAYERS && plan->widths[p->layers + 1]; p->layers++)
        list.items[list.count++] = (listed_layer){.kind = LAYER_DENSE, .units = plan->widths[p->layers + 1]};
    list.count--;
    network_plan_make(&list, &(network_request){{1, 1, plan->widths[0]}, .outputs = plan->widths[p->layers]},
                      &p->network, &(error){0});
    static const target_scaling target = {.shift = 0.25, .factor = 2};
    for (size_t j = 0; j < WIDEST; j++) {
        p->shift[j] = plan->unscaled || plan->sparse ? 0 : unit * (j % 50 == 7 ? 9 : random_uniform(&stream));
        p->factor[j] = plan->unscaled ? 1 : (0.5 + random_uniform(&stream)) / unit;
        p->class_weights[j] = plan->weighted ? 2 * random_uniform(&stream) : 1;
    }
    model_spec spec = {
        .type = type,
        .plan = &p->network,
        .inputs = plan->widths[0],
        .loss = {plan->loss, plan->widths[p->layers], &target,
                 .class_weights = plan->weighted ? p->class_weights : NULL},
        .sparse = plan->sparse,
        .scale = {plan->unscaled || plan->sparse ? NULL : p->shift, plan->unscaled ? NULL : p->factor},
        .largest_batch = plan->rows};
    error err = {0};
    network_create(&spec, &p->net, &err);
    assert_ok(err);
    draw_rows(p, &stream);
    draw_parameters(p, &stream);
    return p;
}

static void problem_free(problem *p)
{
    void *arrays[] = {p->table, p->labels, p->stored, p->order, p->starts, p->columns, p->values, p->x};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    model_free(p->net);
    free(p);
}

/* The loss of one row's scores. Writes its predictions, and overwrites the scores with the derivative. */
static double plain_loss(const problem *p, double label, double *scores, double *outputs, double *correct)
{
    if (p->plan->loss == LOSS_SQUARED) {
        outputs[0] = scores[0] / 2 + 0.25;
        scores[0] -= (label - 0.25) * 2;
        return scores[0] * scores[0] / 2;
    }
    size_t count = p->plan->widths[p->layers], truth = (size_t)label, best = 0;
    double weight = p->class_weights[truth], total = 0;
    if (p->plan->loss == LOSS_LOGISTIC) {
        outputs[0] = 1 / (1 + exp(-scores[0]));
        *correct += (scores[0] > 0) == truth;
        scores[0] = weight * (outputs[0] - label);
        return -weight * log(truth ? outputs[0] : 1 - outputs[0]);
    }
    for (size_t j = 0; j < count; j++) {
        total += exp(scores[j]);
        best = scores[j] > scores[best] ? j : best;
    }
    *correct += best == truth;
    for (size_t j = 0; j < count; j++) {
        outputs[j] = exp(scores[j]) / total;
        scores[j] = weight * (outputs[j] - (j == truth));
    }
    return -weight * log(outputs[truth]);
}

/* Backpropagation as a textbook has it, for one row. Adds to the sums and the mean gradient. */
static void plain_row(const problem *p, size_t row, model_score *sums, double *outputs, double *gradient)
{
    static double signals[MOST_LAYERS + 1][WIDEST];
    const size_t *widths = p->plan->widths;
    size_t place = 0;
    for (size_t k = 0; k < widths[0]; k++)
        signals[0][k] = (p->table[row * widths[0] + k] - p->shift[k]) * p->factor[k];
    for (size_t l = 0; l < p->layers; place += (widths[l] + 1) * widths[l + 1], l++)
        for (size_t j = 0; j < widths[l + 1]; j++) {
            double sum = p->stored[place + widths[l] * widths[l + 1] + j];
            for (size_t k = 0; k < widths[l]; k++)
                sum += p->stored[place + j * widths[l] + k] * signals[l][k];
            signals[l + 1][j] = l + 1 < p->layers ? fmax(sum, 0) : sum;
        }
    sums->loss += plain_loss(p, p->labels[row], signals[p->layers], outputs, &sums->correct);
    for (size_t l = p->layers; l-- > 0;) {
        const double *deltas = signals[l + 1];
        place -= (widths[l] + 1) * widths[l + 1];
        for (size_t j = 0; j < widths[l + 1]; j++)
            gradient[place + widths[l] * widths[l + 1] + j] += deltas[j] / (double)p->rows.count;
        for (size_t k = 0; k < widths[l]; k++) {
            double back = 0;
            for (size_t j = 0; j < widths[l + 1]; j++) {
                gradient[place + j * widths[l] + k] += deltas[j] * signals[l][k] / (double)p->rows.count;
                back += deltas[j] * p->stored[place + j * widths[l] + k];
            }
            signals[l][k] = signals[l][k] > 0 ? back : 0;
        }
    }
}

/* The gradient in the order of files. x is spoilt between the halves, as an exchange would change it. */
static double *model_gradient(problem *p, double *loss)
{
    const model *net = p->net;
    size_t bytes = net->size * element_size(net->spec.type);
    void *collected = zeros(bytes, 1), *stored = zeros(bytes, 1);
    double *gradient = zeros(net->stored_size, sizeof *gradient);
    update collector = update_collector(net->spec.type, collected);
    *loss = model_forward_backward(p->net, &p->rows, p->x);
    memset(p->x, 0xff, bytes);
    model_apply_gradient(p->net, &collector);
    model_to_stored(net, collected, stored);
    elements_convert(net->stored_size, net->spec.type, stored, ELEMENT_F64, gradient);
    model_from_stored(net, stored, p->x);
    ck_assert_msg(memcmp(p->x, collected, bytes) == 0, "the padding has a gradient");
    load_parameters(p);
    free(collected);
    free(stored);
    return gradient;
}

static double relative_gap(size_t count, const double *found, const double *expected)
{
    double gap = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        gap += (found[i] - expected[i]) * (found[i] - expected[i]);
        size += expected[i] * expected[i];
    }
    return sqrt(gap / size);
}

static void compare_with_plain_loop(problem *p, double tolerance)
{
    size_t count = p->rows.count, width = p->net->spec.loss.outputs;
    double *outputs = zeros(2 * count * width, sizeof *outputs), *plain_outputs = outputs + count * width;
    double *plain_gradient = zeros(p->net->stored_size, sizeof *plain_gradient), loss;
    model_score sums = {0}, plain = {0};
    for (size_t i = 0; i < count; i++)
        plain_row(p, (size_t)p->order[i], &plain, plain_outputs + i * width, plain_gradient);
    model_evaluate(p->net, &p->rows, p->x, &sums, outputs);
    double *gradient = model_gradient(p, &loss);
    ck_assert_double_eq_tol(sums.loss / plain.loss, 1, tolerance);
    ck_assert_double_eq_tol(loss * (double)count / plain.loss, 1, tolerance);
    ck_assert_double_eq(sums.correct, plain.correct);
    ck_assert_double_lt(relative_gap(count * width, outputs, plain_outputs), tolerance);
    ck_assert_double_lt(relative_gap(p->net->stored_size, gradient, plain_gradient), tolerance);
    free(outputs);
    free(plain_gradient);
    free(gradient);
}

START_TEST(matches_a_plain_loop)
{
    for (instruction_set set = 0; set < ISA_COUNT; set++)
        for (element_type type = ELEMENT_F32; isa_use(set) && type <= ELEMENT_F64; type++) {
            problem *p = problem_create(&trials[_i], type);
            compare_with_plain_loop(p, type == ELEMENT_F32 ? 2e-5 : 1e-12);
            /* A shorter batch must not see what the longer one left behind. */
            p->rows.count = p->rows.count / 3 + 1;
            compare_with_plain_loop(p, type == ELEMENT_F32 ? 2e-5 : 1e-12);
            problem_free(p);
        }
}
END_TEST

START_TEST(gradient_matches_finite_differences)
{
    const double step = 1e-7;
    problem *p = problem_create(&trials[_i], ELEMENT_F64);
    random_stream stream = random_start(1, "places", 0);
    double loss, *gradient = model_gradient(p, &loss);
    for (size_t k = 0; k < 8; k++) {
        size_t place = k == 0 ? p->net->stored_size - 1 : random_below(&stream, p->net->stored_size);
        p->stored[place] += step;
        load_parameters(p);
        double above = model_forward_backward(p->net, &p->rows, p->x);
        p->stored[place] -= 2 * step;
        load_parameters(p);
        double below = model_forward_backward(p->net, &p->rows, p->x);
        p->stored[place] += step;
        ck_assert_double_eq_tol((above - below) / (2 * step), gradient[place], 1e-6 * (1 + loss));
    }
    free(gradient);
    problem_free(p);
}
END_TEST

/* The starting parameters in the order of files. */
static double *start_of(const trial *plan, element_type type, uint64_t seed)
{
    problem *p = problem_create(plan, type);
    double *start = zeros(p->net->stored_size, sizeof *start);
    model_initialise(p->net, seed, p->x);
    model_to_stored(p->net, p->x, p->stored);
    elements_convert(p->net->stored_size, type, p->stored, ELEMENT_F64, start);
    problem_free(p);
    return start;
}

START_TEST(a_seed_gives_one_network_in_every_layout)
{
    const size_t count = 31 * 200 + 201 * 3;
    trial plan = {{30, 200, 3}, LOSS_SOFTMAX, ELEMENT_F32, 2, .nonzero = 1};
    double *first = start_of(&plan, ELEMENT_F64, 1), *other = start_of(&plan, ELEMENT_F64, 2);
    plan.sparse = true;
    double *again = start_of(&plan, ELEMENT_F32, 1);
    ck_assert_double_lt(relative_gap(count, again, first), 1e-7);
    ck_assert_double_eq_tol(relative_gap(count, other, first), sqrt(2), 0.1);
    free(first);
    free(other);
    free(again);
}
END_TEST

/* Time stamps and the like: the digits that vary lie below float32's reach until the shift is taken off. */
START_TEST(a_large_shift_loses_no_digits)
{
    const double shift = 16000000.25, wide = 16000001.5;
    const float narrow = 16000002;
    static network_plan plan;
    network_plan_make(&(layer_list){0}, &(network_request){{1, 1, 1}, .outputs = 1}, &plan, &(error){0});
    model_spec spec = {ELEMENT_F32, .plan = &plan, .inputs = 1,
                       .loss = {LOSS_SQUARED, 1, .targets = &(target_scaling){.factor = 1}},
                       .scale = {&shift, NULL}};
    model *net;
    error err = {0};
    network_create(&spec, &net, &err);
    assert_ok(err);
    void *x = zeros(net->size, sizeof(float));
    model_from_stored(net, (float[]){1, 0}, x);
    double output;
    model_evaluate(net, &(batch){&(row_block){1, 1, ELEMENT_F64, .values = &wide}, NULL, 1}, x, NULL,
                   &output);
    ck_assert_double_eq(output, 1.25);
    model_evaluate(net, &(batch){&(row_block){1, 1, ELEMENT_F32, .values = &narrow}, NULL, 1}, x, NULL,
                   &output);
    ck_assert_double_eq(output, 1.75);
    free(x);
    model_free(net);
}
END_TEST

START_TEST(a_bad_weight_reaches_the_loss)
{
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        problem *p = problem_create(&(trial){{40, 130, 130, 3}, LOSS_SOFTMAX, ELEMENT_F32, 9, .nonzero = 1},
                                    ELEMENT_F32);
        p->stored[0] = NAN;
        load_parameters(p);
        ck_assert_double_nan(model_forward_backward(p->net, &p->rows, p->x));
        problem_free(p);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, matches_a_plain_loop, 0, COUNT_OF(trials));
    tcase_add_loop_test(tests, gradient_matches_finite_differences, 0, COUNT_OF(trials));
    tcase_add_test(tests, a_seed_gives_one_network_in_every_layout);
    tcase_add_test(tests, a_large_shift_loses_no_digits);
    tcase_add_test(tests, a_bad_weight_reaches_the_loss);
}
