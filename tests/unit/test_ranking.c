/* The AUC in bounded memory. */
#include "base/random.h"
#include "predict/ranking.h"
#include "support/harness.h"
#include <math.h>

START_TEST(area_counts_pairs_with_ties_as_half)
{
    enum { ROWS = 300 };
    random_stream stream = random_start(1, "test", (uint64_t)_i);
    double scores[ROWS], wins = 0, pairs = 0;
    bool positive[ROWS];
    ranking order = {0};
    error err = {0};
    for (size_t i = 0; i < ROWS; i++) {
        positive[i] = random_uniform(&stream) < 0.3;
        scores[i] = round(3 * random_normal(&stream) + positive[i]);
        ranking_add(&order, scores[i], positive[i], &err);
    }
    for (size_t i = 0; i < ROWS; i++) {
        for (size_t j = 0; positive[i] && j < ROWS; j++) {
            pairs += !positive[j];
            wins += positive[j] ? 0 : (scores[i] > scores[j]) + 0.5 * (scores[i] == scores[j]);
        }
    }
    ck_assert_double_eq_tol(ranking_area(&order), wins / pairs, 1e-12);
    ranking_free(&order);
}
END_TEST

START_TEST(many_scores_take_bounded_memory)
{
    /* With n rows that alternate from a negative one, the area is 1/2 + 1/n. */
    enum { ROWS = 1200000 };
    ranking order = {0};
    error err = {0};
    for (int i = 0; i < ROWS; i++)
        ranking_add(&order, (double)i / ROWS, i % 2, &err);
    ck_assert_uint_lt(order.capacity, ROWS);
    ck_assert_double_eq_tol(ranking_area(&order), 0.5, 2.0 / ROWS);
    ranking_free(&order);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, area_counts_pairs_with_ties_as_half, 0, 4);
    tcase_add_test(tests, many_scores_take_bounded_memory);
}
