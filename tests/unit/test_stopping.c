/* The stopping rules and the history, on made-up evaluations. */
#include "base/memory.h"
#include "engine/history.h"
#include "engine/stopping/stopping.h"
#include "support/harness.h"
#include <math.h>

static const stopping_config no_rules = {NAN, NAN, .total = 1000, .baseline_loss = 1};

/* Evaluation i is at step 10 i and position 100 i. Returns the first that ends the run, or `count`. */
static size_t first_stop(const stopping_config *rules, const double *losses, size_t count,
                         stopping_state *state, stop_decision *decision, error *err)
{
    *state = stopping_start();
    for (size_t i = 0; i < count; i++) {
        evaluated_center latest = {.at = {.samples = 100 * (int64_t)i, .steps = 10 * (int64_t)i},
                                   .scores = {losses[i], losses[i], 1 - losses[i]},
                                   .stopping_loss = NAN,
                                   .finite = true};
        stopping_add_losses(state, losses[i], 100);
        if ((*decision = stopping_check(rules, state, &latest, err)).reason)
            return i;
    }
    return count;
}

START_TEST(each_rule_ends_the_run_at_its_place_with_its_model)
{
    static const double losses[] = {1, 0.6, 0.4, 0.3, 0.35, 0.349, 0.5, 0.6, 0.7, 0.8};
    struct {
        stopping_config rules;
        const char *reason;
        size_t place;
        double model;
    } cases[] = {{no_rules, NULL, 10, 0.8},      {no_rules, "target", 2, 0.4},
                 {no_rules, "target", 3, 0.3},   {no_rules, "patience", 5, 0.3},
                 {no_rules, "patience", 6, 0.3}, {no_rules, "min-change", 5, 0.349},
                 {no_rules, NULL, 10, 0.8}};
    cases[1].rules.target_loss = 0.45;
    cases[2].rules.target_accuracy = 0.65;
    cases[3].rules.patience = 200;
    cases[4].rules.holds_out = true;
    cases[5].rules.min_change = cases[6].rules.min_change = 0.01;
    cases[5].rules.window = cases[6].rules.window = 10;
    cases[6].rules.warmup_steps = 50;
    error err = {0};
    stopping_state state;
    stop_decision decision;
    ck_assert_uint_eq(first_stop(&cases[_i].rules, losses, COUNT_OF(losses), &state, &decision, &err),
                      cases[_i].place);
    ck_assert_pstr_eq(decision.reason ? decision.reason->name : NULL, cases[_i].reason);
    ck_assert_double_eq(state.model.train_loss, cases[_i].model);
    ck_assert(stop_reason_of(stop_reason_number(decision.reason)) == decision.reason);
}
END_TEST

START_TEST(a_divergence_leaves_the_last_good_model)
{
    double losses[] = {1, 0.5, 4, _i ? NAN : 2e6};
    error err = {0};
    stopping_state state;
    stop_decision decision;
    ck_assert_uint_eq(first_stop(&no_rules, losses, 4, &state, &decision, &err), 3);
    assert_failed(err, EASGD_ERR_DIVERGED, "lower lr");
    ck_assert(decision.reason == &stop_diverged && state.model.train_loss == 0.5);
}
END_TEST

START_TEST(the_history_has_a_row_for_each_step_and_can_go_back)
{
    error err = {0};
    history traces;
    history_create(2, 50, 1, &traces, &err);
    for (int i = 0; i < 4; i++) {
        progress at = {.samples = 100 * MIN(i, 2), .steps = MIN(i, 2), .seconds = i};
        history_add_center(&traces, &at, (scores){i, NAN, NAN}, &(double){10 * i}, &err);
        worker_report report = {{[WORKER_NUMBER] = i % 2, [WORKER_SECONDS] = i, [WORKER_LOSS] = i},
                                .loss_count = i};
        history_add_report(&traces, &report, &err);
    }
    assert_ok(err);
    ck_assert(traces.center.count == 3 && traces.parameters.count == 3 && traces.parameters.values[2] == 30);
    ck_assert_double_eq(series_row(&traces.center, 2)[CENTER_EPOCH], 4);
    ck_assert_double_eq(history_recent_loss(&traces), (2 * 2 + 3 * 3) / 5.0);

    history_rewind(&traces, &(progress){.samples = 100, .seconds = 1});
    ck_assert(traces.center.count == 2 && traces.parameters.count == 2 && traces.workers.count == 2);
    ck_assert(isnan(history_recent_loss(&traces)) && isnan(history_scores(&traces, 2).train_loss));
    history_free(&traces);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_rule_ends_the_run_at_its_place_with_its_model, 0, 7);
    tcase_add_loop_test(tests, a_divergence_leaves_the_last_good_model, 0, 2);
    tcase_add_test(tests, the_history_has_a_row_for_each_step_and_can_go_back);
}
