/* Each automatic setting on made-up facts, by its properties. */
#include "base/memory.h"
#include "support/harness.h"
#include "train/networks/early_stopping.h"
#include "train/resolve.h"
#include <math.h>
#include <string.h>

enum { WIDTH = 20 };

typedef struct made_up {
    double zeros[WIDTH], ones[WIDTH];
    statistics data;
    model_config config;
    training_facts facts;
} made_up;

static const struct {
    size_t classes;
    const char *asked, *chosen;
} kinds[] = {{0, NULL, "linear"},       {2, NULL, "logistic"}, {5, NULL, "softmax"},
             {2, "softmax", "softmax"}, {0, "mlp", "mlp"},     {5, "mlp", "mlp"}};
enum { LINEAR, LOGISTIC, CLASSIFYING_NETWORK = 5 };

/* Standardised, uncorrelated features, for one worker with plain SGD. Valid until the next call. */
static made_up *make_up(int kind, int64_t rows)
{
    static made_up made;
    error err = {0};
    model_config_free(&made.config);
    for (size_t j = 0; j < WIDTH; j++)
        made.ones[j] = 1;
    made.data = (statistics){.rows = rows,
                             .width = WIDTH,
                             .entries = rows * WIDTH,
                             .mean = made.zeros,
                             .variance = made.ones,
                             .largest = made.ones};
    schema columns = {.width = WIDTH, .labels = kinds[kind].classes ? LABELS_CLASSES : LABELS_TARGETS};
    for (size_t k = 0; k < kinds[kind].classes; k++)
        dictionary_add(&columns.classes, &"abcde"[k], 1, 1, &err);
    architecture_choose((model_request){.name = kinds[kind].asked}, &columns, &made.data, &made.config, &err);
    assert_ok(err);
    schema_free(&columns);
    made.facts = (training_facts){.config = &made.config,
                                  .data = &made.data,
                                  .curvature = {.largest_eigenvalue = 1,
                                                .mean_row = WIDTH,
                                                .heavy_row = WIDTH,
                                                .longest_row = 2 * WIDTH},
                                  .heaviest_class = 1,
                                  .workers = 1,
                                  .method = {.gain = 1, .tau = 1}};
    return &made;
}

static double learning_rate_of(const made_up *made)
{
    return hyperparameters_choose((hyperparameters){.batch = 32, .epochs = 5}, &made->facts).learning_rate;
}

START_TEST(the_model_follows_the_labels)
{
    const model_config *config = &make_up(_i, 1000)->config;
    ck_assert_str_eq(model_config_name(config), kinds[_i].chosen);
    ck_assert_int_eq(config->loss == LOSS_SQUARED, kinds[_i].classes == 0);
}
END_TEST

START_TEST(hidden_layers_grow_with_the_rows_unless_given)
{
    double before = 0;
    for (int64_t rows = 10; rows < 100000000; rows *= 3) {
        double values = make_up(CLASSIFYING_NETWORK, rows)->config.network.parameters.values;
        ck_assert_double_ge(values, before);
        before = values;
    }
    const made_up *made = make_up(LINEAR, 100);
    model_config config = {0};
    error err = {0};
    architecture_choose((model_request){.hidden = &(count_list){2, {7, 3}}}, &made->config.schema,
                        &made->data, &config, &err);
    assert_ok(err);
    ck_assert_double_eq(config.network.parameters.values, (WIDTH + 1) * 7 + 8 * 3 + 4);
    model_config_free(&config);
    architecture_choose((model_request){"linear", .hidden = &(count_list){1, {7}}}, &made->config.schema,
                        &made->data, &config, &err);
    assert_failed(err, EASGD_ERR_INPUT, "no hidden layers");
    model_config_free(&config);
}
END_TEST

START_TEST(the_parameter_table_has_no_gaps_and_penalises_only_weights)
{
    const model_config *config = &make_up(_i, 5000)->config;
    size_t end = 0;
    FOR_EACH_PARAMETER (each, &config->network.parameters) {
        ck_assert_uint_eq(each->offset, end);
        ck_assert_int_eq((each->flags & PARAMETER_PENALISED) != 0, strstr(each->name, ".weights") != NULL);
        end += parameter_size(each);
    }
    ck_assert_double_eq((double)end, config->network.parameters.values);
    ck_assert_uint_eq(model_config_find(config, PARAMETER_FIRST_LAYER | PARAMETER_WEIGHTS)->columns, WIDTH);
    ck_assert_uint_eq(model_config_find(config, PARAMETER_LAST_LAYER | PARAMETER_BIASES)->offset,
                      end - model_config_outputs(config));
}
END_TEST

START_TEST(precision_rises_for_a_large_offset)
{
    made_up *made = make_up(_i, 1000);
    ck_assert_int_eq(architecture_precision(&made->config, &made->data, ELEMENT_F32), ELEMENT_F32);
    double mean[WIDTH] = {[3] = 1e9};
    made->data.mean = mean;
    ck_assert_int_eq(architecture_precision(&made->config, &made->data, ELEMENT_F32), ELEMENT_F64);
}
END_TEST

START_TEST(a_classifier_is_whitened_only_when_rows_or_a_penalty_pin_it)
{
    const made_up *made = make_up(LOGISTIC, WIDTH);
    ck_assert_int_eq(architecture_precondition(&made->config, &made->data, 0), PRECONDITION_DIAGONAL);
    ck_assert_int_eq(architecture_precondition(&made->config, &made->data, 0.1), PRECONDITION_FULL);
    made = make_up(LOGISTIC, 10000);
    ck_assert_int_eq(architecture_precondition(&made->config, &made->data, 0), PRECONDITION_FULL);
    made = make_up(CLASSIFYING_NETWORK, 10000);
    ck_assert_int_eq(architecture_precondition(&made->config, &made->data, 0.1), PRECONDITION_DIAGONAL);
}
END_TEST

START_TEST(a_center_with_momentum_gets_workers_without_it)
{
    const model_config *config = &make_up(_i, 1000)->config;
    ck_assert_str_eq(
        architecture_optimizer(config, 1000, PRECONDITION_DIAGONAL, &(method_traits){.outer_momentum = true}),
        model_config_is_network(config) ? "adam" : "sgd");
}
END_TEST

START_TEST(the_optimizer_and_its_preconditioner_respect_what_is_given)
{
    static const char *const cases[][4] = {{"optimizer", "adagrad", "adagrad", "diagonal"},
                                           {"momentum", "0.5", "nesterov", "full"},
                                           {"beta2", "0.9", "adam", "diagonal"},
                                           {"lr", "0.1", "nesterov", "none"},
                                           {"precondition", "diagonal", "nesterov", "diagonal"},
                                           {"seed", "1", "sgd", "full"}};
    const made_up *made = make_up(LINEAR, 1000);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        settings s;
        error err = {0};
        settings_start(&s, FOR_TRAIN);
        settings_set(&s, cases[i][0], cases[i][1], &err);
        resolve_optimizer(&s, &made->config, &made->data, &err);
        assert_ok(err);
        ck_assert_str_eq(s.optimizer, cases[i][2]);
        ck_assert_str_eq(s.precondition, cases[i][3]);
        settings_free(&s);
    }
}
END_TEST

START_TEST(given_hyperparameters_are_kept)
{
    const training_facts *facts = &make_up(_i, 1000)->facts;
    hyperparameters chosen =
        hyperparameters_choose((hyperparameters){.batch = 7, .epochs = 1.5, .learning_rate = 0.12345}, facts);
    ck_assert(chosen.batch == 7 && chosen.epochs == 1.5 && chosen.learning_rate == 0.12345 &&
              chosen.steps == 0);
    chosen = hyperparameters_choose((hyperparameters){.steps = 9}, facts);
    ck_assert(chosen.steps == 9 && chosen.epochs == 0);
}
END_TEST

START_TEST(hyperparameters_are_bounded_and_the_batch_grows_with_the_rows)
{
    int64_t before = 1;
    for (int64_t rows = 1; rows < 2000; rows += rows / 4 + 1) {
        made_up *made = make_up(_i, rows);
        hyperparameters chosen = hyperparameters_choose((hyperparameters){0}, &made->facts);
        ck_assert(chosen.batch >= before && chosen.batch <= 2 * before && chosen.batch <= rows);
        ck_assert(chosen.epochs >= 2 && isfinite(chosen.epochs));
        ck_assert(chosen.learning_rate > 0 && isfinite(chosen.learning_rate));
        made->facts.workers = 8;
        ck_assert_int_le(hyperparameters_choose((hyperparameters){0}, &made->facts).batch, chosen.batch);
        before = chosen.batch;
    }
}
END_TEST

START_TEST(epochs_change_smoothly_with_the_rows)
{
    double before = 0;
    for (int64_t rows = 2000; rows < 100000000; rows += rows / 10) {
        double epochs =
            hyperparameters_choose((hyperparameters){.batch = 32}, &make_up(_i, rows)->facts).epochs;
        ck_assert(before == 0 || fabs(epochs - before) <= 0.1 * before + 1);
        before = epochs;
    }
}
END_TEST

START_TEST(the_learning_rate_falls_smoothly_with_the_curvature)
{
    made_up *made = make_up(_i, 5000);
    double first = learning_rate_of(made), before = first;
    for (int step = 0; step < 100; step++) {
        made->facts.curvature.largest_eigenvalue *= 1.1;
        double now = learning_rate_of(made);
        ck_assert(now <= before && now >= 0.8 * before);
        before = now;
    }
    ck_assert_double_lt(before, first / 100);
}
END_TEST

START_TEST(the_learning_rate_allows_for_the_method_and_the_schedule)
{
    made_up *made = make_up(_i / 2, 5000);
    made->facts.optimizer.adaptive = _i % 2;
    made->facts.workers = 4;
    double averaged = learning_rate_of(made);
    made->facts.method = (method_traits){.gain = 4, .tau = 1, .sums_workers = true};
    double summed = learning_rate_of(made);
    ck_assert_double_lt(summed, averaged / 3);
    made->facts.constant_schedule = true;
    ck_assert_double_lt(learning_rate_of(made), summed / 3);
}
END_TEST

START_TEST(few_rows_get_folds_and_many_a_growing_holdout)
{
    int64_t before = 0;
    ck_assert(early_stopping_rows(8) == 0 && early_stopping_folds(8) == 0);
    for (int64_t rows = 20; rows < 1000000000; rows += rows / 10) {
        int64_t held = early_stopping_rows(rows);
        int folds = early_stopping_folds(rows);
        ck_assert((held > 0) != (folds > 0));
        ck_assert(folds <= STOPPING_FOLDS && held <= rows / STOPPING_FOLDS && held >= before);
        before = held;
    }
}
END_TEST

START_TEST(a_given_length_or_holdout_is_kept)
{
    settings s;
    error err = {0};
    settings_start(&s, FOR_TRAIN);
    settings_set(&s, "model", "mlp", &err);
    ck_assert(resolve_stopping_rows(&s, &(schema){0}, 100000) > 0 && resolve_folds(&s, 100) > 0);
    settings_set(&s, _i ? "epochs" : "stop-holdout", "3", &err);
    assert_ok(err);
    ck_assert(resolve_stopping_rows(&s, &(schema){0}, 100000) == (_i ? 0 : 3) && resolve_folds(&s, 100) == 0);
    settings_free(&s);
}
END_TEST

void add_tests(TCase *tests)
{
    int count = (int)COUNT_OF(kinds);
    tcase_add_loop_test(tests, the_model_follows_the_labels, 0, count);
    tcase_add_test(tests, hidden_layers_grow_with_the_rows_unless_given);
    tcase_add_loop_test(tests, the_parameter_table_has_no_gaps_and_penalises_only_weights, 0, count);
    tcase_add_loop_test(tests, precision_rises_for_a_large_offset, 0, count);
    tcase_add_test(tests, a_classifier_is_whitened_only_when_rows_or_a_penalty_pin_it);
    tcase_add_loop_test(tests, a_center_with_momentum_gets_workers_without_it, 0, count);
    tcase_add_test(tests, the_optimizer_and_its_preconditioner_respect_what_is_given);
    tcase_add_loop_test(tests, given_hyperparameters_are_kept, 0, count);
    tcase_add_loop_test(tests, hyperparameters_are_bounded_and_the_batch_grows_with_the_rows, 0, count);
    tcase_add_loop_test(tests, epochs_change_smoothly_with_the_rows, 0, count);
    tcase_add_loop_test(tests, the_learning_rate_falls_smoothly_with_the_curvature, 0, count);
    tcase_add_loop_test(tests, the_learning_rate_allows_for_the_method_and_the_schedule, 0, 2 * count);
    tcase_add_test(tests, few_rows_get_folds_and_many_a_growing_holdout);
    tcase_add_loop_test(tests, a_given_length_or_holdout_is_kept, 0, 2);
}
