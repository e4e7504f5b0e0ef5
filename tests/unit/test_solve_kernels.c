/* The kernels of least squares against plain loops, in every instruction set; and the sampling of rows. */
#include "base/memory.h"
#include "base/random.h"
#include "solve/gram.h"
#include "solve/rows/row_sampler.h"
#include "support/harness.h"
#include <math.h>
#include <string.h>

enum { MOST_ROWS = 1031, MOST_COLUMNS = 101 };

static const struct {
    size_t rows, n;
} shapes[] = {{1, 1}, {3, 2}, {7, 8}, {9, 17}, {MOST_ROWS, 5}, {191, 49}, {192, MOST_COLUMNS}};

/* One matrix, with about half of its entries zero, in both layouts. */
static struct {
    double dense[MOST_ROWS * MOST_COLUMNS], values[MOST_ROWS * MOST_COLUMNS], b[MOST_ROWS];
    double v[LANE_COUNT * MOST_COLUMNS], scratch[2 * LANE_COUNT * MOST_COLUMNS];
    int32_t columns[MOST_ROWS * MOST_COLUMNS];
    int64_t starts[MOST_ROWS + 1];
} made;

static row_block make_rows(size_t which, bool sparse)
{
    size_t rows = shapes[which].rows, n = shapes[which].n;
    random_stream draws = random_start(which, "test", 0);
    int64_t entries = 0;
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < n; j++) {
            made.dense[i * n + j] = random_uniform(&draws) < 0.5 ? random_normal(&draws) : 0;
            made.values[entries] = made.dense[i * n + j];
            made.columns[entries] = (int32_t)j;
            entries += made.dense[i * n + j] != 0;
        }
        made.starts[i + 1] = entries;
        made.b[i] = random_normal(&draws);
    }
    for (size_t j = 0; j < LANE_COUNT * n; j++)
        made.v[j] = random_normal(&draws);
    return (row_block){rows,
                       n,
                       ELEMENT_F64,
                       sparse ? made.values : made.dense,
                       sparse ? made.starts : NULL,
                       sparse ? made.columns : NULL,
                       made.b};
}

static double plain_dot(size_t n, const double *a, const double *b)
{
    double sum = 0;
    for (size_t j = 0; j < n; j++)
        sum += a[j] * b[j];
    return sum;
}

static void assert_near(size_t count, const double *found, const double *expected, double tolerance)
{
    double worst = 0;
    for (size_t k = 0; k < count; k++)
        worst += fabs(found[k] - expected[k]) / (1 + fabs(expected[k])) / (double)count;
    ck_assert_double_le(worst, tolerance);
}

/* Runs a check on every shape and layout, in the instruction set of the test's loop. */
static void for_each_case(int set, void (*check)(const row_block *rows))
{
    for (size_t which = 0; isa_use((instruction_set)set) && which < 2 * COUNT_OF(shapes); which++) {
        row_block rows = make_rows(which / 2, which % 2);
        check(&rows);
    }
}

static void check_fused(const row_block *rows)
{
    size_t n = rows->width;
    double u[LANE_COUNT * MOST_ROWS], plain_u[LANE_COUNT * MOST_ROWS] = {0};
    for (size_t i = 0; i < rows->count; i++)
        plain_u[LANE_COUNT * i] = made.b[i];
    for (int round = 0; round < 2; round++) {
        double w[LANE_COUNT * MOST_COLUMNS] = {0}, plain_w[LANE_COUNT * MOST_COLUMNS] = {0},
                              squares[LANE_COUNT] = {0};
        fused_pass pass = {.v = made.v, .w = w, .u = u, .restart = round == 0, .keep = {-1.5, 0.25}};
        passes()->fused(rows, &pass, made.scratch);
        for (size_t k = 0; k < LANE_COUNT * rows->count; k++) {
            size_t lane = k % LANE_COUNT;
            const double *a = made.dense + k / LANE_COUNT * n;
            plain_u[k] = plain_dot(n, a, made.v + lane * n) + pass.keep[lane] * plain_u[k];
            squares[lane] += plain_u[k] * plain_u[k];
            for (size_t j = 0; j < n; j++)
                plain_w[lane * n + j] += plain_u[k] * a[j];
        }
        assert_near(LANE_COUNT * rows->count, u, plain_u, 1e-13);
        assert_near(LANE_COUNT * n, w, plain_w, 1e-13);
        assert_near(LANE_COUNT, pass.squares, squares, 1e-13);
    }
}

static void check_extended(const row_block *rows)
{
    size_t n = rows->width;
    double high[MOST_COLUMNS] = {0}, low[MOST_COLUMNS] = {0}, w[LANE_COUNT * MOST_COLUMNS] = {0};
    fused_pass pass = {.v = made.v, .w = w, .restart = true, .keep = {-1}};
    passes()->fused(rows, &pass, made.scratch);
    double squares = passes()->extended(rows, made.v, NULL, high, low);
    assert_near(1, &squares, pass.squares, 1e-13);
    assert_near(n, high, w, 1e-13);
}

static void check_sweep(const row_block *rows)
{
    size_t n = rows->width;
    double x[LANE_COUNT * MOST_COLUMNS], damping = (double)n / 2, squares = 0;
    memcpy(x, made.v, sizeof x);
    double found = passes()->sweep(rows, damping, made.v, made.scratch);
    for (size_t k = 0; k < LANE_COUNT * rows->count; k++) {
        size_t lane = k % LANE_COUNT;
        const double *a = made.dense + k / LANE_COUNT * n;
        double miss = (lane == LANE_SYSTEM ? made.b[k / LANE_COUNT] : 0) - plain_dot(n, a, x + lane * n);
        squares += lane == LANE_SYSTEM ? miss * miss : 0;
        for (size_t j = 0; j < n; j++)
            x[lane * n + j] += miss * a[j] / fmax(plain_dot(n, a, a), damping);
    }
    assert_near(LANE_COUNT * n, made.v, x, 1e-13);
    assert_near(1, &found, &squares, 1e-13);
}

static void check_gram_in(const row_block *rows, element_type type, double tolerance)
{
    error err = {0};
    size_t n = rows->width, padded = (n + GRAM_PADDING - 1) / GRAM_PADDING * GRAM_PADDING;
    double moment[MOST_COLUMNS] = {0}, squares[MOST_COLUMNS] = {0};
    gram_sums sums = {n, padded, allocate(padded * padded, sizeof(double), &err), moment,
                      allocate((GRAM_PANEL_ROWS + 1) * padded, sizeof(double), &err)};
    for (size_t row = 0; row < rows->count; row += GRAM_PANEL_ROWS)
        CHOOSE_VARIANT(grams, type)
            ->add_panel(&sums, MIN(GRAM_PANEL_ROWS, rows->count - row), made.dense + row * n, made.b + row);
    passes()->add_column_squares(rows, squares);
    for (size_t j = 0; j < n; j++) {
        double plain[MOST_COLUMNS] = {0}, plain_moment = 0;
        for (size_t i = 0; i < rows->count; i++) {
            plain_moment += made.dense[i * n + j] * made.b[i];
            for (size_t k = 0; k <= j; k++)
                plain[k] += made.dense[i * n + j] * made.dense[i * n + k];
        }
        assert_near(j + 1, sums.gram + j * padded, plain, tolerance);
        assert_near(1, &moment[j], &plain_moment, 1e-13);
        assert_near(1, &squares[j], &plain[j], 1e-13);
    }
    free(sums.gram);
    free(sums.panel);
}

static void check_gram(const row_block *rows)
{
    check_gram_in(rows, ELEMENT_F64, 1e-13);
    check_gram_in(rows, ELEMENT_F32, 1e-5);
}

START_TEST(fused_pass_matches_plain_loops) { for_each_case(_i, check_fused); }
END_TEST

START_TEST(extended_pass_matches_the_fused_one) { for_each_case(_i, check_extended); }
END_TEST

START_TEST(sweep_matches_plain_steps) { for_each_case(_i, check_sweep); }
END_TEST

START_TEST(gram_matches_plain_loops) { for_each_case(_i, check_gram); }
END_TEST

/* (1 + t)(1 - t) - 1 = -t^2, which float64 alone rounds to zero. */
START_TEST(extended_pass_keeps_what_cancels)
{
    enum { WIDTH = 40 };
    double t = 0x1p-30;
    for (size_t place = 0; isa_use((instruction_set)_i) && place < WIDTH; place++) {
        double a[WIDTH] = {0}, x[WIDTH] = {0}, high[WIDTH] = {0}, low[WIDTH] = {0}, u[LANE_COUNT];
        a[place] = 1 + t;
        x[place] = 1 - t;
        row_block row = {
            .count = 1, .width = WIDTH, .type = ELEMENT_F64, .values = a, .labels = &(double){1}};
        passes()->extended(&row, x, u, high, low);
        ck_assert_double_eq(u[0], -t * t);
        ck_assert_double_eq(high[place] + low[place], -t * t * (1 + t));
    }
}
END_TEST

START_TEST(rows_are_drawn_in_proportion_to_their_squared_norm)
{
    enum { ROWS = 23, DRAWS = 200000 };
    random_stream weights = random_start((uint64_t)_i, "weights", 0);
    double a[ROWS], numbers[ROWS], counts[ROWS] = {0};
    for (size_t i = 0; i < ROWS; i++) {
        a[i] = random_uniform(&weights) < 0.2 ? 0 : exp(random_normal(&weights));
        numbers[i] = (double)i;
    }
    error err = {0};
    solve_config config = {.sampling = SAMPLING_NORM, .block = 1, .seed = (uint64_t)_i};
    linear_system system;
    row_sampler *draws;
    system_create(
        test_world(),
        &(row_block){.count = ROWS, .width = 1, .type = ELEMENT_F64, .values = a, .labels = numbers}, 0, 0,
        &system, &err);
    row_sampler_create(&system, &config, 0, &draws, &err);
    assert_ok(err);
    for (int k = 0; k < DRAWS; k++)
        counts[(size_t)row_sampler_take(draws, &err)->target]++;
    for (size_t i = 0; i < ROWS; i++) {
        double expected = DRAWS * a[i] * a[i] / plain_dot(ROWS, a, a);
        ck_assert_double_le(fabs(counts[i] - expected), 5 * sqrt(expected));
    }
    row_sampler_free(draws);
    system_free(&system);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, fused_pass_matches_plain_loops, 0, ISA_COUNT);
    tcase_add_loop_test(tests, extended_pass_matches_the_fused_one, 0, ISA_COUNT);
    tcase_add_loop_test(tests, extended_pass_keeps_what_cancels, 0, ISA_COUNT);
    tcase_add_loop_test(tests, sweep_matches_plain_steps, 0, ISA_COUNT);
    tcase_add_loop_test(tests, gram_matches_plain_loops, 0, ISA_COUNT);
    tcase_add_loop_test(tests, rows_are_drawn_in_proportion_to_their_squared_norm, 0, 8);
}
