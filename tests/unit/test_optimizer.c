/* Optimizers against their published formulas, on every instruction set; clipping, sparse steps, schedules.
 */
#include "base/memory.h"
#include "base/random.h"
#include "kernel/variant.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"
#include "support/harness.h"
#include <math.h>
#include <string.h>

enum { SIZE = 301, WEIGHTS = 270 };

/* The first two steps from x = 1 at rate 0.1 with gradients 2 and -1, worked out from each paper. */
static const struct {
    const char *name;
    double first, second;
} rules[] = {
    {"sgd", 0.8, 0.9},           {"momentum", 0.8, 0.72}, /* velocities 2 and 0.8 */
    {"nesterov", 0.62, 0.648},                            /* directions 2 + 1.8 and -1 + 0.72 */
    {"adam", 0.9, 0.8733663},    /* (0.08 / 0.19) / sqrt(0.004996 / 0.001999) = 0.266337 */
    {"adamw", 0.899, 0.8714673}, /* as adam, after x *= 0.999 */
    {"rmsprop", 0, 0.4490133},   /* 2 / sqrt(0.04) and -1 / sqrt(0.0496) */
    {"adagrad", 0.9, 0.9447214}, /* 2 / sqrt(4) and -1 / sqrt(5) */
};

/* `options` is keys and values in turn, then NULL. */
static void set_all(settings *s, const char *const *options)
{
    error err = {0};
    for (; options && *options; options += 2)
        settings_set(s, options[0], options[1], &err);
    assert_ok(err);
}

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static optimizer *create(const char *name, element_type type, size_t n, const char *const *options)
{
    settings s;
    settings_start(&s, FOR_TRAIN);
    set_all(&s, OPTIONS("optimizer", name));
    set_all(&s, options);
    optimizer *rule;
    error err = {0};
    optimizer_config config = optimizer_resolve(&s, &(error){0});
    optimizer_create(&config, type, n, &rule, &err);
    assert_ok(err);
    settings_free(&s);
    return rule;
}

static bool take_step(optimizer *rule, size_t n, double *x, const double *gradient, double rate, int64_t step)
{
    update_range(optimizer_begin(rule, x, rate, step), 0, n, gradient, true);
    return optimizer_finish(rule);
}

START_TEST(two_steps_match_worked_values)
{
    optimizer *rule = create(rules[_i].name, ELEMENT_F64, 1, NULL);
    double x = 1;
    ck_assert(take_step(rule, 1, &x, &(double){2}, 0.1, 0));
    ck_assert_double_eq_tol(x, rules[_i].first, 2e-7);
    ck_assert(take_step(rule, 1, &x, &(double){-1}, 0.1, 1));
    ck_assert_double_eq_tol(x, rules[_i].second, 2e-7);
    optimizer_free(rule);
}
END_TEST

typedef struct plain_state {
    double x, m, v;
} plain_state;

static void plain_step(const char *name, plain_state *at, double g, bool weight, double rate, int t)
{
    g += weight ? 0.3 * at->x : 0;
    if (!strcmp(name, "momentum") || !strcmp(name, "nesterov")) {
        at->m = 0.9 * at->m + g;
        g = !strcmp(name, "momentum") ? at->m : g + 0.9 * at->m;
    } else if (!strncmp(name, "adam", 4)) {
        at->x -= weight && !strcmp(name, "adamw") ? rate * 0.01 * at->x : 0;
        at->m = 0.9 * at->m + 0.1 * g;
        at->v = 0.999 * at->v + 0.001 * g * g;
        g = at->m / (1 - pow(0.9, t)) / (sqrt(at->v / (1 - pow(0.999, t))) + 1e-8);
    } else if (!strcmp(name, "rmsprop")) {
        at->v = 0.99 * at->v + 0.01 * g * g;
        g /= sqrt(at->v) + 1e-8;
    } else if (!strcmp(name, "adagrad")) {
        at->v += g * g;
        g /= sqrt(at->v) + 1e-10;
    }
    at->x -= rate * g;
}

/* Weights in ranges of uneven length, and biases as a list in falling order. */
static void hand_over_in_pieces(update *step, element_type type, const double *gradient,
                                random_stream *stream)
{
    double values[SIZE], halves[SIZE];
    int32_t offsets[SIZE];
    for (size_t first = 0, count; first < WEIGHTS; first += count) {
        count = 1 + random_below(stream, MIN(WEIGHTS - first, 70));
        elements_convert(count, ELEMENT_F64, gradient + first, type, values);
        update_range(step, first, count, values, true);
    }
    for (int32_t k = 0; k < SIZE - WEIGHTS; k++) {
        offsets[k] = SIZE - WEIGHTS - 1 - k;
        halves[k] = gradient[WEIGHTS + offsets[k]] / 2;
    }
    elements_convert(SIZE - WEIGHTS, ELEMENT_F64, halves, type, values);
    update_listed(step, WEIGHTS, SIZE - WEIGHTS, offsets, values, 2);
}

/* Gradients have a norm near 17.3, so that limit clips about half of them. */
static void compare_with_plain_loop(const char *name, element_type type, bool clipped)
{
    optimizer *rule =
        create(name, type, SIZE, clipped ? OPTIONS("l2", "0.3", "clip", "17.3") : OPTIONS("l2", "0.3"));
    random_stream stream = random_start(1, "gradients", 0);
    plain_state plain[SIZE] = {{0}};
    double x[SIZE] = {0}, found[SIZE], gradient[SIZE];
    for (int t = 1; t <= 20; t++) {
        double norm = 0, rate = 0.05 / t;
        for (size_t i = 0; i < SIZE; i++)
            norm = hypot(norm, gradient[i] = random_normal(&stream));
        hand_over_in_pieces(optimizer_begin(rule, x, rate, t - 1), type, gradient, &stream);
        ck_assert(optimizer_finish(rule));
        for (size_t i = 0; i < SIZE; i++)
            plain_step(name, &plain[i], gradient[i] * (clipped ? fmin(1, 17.3 / norm) : 1), i < WEIGHTS, rate,
                       t);
    }
    elements_convert(SIZE, type, x, ELEMENT_F64, found);
    for (size_t i = 0; i < SIZE; i++)
        ck_assert_double_eq_tol(found[i], plain[i].x, type == ELEMENT_F32 ? 2e-6 : 1e-14);
    optimizer_free(rule);
}

START_TEST(pieces_match_a_plain_loop)
{
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++)
        for (int variant = 0; variant < 4; variant++)
            compare_with_plain_loop(rules[_i].name, variant & 1 ? ELEMENT_F32 : ELEMENT_F64, variant & 2);
}
END_TEST

START_TEST(reports_what_is_not_finite)
{
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++)
        for (size_t place = 0; place < SIZE; place += 25) {
            optimizer *rule =
                create(rules[_i].name, ELEMENT_F64, SIZE, place % 3 ? NULL : OPTIONS("clip", "1"));
            double x[SIZE] = {0}, gradient[SIZE] = {0};
            gradient[place] = place % 2 ? NAN : INFINITY;
            random_stream stream = random_start(1, "pieces", place);
            hand_over_in_pieces(optimizer_begin(rule, x, 0.1, 0), ELEMENT_F64, gradient, &stream);
            ck_assert(!optimizer_finish(rule));
            optimizer_free(rule);
        }
}
END_TEST

START_TEST(a_square_that_overflows_is_reported)
{
    optimizer *rule = create("adagrad", ELEMENT_F64, 1, NULL);
    ck_assert(!take_step(rule, 1, &(double){0}, &(double){1e200}, 0.1, 0));
    optimizer_free(rule);
}
END_TEST

START_TEST(state_never_rests_among_subnormal_numbers)
{
    optimizer *rule = create("nesterov", ELEMENT_F64, 1, NULL);
    double x = 0;
    size_t vectors;
    for (int t = 0; t < 1000; t++)
        take_step(rule, 1, &x, &(double){t == 0 ? 1e-290 : 0}, 0.1, t);
    ck_assert_double_eq(*(double *)optimizer_state(rule, &vectors), 0);
    ck_assert_uint_eq(vectors, 1);
    optimizer_free(rule);
}
END_TEST

/* Step t has the loss (x[j] - 1)^2 / 2 for j = t % USED, so with l2 = 1 / USED the optimum is 1/2 there. */
START_TEST(a_penalty_that_is_put_off_has_the_same_optimum)
{
    enum { USED = 10, STEPS = 20000 };
    const char *name = rules[_i].name;
    optimizer *rule = create(name, ELEMENT_F64, SIZE, OPTIONS("l2", "0.1", "weight-decay", "0"));
    double x[SIZE], peak = !strcmp(name, "adagrad") ? 0.3 : 0.02;
    for (size_t i = 0; i < SIZE; i++)
        x[i] = 2;
    for (int32_t t = 0; t < STEPS; t++) {
        int32_t j = t % USED;
        update *step = optimizer_begin(rule, x, peak * (STEPS - t) / STEPS, t);
        update_listed(step, 0, 1, &j, &(double){x[j] - 1}, 1);
        update_penalise_later(step, 0, WEIGHTS);
        ck_assert(optimizer_finish(rule));
    }
    optimizer_flush(rule, x);
    for (size_t i = 0; i < SIZE; i++)
        ck_assert_double_eq_tol(x[i], i < USED ? 0.5 : i < WEIGHTS ? 0 : 2, 0.003);
    optimizer_free(rule);
}
END_TEST

START_TEST(a_flush_applies_lazy_decay_once)
{
    optimizer *rule = create("sgd", ELEMENT_F64, SIZE, OPTIONS("l2", "0.001"));
    double x[SIZE] = {1};
    for (int t = 0; t < 3; t++) {
        update_penalise_later(optimizer_begin(rule, x, 0.5, t), 0, SIZE);
        ck_assert(optimizer_finish(rule));
    }
    ck_assert_double_eq(x[0], 1);
    for (int again = 0; again < 2; again++) {
        optimizer_flush(rule, x);
        ck_assert_double_eq_tol(x[0], 1 / 1.0015, 1e-15);
    }
    optimizer_free(rule);
}
END_TEST

START_TEST(constants_are_options)
{
    optimizer *rule = create("adam", ELEMENT_F64, 1, OPTIONS("beta1", "0", "beta2", "0", "epsilon", "1"));
    double x = 0;
    take_step(rule, 1, &x, &(double){3}, 1, 0);
    take_step(rule, 1, &x, &(double){-1}, 1, 1);
    ck_assert_double_eq_tol(x, -3.0 / 4 + 1.0 / 2, 1e-15);
    optimizer_free(rule);

    settings s;
    error err = {0};
    settings_start(&s, FOR_TRAIN);
    set_all(&s, OPTIONS("optimizer", "sgd", "momentum", "0.5"));
    optimizer_resolve(&s, &err);
    assert_failed(err, EASGD_ERR_INPUT, "momentum has no effect on the optimizer sgd");
    settings_free(&s);
}
END_TEST

static schedule schedule_of(const char *const *options)
{
    settings s;
    settings_start(&s, FOR_TRAIN);
    set_all(&s, OPTIONS("lr", "2"));
    set_all(&s, options);
    schedule plan = schedule_from(&s, 1000);
    settings_free(&s);
    return plan;
}

START_TEST(schedules_rise_then_take_their_shape)
{
    static const struct {
        const char *name;
        double two_thirds, usual_warmup;
    } shapes[] = {{"constant", 1, 0},
                  {"linear", 1.0 / 3, 0.05},
                  {"cosine", 0.25, 0.05},
                  {"step", 0.1, 0.05},
                  {"inverse-sqrt", 0.12216944, 0.05}};
    ck_assert_double_eq(schedule_of(OPTIONS("schedule", shapes[_i].name)).warmup, shapes[_i].usual_warmup);
    schedule plan = schedule_of(OPTIONS("schedule", shapes[_i].name, "warmup", "0.1"));
    ck_assert_double_eq_tol(schedule_learning_rate(&plan, 0, 0.025), 0.5, 1e-12);
    ck_assert_double_eq_tol(schedule_learning_rate(&plan, 0.1, 0.2), 2, 1e-12);
    ck_assert_double_eq_tol(schedule_learning_rate(&plan, 0.7, 0.8), 2 * shapes[_i].two_thirds, 1e-7);
    ck_assert_double_eq(schedule_learning_rate(&plan, 0, 1), 2);
    ck_assert_double_gt(schedule_learning_rate(&plan, nextafter(1, 0), 1), 0);
}
END_TEST

START_TEST(only_an_automatic_warm_up_is_limited_in_steps)
{
    settings s;
    settings_start(&s, FOR_TRAIN);
    ck_assert_double_eq_tol(schedule_from(&s, 1e9).warmup * 1e9, 200, 1e-9);
    set_all(&s, OPTIONS("warmup", "0.05"));
    ck_assert_double_eq(schedule_from(&s, 1e9).warmup, 0.05);
    settings_free(&s);
}
END_TEST

START_TEST(a_time_limit_cools_only_a_run_that_it_cuts_short)
{
    schedule plan = schedule_of(OPTIONS("schedule", "linear"));
    for (int percent = 0; percent < 100; percent++) {
        double share = percent / 100.0;
        ck_assert_double_ge(schedule_ceiling(&plan, share),
                            schedule_learning_rate(&plan, share, share + 0.01));
    }
    ck_assert_double_eq_tol(schedule_ceiling(&plan, 0.85), 1, 1e-12);
    ck_assert(schedule_ceiling(&plan, 1.1) > 0 && schedule_ceiling(&plan, 1.1) < 0.01);
    plan = schedule_of(OPTIONS("schedule", "constant"));
    ck_assert_double_eq(schedule_ceiling(&plan, 0.99), 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, two_steps_match_worked_values, 0, COUNT_OF(rules));
    tcase_add_loop_test(tests, pieces_match_a_plain_loop, 0, COUNT_OF(rules));
    tcase_add_loop_test(tests, reports_what_is_not_finite, 0, COUNT_OF(rules));
    tcase_add_loop_test(tests, a_penalty_that_is_put_off_has_the_same_optimum, 0, COUNT_OF(rules));
    tcase_add_test(tests, a_square_that_overflows_is_reported);
    tcase_add_test(tests, state_never_rests_among_subnormal_numbers);
    tcase_add_test(tests, a_flush_applies_lazy_decay_once);
    tcase_add_test(tests, constants_are_options);
    tcase_add_loop_test(tests, schedules_rise_then_take_their_shape, 0, 5);
    tcase_add_test(tests, only_an_automatic_warm_up_is_limited_in_steps);
    tcase_add_test(tests, a_time_limit_cools_only_a_run_that_it_cuts_short);
}
