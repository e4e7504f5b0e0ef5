/* Dense networks and their losses, against the reference and finite differences, on every instruction set. */
#include "base/memory.h"
#include "support/harness.h"
#include "support/network_checks.h"
#include <math.h>
#include <string.h>

/* Between them these take every path: narrow layers and panels, dense and masked products, both orders of the
 * gradient, folded centring, one chunk and several. */
static const trial trials[] = {
    {"", {1, 1, 1}, 1, 1, LOSS_SQUARED, .rows_type = ELEMENT_F64},
    {"", {1, 1, 13}, 1, 150, LOSS_SQUARED, .rows_type = ELEMENT_F32},
    {"", {1, 1, 37}, 1, 21, LOSS_LOGISTIC, ELEMENT_U8, .zeros = 0.5, .class_weights = true},
    {"", {1, 1, 1500}, 3, 7, LOSS_SOFTMAX, ELEMENT_F32, .unscaled = true},
    {"", {1, 1, 3}, 10, 64, LOSS_SOFTMAX, ELEMENT_U8, .class_weights = true},
    {"", {1, 1, 70}, 150, 33, LOSS_SOFTMAX, ELEMENT_U8, .zeros = 0.8, SMOOTH},
    {"dense37", {1, 1, 100}, 5, 1, LOSS_SOFTMAX, .rows_type = ELEMENT_F32},
    {"dense37", {1, 1, 100}, 5, 19, LOSS_SOFTMAX, ELEMENT_F64, SMOOTH},
    {"dense4,dense3", {1, 1, 9}, 1, 5, LOSS_SQUARED, ELEMENT_F64, .bias = 0.5},
    {"dense200,dense130", {1, 1, 40}, 1, 3, LOSS_LOGISTIC, ELEMENT_F32, .zeros = 0.7, .unscaled = true},
    {"dense130,dense170", {1, 1, 210}, 10, 64, LOSS_SOFTMAX, ELEMENT_U8, .zeros = 0.85, .bias = 0.3, KINKED},
    {"dense130,dense170", {1, 1, 210}, 10, 70, LOSS_SOFTMAX, ELEMENT_U8, .zeros = 0.4, .bias = -1, KINKED},
    {"dense300,dense20,dense129", {1, 1, 131}, 17, 130, LOSS_SOFTMAX, ELEMENT_F32, .bias = -0.8, KINKED},
    {"dense65", {1, 1, 50}, 1, 1101, LOSS_SQUARED, ELEMENT_F64, .zeros = 0.7, .bias = -0.5, SMOOTH},
    {"dense150", {1, 1, 900}, 4, 40, LOSS_SOFTMAX, ELEMENT_F32, .zeros = 0.8, .sparse = true},
    {"dense3",
     {1, 1, 64},
     1,
     300,
     LOSS_LOGISTIC,
     ELEMENT_F64,
     .zeros = 0.98,
     .sparse = true,
     .unscaled = true},
    {"dense5", {1, 1, 10}, 1, 8200, LOSS_SQUARED, ELEMENT_F32, .zeros = 0.7, .sparse = true},

    /* Activations */
    {"dense33,dense7", {1, 1, 5}, 3, 9, LOSS_SOFTMAX, ELEMENT_F32, GELU},
    {"dense7,dense33", {1, 1, 17}, 2, 9, LOSS_SQUARED, ELEMENT_F32, .activation = ACTIVATION_SILU},
    {"dense17,dense16", {1, 1, 16}, 1, 9, LOSS_LOGISTIC, ELEMENT_U8, .activation = ACTIVATION_TANH},
    {"dense45,dense19",
     {1, 1, 80},
     2,
     23,
     LOSS_SQUARED,
     ELEMENT_F32,
     GELU,
     .zeros = 0.9,
     .sparse = true,
     SMOOTH},

    /* Wide products in bfloat16: deeper than a block, with masks, and with folded centring */
    {"dense275,dense197", {1, 1, 531}, 3, 17, LOSS_SOFTMAX, ELEMENT_U8, GELU, .zeros = 0.95, SMOOTH},
    {"dense141,dropout0.9,dense133,dropout0.9",
     {1, 1, 33},
     129,
     131,
     LOSS_SQUARED,
     ELEMENT_F32,
     .activation = ACTIVATION_TANH,
     SMOOTH},
    {"dense201", {1, 1, 141}, 131, 67, LOSS_SOFTMAX, ELEMENT_F32, .bias = -3.5, SMOOTH},
    {"dense135", {1, 1, 301}, 2, 133, LOSS_SOFTMAX, ELEMENT_F32, .zeros = 0.8, .bias = -4, SMOOTH},
    {"dense140,dense270",
     {1, 1, 7},
     3,
     50,
     LOSS_SOFTMAX,
     ELEMENT_F32,
     .bias = -0.7,
     .unscaled = true,
     KINKED},

    /* Losses */
    {"", {1, 1, 6}, 5, 70, LOSS_SQUARED, ELEMENT_F32, .row_weights = true},
    {"", {1, 1, 6}, 37, 11, LOSS_HUBER, .rows_type = ELEMENT_F64},
    {"dense9", {1, 1, 6}, 3, 31, LOSS_HUBER, ELEMENT_F32, GELU, .row_weights = true, .logarithmic = true},
    {"dense9", {1, 1, 6}, 2, 31, LOSS_SQUARED, ELEMENT_F32, GELU, .logarithmic = true},
    {"dense9", {1, 1, 6}, 3, 31, LOSS_POISSON, ELEMENT_F32, GELU, .row_weights = true},
    {"",
     {1, 1, 6},
     1,
     70,
     LOSS_LOGISTIC,
     ELEMENT_F32,
     .smoothing = 0.2,
     .class_weights = true,
     .row_weights = true},
    {"",
     {1, 1, 6},
     19,
     70,
     LOSS_SOFTMAX,
     ELEMENT_F32,
     .smoothing = 0.1,
     .class_weights = true,
     .row_weights = true},
};

START_TEST(matches_the_reference) { check_against_reference(&trials[_i], 1); }
END_TEST

START_TEST(gradient_matches_finite_differences) { check_finite_differences(&trials[_i]); }
END_TEST

/* The starting parameters in the order of files. */
static double *start_of(const trial *asked, element_type type, uint64_t seed)
{
    problem *p = problem_create(asked, 0);
    model *net = problem_model(p, type);
    void *x = problem_parameters(p, net);
    model_initialise(net, seed, x);
    double *start = stored_doubles(net, x);
    free(x);
    model_free(net);
    problem_free(p);
    return start;
}

START_TEST(a_seed_gives_one_network_in_every_layout)
{
    const size_t count = 31 * 200 + 201 * 3;
    trial asked = {"dense200", {1, 1, 30}, 3, 2, LOSS_SOFTMAX, .rows_type = ELEMENT_F32};
    double *first = start_of(&asked, ELEMENT_F64, 1), *other = start_of(&asked, ELEMENT_F64, 2);
    asked.sparse = true;
    double *again = start_of(&asked, ELEMENT_F32, 1);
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
    const double wide = 16000001.5;
    const float narrow = 16000002;
    const trial asked = {"", {1, 1, 1}, 1, 1, LOSS_SQUARED, .rows_type = ELEMENT_F64};
    problem *p = problem_create(&asked, 0);
    *p->shift = 16000000.25;
    *p->factor = p->stored[0] = 1;
    p->stored[1] = 0;
    *p->targets = (target_scaling){.factor = 1};
    model *net = problem_model(p, ELEMENT_F32);
    void *x = problem_parameters(p, net);
    double output;
    model_evaluate(net, &(batch){&(row_block){1, 1, ELEMENT_F64, .values = &wide}, NULL, 1}, x, NULL,
                   &output);
    ck_assert_double_eq(output, 1.25);
    model_evaluate(net, &(batch){&(row_block){1, 1, ELEMENT_F32, .values = &narrow}, NULL, 1}, x, NULL,
                   &output);
    ck_assert_double_eq(output, 1.75);
    free(x);
    model_free(net);
    problem_free(p);
}
END_TEST

/* Rounded scores would be about a hundredth off, for a loss near 1e-5. */
START_TEST(scores_close_to_their_targets_are_not_rounded)
{
    const trial asked = {"dense64,dense64", {1, 1, 40}, 1, 32, LOSS_SQUARED, ELEMENT_U8, GELU};
    problem *p = problem_create(&asked, 0);
    setenv("EASGD_EMULATE_BFLOAT16", "1", 1);
    p->spec.rounds = true;
    p->rows.rows = NULL;
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        model *net = problem_model(p, ELEMENT_F32);
        void *x = problem_parameters(p, net);
        double predictions[32];
        model_evaluate(net, &p->rows, x, &(model_score){0}, predictions);
        memcpy(p->labels, predictions, sizeof predictions);
        ck_assert_double_lt(model_forward_backward(net, &p->rows, x), 1e-10);
        free(x);
        model_free(net);
    }
    problem_free(p);
}
END_TEST

static const trial spoilt[] = {
    {"dense130,dense130", {1, 1, 40}, 3, 19, LOSS_SOFTMAX, .rows_type = ELEMENT_F32},
    {"dense37,dense37,dropout,dense21,layernorm,res", {1, 1, 40}, 3, 19, LOSS_SOFTMAX, ELEMENT_F32, GELU},
    {"conv9,pool,conv5,norm,pool,dense7", {9, 9, 2}, 3, 5, LOSS_SOFTMAX, .rows_type = ELEMENT_F32},
    {"conv9,res,avgpool,conv5,globalmax", {5, 5, 2}, 1, 5, LOSS_SQUARED, ELEMENT_F32, GELU},
};

START_TEST(a_bad_weight_reaches_the_loss_and_spoils_no_later_step)
{
    problem *p = problem_create(&spoilt[_i / 2], 0);
    setenv("EASGD_EMULATE_BFLOAT16", "1", 1);
    p->spec.rounds = _i % 2;
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        model *net = problem_model(p, ELEMENT_F32);
        double loss, *before = problem_gradient(p, net, &loss), good = p->stored[0];
        p->stored[0] = NAN;
        void *x = problem_parameters(p, net);
        ck_assert_double_nan(model_forward_backward(net, &p->rows, x));
        p->stored[0] = good;
        double *after = problem_gradient(p, net, &loss);
        ck_assert_double_eq(relative_gap(p->stored_size, after, before), 0);
        free(x);
        free(before);
        free(after);
        model_free(net);
    }
    problem_free(p);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, matches_the_reference, 0, COUNT_OF(trials));
    tcase_add_loop_test(tests, gradient_matches_finite_differences, 0, COUNT_OF(trials));
    tcase_add_test(tests, a_seed_gives_one_network_in_every_layout);
    tcase_add_test(tests, a_large_shift_loses_no_digits);
    tcase_add_test(tests, scores_close_to_their_targets_are_not_rounded);
    tcase_add_loop_test(tests, a_bad_weight_reaches_the_loss_and_spoils_no_later_step, 0,
                        2 * COUNT_OF(spoilt));
}
