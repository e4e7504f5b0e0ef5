/* Vector kernels against plain loops, and losses at their extremes, on every instruction set. */
#include "base/memory.h"
#include "base/random.h"
#include "kernel/exchange.h"
#include "model/loss.h"
#include "support/harness.h"
#include <math.h>
#include <string.h>

enum { LONGEST = 5003 };

static const size_t lengths[] = {0, 1, 7, 16, 33, 100, LONGEST};

/* n values that start off any alignment and have a neighbour on each side, which no kernel may change. */
typedef struct sample {
    element_type type;
    size_t n;
    double plain[LONGEST + 2], storage[LONGEST + 2];
    void *values;
} sample;

/* Multiples of 1/8, on which every operation of these tests is exact. */
static void draw(sample *made, element_type type, size_t n, uint64_t seed)
{
    random_stream stream = random_start(seed, "sample", n);
    *made = (sample){.type = type, .n = n, .values = (char *)made->storage + element_size(type)};
    for (size_t i = 0; i < n + 2; i++)
        made->plain[i] = (double)random_below(&stream, 33) / 8 - 2;
    elements_convert(n + 2, ELEMENT_F64, made->plain, type, made->storage);
}

static void assert_as_plain(const sample *vector)
{
    static double found[LONGEST + 2];
    size_t differing = 0;
    elements_convert(vector->n + 2, vector->type, vector->storage, ELEMENT_F64, found);
    for (size_t i = 0; i < vector->n + 2; i++)
        differing += found[i] != vector->plain[i];
    ck_assert_uint_eq(differing, 0);
}

static void check_vectors(element_type type, size_t n)
{
    static sample x, y;
    draw(&x, type, n, 1);
    draw(&y, type, n, 2);
    double distance = 0, norm = 0;
    for (size_t i = 1; i <= n; i++) {
        double gap = x.plain[i] - y.plain[i];
        distance += gap * gap;
        norm += x.plain[i] * x.plain[i];
        x.plain[i] -= gap / 4;
        y.plain[i] += gap / 4;
        y.plain[i] = -2 * (3 * x.plain[i] + (y.plain[i] + 5 * x.plain[i]) / 2);
    }
    ck_assert_double_eq(squared_distance(type, n, x.values, y.values), distance);
    ck_assert_double_eq(squared_distance(type, n, x.values, NULL), norm);
    ck_assert_double_eq(elastic_exchange(type, n, 0.25, x.values, y.values), distance);
    vector_add(type, n, 5, x.values, y.values);
    vector_blend(type, n, 3, x.values, 0.5, y.values);
    vector_scale(type, n, -2, y.values);
    assert_as_plain(&x);
    assert_as_plain(&y);

    elements_convert(1, ELEMENT_F64, &(double){NAN}, type, (char *)x.values + n * element_size(type));
    ck_assert(all_finite(type, n, x.values));
    for (size_t i = 0; i < n; i += 1 + n / 41) {
        draw(&x, type, n, 1);
        elements_convert(1, ELEMENT_F64, &(double){i % 2 ? NAN : -INFINITY}, type,
                         (char *)x.values + (n - 1 - i) * element_size(type));
        ck_assert(!all_finite(type, n, x.values));
    }
}

static void check_mean_exchange(element_type type, size_t n)
{
    static sample x, anchor, center;
    draw(&x, type, n, 1);
    draw(&anchor, type, n, 2);
    draw(&center, type, n, 3);
    double distance = 0;
    for (size_t i = 1; i <= n; i++) {
        center.plain[i] += (x.plain[i] - anchor.plain[i]) / 2;
        double gap = x.plain[i] - center.plain[i];
        distance += gap * gap;
        anchor.plain[i] = x.plain[i] -= gap / 4;
    }
    ck_assert_double_eq(mean_exchange(type, n, 0.5, 0.25, x.values, anchor.values, center.values), distance);
    assert_as_plain(&x);
    assert_as_plain(&anchor);
    assert_as_plain(&center);
}

START_TEST(vector_kernels_match_plain_loops)
{
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        check_vectors(ELEMENT_F32, lengths[_i]);
        check_vectors(ELEMENT_F64, lengths[_i]);
        check_mean_exchange(ELEMENT_F32, lengths[_i]);
        check_mean_exchange(ELEMENT_F64, lengths[_i]);
    }
}
END_TEST

/* One row of two classes whose log-odds are z, as either loss sees it. */
static model_score score_row(element_type type, loss_kind kind, double z, double label, double *second)
{
    size_t outputs = kind == LOSS_SOFTMAX ? 2 : 1;
    double scores[2], probabilities[2];
    elements_convert(outputs, ELEMENT_F64, (double[]){0, z} + 2 - outputs, type, scores);
    loss_job job = {&(loss_config){.kind = kind, .outputs = outputs},
                    {&(row_block){1, .labels = &label}, NULL, 1},
                    scores,
                    outputs,
                    .multiplier = 1,
                    .predictions = probabilities};
    loss_apply(type, &job);
    *second = probabilities[outputs - 1];
    return job.sums;
}

START_TEST(losses_are_accurate_at_any_score)
{
    element_type type = _i & 1 ? ELEMENT_F32 : ELEMENT_F64;
    loss_kind kind = _i & 2 ? LOSS_SOFTMAX : LOSS_LOGISTIC;
    double tolerance = type == ELEMENT_F32 ? 5e-7 : 1e-15, second;
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        for (int eighths = -360; eighths <= 360; eighths++) {
            double z = eighths / 8.0, loss = fmax(z, 0) + log1p(exp(-fabs(z)));
            model_score sums = score_row(type, kind, z, 0, &second);
            ck_assert_double_eq_tol(sums.loss, loss, tolerance * (1 + loss));
            ck_assert_double_eq_tol(second * (1 + exp(-z)), 1, tolerance);
            ck_assert_double_eq(sums.correct, z <= 0);
        }
        ck_assert_double_eq(score_row(type, kind, -0x1p100, 1, &second).loss, 0x1p100);
        ck_assert_double_eq(second, 0);
        ck_assert_double_nan(score_row(type, kind, NAN, 0, &second).loss);
        model_score unknown = score_row(type, kind, 1, 2, &second);
        ck_assert(unknown.loss == 0 && unknown.correct == 0);
    }
}
END_TEST

START_TEST(a_mistyped_instruction_set_is_refused)
{
    error err = {0};
    setenv("EASGD_ISA", "baseline", 1);
    ck_assert_int_eq(isa_check_environment(&err), EASGD_OK);
    setenv("EASGD_ISA", "avx", 1);
    isa_check_environment(&err);
    unsetenv("EASGD_ISA");
    assert_failed(err, EASGD_ERR_INPUT, "EASGD_ISA is 'avx'");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, vector_kernels_match_plain_loops, 0, COUNT_OF(lengths));
    tcase_add_loop_test(tests, losses_are_accurate_at_any_score, 0, 4);
    tcase_add_test(tests, a_mistyped_instruction_set_is_refused);
}
