/* An ensemble against its members, each run as a network by itself; and the penalty on gates. */
#include "base/memory.h"
#include "model/ensemble.h"
#include "support/harness.h"
#include "support/problem.h"
#include <math.h>
#include <string.h>

enum { MEMBERS = 3, ROWS = 300 };

static const trial alone = {"embed2,dense9", {1, 1, 7},       1,         ROWS, LOSS_SQUARED,
                            ELEMENT_F64,     ACTIVATION_GELU, .codes = 4};

/* The same rows in both, each once. */
typedef struct pair {
    trial asked;
    problem *whole, *member;
    model *ensemble, *network;
} pair;

static void start(pair *both, fold_rule folds)
{
    both->asked = alone;
    both->asked.members = MEMBERS;
    both->whole = problem_create(&both->asked, 0);
    both->member = problem_create(&alone, 0);
    both->whole->rows.rows = both->member->rows.rows = NULL;
    both->whole->spec.folds = folds;
    both->ensemble = problem_model(both->whole, ELEMENT_F64);
    both->network = problem_model(both->member, ELEMENT_F64);
}

static void finish(pair *both)
{
    model_free(both->ensemble);
    model_free(both->network);
    problem_free(both->whole);
    problem_free(both->member);
}

/* Returns the member's parameters, for the network. */
static void *take_member(pair *both, size_t m)
{
    size_t each = both->member->stored_size;
    memcpy(both->member->stored, both->whole->stored + m * each, each * sizeof(double));
    return problem_parameters(both->member, both->network);
}

START_TEST(a_prediction_is_the_mean_of_the_members)
{
    pair both;
    double found[ROWS], own[ROWS], mean[ROWS] = {0};
    start(&both, FOLDS_BY_NUMBER);
    void *x = problem_parameters(both.whole, both.ensemble);
    model_evaluate(both.ensemble, &both.whole->rows, x, &(model_score){0}, found);
    for (size_t m = 0; m < MEMBERS; m++) {
        void *member = take_member(&both, m);
        model_evaluate(both.network, &both.member->rows, member, &(model_score){0}, own);
        for (size_t i = 0; i < ROWS; i++)
            mean[i] += own[i] / MEMBERS;
        free(member);
    }
    ck_assert_double_lt(relative_gap(ROWS, found, mean), 1e-13);
    free(x);
    finish(&both);
}
END_TEST

/* The one member to which that row alone gives no gradient, or MEMBERS if there is none. */
static size_t member_without(pair *both, int64_t row)
{
    size_t each = both->member->stored_size, found = MEMBERS;
    batch all = both->whole->rows;
    both->whole->rows = (batch){all.block, &row, 1};
    double loss, *gradient = problem_gradient(both->whole, both->ensemble, &loss);
    for (size_t m = 0; m < MEMBERS; m++)
        if (gradient[(m + 1) * each - 1] == 0) {
            ck_assert_uint_eq(found, MEMBERS);
            found = m;
        }
    both->whole->rows = all;
    free(gradient);
    return found;
}

START_TEST(each_member_steps_on_its_rows_and_is_scored_on_the_others)
{
    fold_rule rule = (fold_rule)_i;
    pair both;
    start(&both, rule);
    size_t each = both.member->stored_size;
    double loss, *gradient = problem_gradient(both.whole, both.ensemble, &loss);
    model_score expected = {0}, found = {0};
    for (size_t m = 0; m < MEMBERS; m++) {
        int64_t seen[ROWS], unseen[ROWS];
        size_t seen_count = 0, unseen_count = 0;
        for (int64_t row = 0; row < ROWS; row++)
            *(member_without(&both, row) == m ? &unseen[unseen_count++] : &seen[seen_count++]) = row;
        ck_assert_double_eq_tol((double)unseen_count, rule == FOLDS_NONE ? 0 : (double)ROWS / MEMBERS,
                                rule == FOLDS_BY_CONTENT ? 30 : 0.5);
        void *member = take_member(&both, m);
        model_evaluate(both.network, &(batch){&both.member->block, unseen, unseen_count}, member, &expected,
                       NULL);
        both.member->rows = (batch){&both.member->block, seen, seen_count};
        double *own = problem_gradient(both.member, both.network, &loss);
        ck_assert_double_lt(relative_gap(each, gradient + m * each, own), 1e-13);
        free(own);
        free(member);
    }
    void *x = problem_parameters(both.whole, both.ensemble);
    ensemble_evaluate_out_of_fold(both.ensemble, &both.whole->rows, x, &found);
    ck_assert_double_eq(found.weight, rule == FOLDS_NONE ? 0 : ROWS);
    ck_assert_double_eq_tol(found.loss, expected.loss, 1e-10);
    free(x);
    free(gradient);
    finish(&both);
}
END_TEST

START_TEST(gates_are_pushed_toward_zero_in_proportion_to_the_error)
{
    const double l1 = 0.25;
    problem *p = problem_create(&alone, 1);
    p->stored[1] *= -1;
    model *plain = problem_model(p, ELEMENT_F64);
    p->spec.gate_l1 = l1;
    model *penalised = problem_model(p, ELEMENT_F64);
    double loss, *without = problem_gradient(p, plain, &loss), *with = problem_gradient(p, penalised, &loss);
    for (size_t k = 0; k < p->stored_size; k++) {
        bool is_gate = k < p->plan.parameters.items[EMBEDDING_GATES].rows;
        ck_assert_double_eq_tol(with[k] - without[k],
                                is_gate ? copysign(l1 * sqrt(2 * loss), p->stored[k]) : 0, 1e-12);
    }
    free(without);
    free(with);
    model_free(plain);
    model_free(penalised);
    problem_free(p);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_prediction_is_the_mean_of_the_members);
    tcase_add_loop_test(tests, each_member_steps_on_its_rows_and_is_scored_on_the_others, FOLDS_NONE,
                        FOLDS_BY_CONTENT + 1);
    tcase_add_test(tests, gates_are_pushed_toward_zero_in_proportion_to_the_error);
}
