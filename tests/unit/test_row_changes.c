/* What dropout and augmentation do to the rows of a step. */
#include "base/memory.h"
#include "support/harness.h"
#include "support/problem.h"
#include <math.h>
#include <string.h>

/* A problem whose gradient is the rows as its last layer saw them: its parameters are zero, and row i misses
 * output i alone. The trial has as many outputs as rows. Row i holds 1, 2, 3... at first. */
static problem *revealing_problem(const trial *asked)
{
    problem *p = problem_create(asked, 0);
    size_t width = p->block.width;
    memset(p->stored, 0, p->stored_size * sizeof *p->stored);
    for (size_t i = 0; i < asked->rows; i++) {
        p->order[i] = (int64_t)i;
        p->targets[i] = (target_scaling){.factor = 1};
        for (size_t k = 0; k < asked->rows; k++)
            p->labels[i * asked->rows + k] = k == i ? -(double)asked->rows : 0;
        for (size_t j = 0; j < width; j++)
            elements_convert(1, ELEMENT_F64, &(double){(double)j + 1}, asked->rows_type,
                             (char *)p->values + (i * width + j) * element_size(asked->rows_type));
    }
    return p;
}

static double *rows_seen(const problem *p, element_type type)
{
    model *net = problem_model(p, type);
    double loss, *seen = problem_gradient(p, net, &loss);
    model_free(net);
    return seen;
}

static size_t differing_zeros(size_t count, const double *a, const double *b)
{
    size_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing += (a[i] == 0) != (b[i] == 0);
    return differing;
}

enum { ROWS = 64, WIDTH = 333, VALUES = ROWS * WIDTH };
static const trial dropping = {"dropout0.3", {1, 1, WIDTH},   ROWS, ROWS, LOSS_SQUARED,
                               ELEMENT_F32,  .unscaled = true};

START_TEST(dropout_zeroes_its_share_and_scales_up_the_rest)
{
    problem *p = revealing_problem(&dropping);
    double *seen = rows_seen(p, ELEMENT_F64), worst = 0, dropped = 0;
    for (size_t at = 0; at < VALUES; at++) {
        dropped += seen[at] == 0;
        worst = seen[at] == 0 ? worst : fmax(worst, fabs(seen[at] * 0.7 / (double)(at % WIDTH + 1) - 1));
    }
    ck_assert_double_eq_tol(dropped / VALUES, 0.3, 0.015);
    ck_assert_double_lt(worst, 1e-4);
    /* Independent draws differ in 2 x 0.3 x 0.7 of the places, down and across. */
    ck_assert_double_eq_tol((double)differing_zeros(VALUES - WIDTH, seen, seen + WIDTH) / VALUES, 0.42, 0.03);
    ck_assert_double_eq_tol((double)differing_zeros(VALUES - 1, seen, seen + 1) / VALUES, 0.42, 0.03);
    free(seen);
    problem_free(p);
}
END_TEST

START_TEST(dropout_draws_by_the_seed_and_the_position_alone)
{
    const size_t later = 5;
    problem *p = revealing_problem(&dropping);
    double *first = rows_seen(p, ELEMENT_F64);
    p->position += (int64_t)later;
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        double *again = rows_seen(p, ELEMENT_F32);
        ck_assert_uint_eq(differing_zeros(VALUES - later * WIDTH, first + later * WIDTH, again), 0);
        free(again);
    }
    p->position -= (int64_t)later;
    p->spec.seed++;
    double *other = rows_seen(p, ELEMENT_F64);
    ck_assert_uint_gt(differing_zeros(VALUES, first, other), VALUES / 3);
    free(first);
    free(other);
    problem_free(p);
}
END_TEST

/* A window of one pixel changes nothing, but makes the network one of images. */
#define IMAGES(rows, type) rows, rows, LOSS_SQUARED, type, .unscaled = true
static const trial pictures[] = {
    {"avgpool1", {5, 7, 3}, IMAGES(300, ELEMENT_U8)},
    {"avgpool1", {5, 4, 3}, IMAGES(200, ELEMENT_U8), .channels_first = true},
    {"avgpool1", {4, 5, 2}, IMAGES(200, ELEMENT_F32), .channels_first = true},
    {"avgpool1", {2, 2, 5}, IMAGES(200, ELEMENT_F64)},
    {"", {3, 29, 1}, IMAGES(200, ELEMENT_F32)},
    {"", {1, 45, 2}, IMAGES(200, ELEMENT_U8)},
};

typedef struct change {
    int down, across;
    bool flipped;
} change;

static size_t mirrored(size_t place, int shift, size_t side)
{
    int last = (int)side - 1;
    return (size_t)(last - abs(last - abs((int)place + shift)));
}

static bool shows(const trial *asked, const double *seen, change by)
{
    volume image = asked->image;
    for (size_t at = 0; at < volume_size(image); at++) {
        size_t c = at % image.channels, j = at / image.channels % image.width,
               i = at / image.channels / image.width;
        size_t pixel = mirrored(i, by.down, image.height) * image.width +
                       mirrored(by.flipped ? image.width - 1 - j : j, by.across, image.width);
        size_t source = asked->channels_first ? c * volume_pixels(image) + pixel : pixel * image.channels + c;
        if (!(fabs(seen[at] - (double)(source + 1)) < 1e-3))
            return false;
    }
    return true;
}

static int longest_shift(size_t side) { return side == 1 ? 0 : MAX((int)side / 14, 1); }

/* Counts the rows that one change explains, and marks them. */
static size_t explain(const trial *asked, const double *seen, change by, bool *explained)
{
    size_t count = 0;
    for (size_t i = 0; i < asked->rows; i++)
        if (shows(asked, seen + i * volume_size(asked->image), by)) {
            explained[i] = true;
            count++;
        }
    return count;
}

START_TEST(each_row_is_a_flipped_or_shifted_copy_and_every_change_occurs)
{
    const trial *asked = &pictures[_i / 3];
    problem *p = revealing_problem(asked);
    augmentation how = p->spec.augment = (augmentation){.flips = _i % 3 != 0, .shifts = _i % 3 != 1, 1000};
    int height = how.shifts * longest_shift(asked->image.height),
        width = how.shifts * longest_shift(asked->image.width);
    double *seen = rows_seen(p, ELEMENT_F64);
    bool *explained = test_zeros(asked->rows, sizeof *explained);
    for (int flipped = 0; flipped <= how.flips; flipped++)
        for (int down = -height; down <= height; down++)
            for (int across = -width; across <= width; across++)
                ck_assert_uint_gt(explain(asked, seen, (change){down, across, flipped}, explained), 0);
    ck_assert_ptr_null(memchr(explained, false, asked->rows));
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        double *again = rows_seen(p, ELEMENT_F32);
        ck_assert_double_lt(relative_gap(p->stored_size, again, seen), 1e-6);
        free(again);
    }
    free(explained);
    free(seen);
    problem_free(p);
}
END_TEST

START_TEST(a_row_is_flipped_in_every_other_epoch)
{
    const trial *asked = pictures;
    problem *p = revealing_problem(asked);
    p->spec.augment = (augmentation){.flips = true, .epoch_rows = (int64_t)asked->rows};
    p->position = 0;
    double *first = rows_seen(p, ELEMENT_F32);
    p->position = (int64_t)asked->rows;
    double *second = rows_seen(p, ELEMENT_F32);
    for (size_t at = 0; at < asked->rows * p->block.width; at += p->block.width)
        ck_assert(shows(asked, first + at, (change){0}) != shows(asked, second + at, (change){0}));
    free(first);
    free(second);
    problem_free(p);
}
END_TEST

START_TEST(scoring_does_not_augment)
{
    problem *p =
        problem_create(&(trial){"conv3", {5, 6, 2}, 1, 20, LOSS_SQUARED, .rows_type = ELEMENT_U8}, 0);
    model_score sums[2] = {{0}};
    for (int augments = 0; augments < 2; augments++) {
        p->spec.augment = (augmentation){augments, augments, 20};
        model *net = problem_model(p, ELEMENT_F32);
        void *x = problem_parameters(p, net);
        model_forward_backward(net, &p->rows, x);
        model_evaluate(net, &p->rows, x, &sums[augments], NULL);
        free(x);
        model_free(net);
    }
    ck_assert_double_eq(sums[0].loss, sums[1].loss);
    problem_free(p);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, dropout_zeroes_its_share_and_scales_up_the_rest);
    tcase_add_test(tests, dropout_draws_by_the_seed_and_the_position_alone);
    tcase_add_loop_test(tests, each_row_is_a_flipped_or_shifted_copy_and_every_change_occurs, 0,
                        3 * COUNT_OF(pictures));
    tcase_add_test(tests, a_row_is_flipped_in_every_other_epoch);
    tcase_add_test(tests, scoring_does_not_augment);
}
