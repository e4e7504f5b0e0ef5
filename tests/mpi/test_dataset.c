/* Datasets deliver each row once, resident or streamed, with the same statistics and the same split.
 * Ranks: 1, 3 */
#include "base/memory.h"
#include "data/holdout.h"
#include "dataset/loader.h"
#include "dataset/system_share.h"
#include "formats/text_writers.h"
#include "support/harness.h"
#include <math.h>

enum { ROWS = 60000, CLASSES = 4, BATCH = 50 };

/* Row i has the features i + 1e9, 0.1 and i % 2, and the classes come in sorted order. The sparse file lists
 * some entries twice and out of order, so that its rows are shorter than its lines. */
static const char *write_rows(bool sparse)
{
    const char *path = test_path(sparse ? "rows.svm" : "rows.csv");
    comm_barrier(test_world());
    FILE *stream = test_world()->rank ? NULL : fopen(path, "w");
    for (int i = 0; stream && i < ROWS; i++)
        if (sparse)
            fprintf(stream, "%d 2:0.1 1:%d%s\n", i * CLASSES / ROWS, i + 1000000000,
                    i % 2 ? " 3:0.5 3:0.5" : "");
        else
            fprintf(stream, "%d,0.1,%d,%d\n", i + 1000000000, i % 2, i * CLASSES / ROWS);
    if (stream)
        fclose(stream);
    comm_barrier(test_world());
    return path;
}

static settings options;

static dataset *open_rows(const comm *world, const char *path, bool streamed, const char *holdout)
{
    error err = {0};
    dataset *data;
    settings_start(&options, FOR_TRAIN);
    settings_set(&options, "memory", streamed ? "1" : "100", &err);
    settings_set(&options, "holdout", holdout, &err);
    dataset_open(world, &(data_request){.paths = &(text_list){(char **)&path, 1, 1}, .options = &options},
                 &data, &err);
    assert_ok(err);
    ck_assert(dataset_resident(data) != streamed);
    return data;
}

/* The row's place in the file, once the rest of it is checked. */
static int row_number(const row_block *block, int64_t row)
{
    const double *x = (const double *)block->values + (block->starts ? block->starts[row] : 3 * row);
    int number = (int)(x[0] - 1e9);
    double third = !block->starts || block->starts[row + 1] - block->starts[row] == 3 ? x[2] : 0;
    int class = number * CLASSES / ROWS;
    if (x[1] != 0.1 || third != number % 2 || block->labels[row] != class)
        ck_abort_msg("row %d is wrong", number);
    return number;
}

static easgd_status count_uses(void *uses, const batch *rows, int64_t first, error *err)
{
    (void)first;
    for (size_t i = 0; i < rows->count; i++)
        ((int *)uses)[row_number(rows->block, rows->rows[i])]++;
    return err->status;
}

static void assert_fair(const batch *rows, double tolerance)
{
    double shares[CLASSES] = {0};
    for (size_t i = 0; i < rows->count; i++)
        shares[(int)rows->block->labels[rows->rows[i]]] += 1 / (double)rows->count;
    for (int k = 0; k < CLASSES; k++)
        ck_assert_double_eq_tol(shares[k], 1.0 / CLASSES, tolerance);
}

/* Counts the uses of each row in three epochs, taken in spans that do not end where the epochs do. */
static void take_epochs(dataset *data, int uses[3][ROWS])
{
    error err = {0};
    loader *rows;
    loader_create(data, 7, BATCH, &rows, &err);
    int64_t total = 3 * dataset_rows(data),
            length = loader_span_rows(rows) ? loader_span_rows(rows) - 1 : 7001;
    for (span work = {0, length, 0}, next; work.count; work = next) {
        next = (span){work.first + work.count, MIN(length, total - work.first - work.count), 0};
        loader_expect(rows, &work);
        loader_expect(rows, &next);
        int64_t foreseen = -1;
        for (batch some; work.used < work.count; work.used += (int64_t)some.count) {
            if (loader_take(rows, &work, (size_t)MIN(BATCH, work.count - work.used), &some, &(double){0},
                            &err))
                ck_abort_msg("%s", err.message);
            ck_assert(work.used == 0 || some.rows[some.count - 1] == foreseen);
            batch upcoming =
                loader_peek(rows, &(span){work.first, work.count, work.used + (int64_t)some.count}, BATCH);
            foreseen = upcoming.count ? upcoming.rows[upcoming.count - 1] : -1;
            for (size_t i = 0; i < some.count; i++)
                uses[(work.first + work.used + (int64_t)i) / dataset_rows(data)]
                    [row_number(some.block, some.rows[i])]++;
        }
        work.used = 0;
        batch whole;
        if (loader_span_rows(rows) && work.count == length &&
            !loader_take(rows, &work, (size_t)length, &whole, &(double){0}, &err))
            assert_fair(&whole, 0.04);
    }
    loader_free(rows);
}

START_TEST(an_epoch_uses_each_training_row_once)
{
    static int uses[3][ROWS], held[2][ROWS];
    const char *path = write_rows(_i % 2);
    error err = {0};
    memset(held, 0, sizeof held);
    for (int streamed = 0; streamed < 2; streamed++) {
        dataset *data = open_rows(test_world(), path, streamed, _i / 2 ? "0.7" : "0.25");
        ck_assert_int_eq(dataset_rows(dataset_held_out(data)), _i / 2 ? 42000 : 15000);
        for (int part = 0; part < 7; part++)
            dataset_visit(dataset_held_out(data), part, 7, 333, count_uses, held[streamed], &err);
        memset(uses, 0, sizeof uses);
        take_epochs(data, uses);
        for (int i = 0; i < 3 * ROWS; i++)
            if (uses[i / ROWS][i % ROWS] + held[streamed][i % ROWS] != 1)
                ck_abort_msg("row %d in epoch %d", i % ROWS, i / ROWS);
        batch sample;
        dataset_sample(data, 1500, &sample, &err);
        assert_ok(err);
        ck_assert_uint_eq(sample.count, 1500);
        assert_fair(&sample, 0.05);
        dataset_close(data);
    }
    ck_assert(!memcmp(held[0], held[1], sizeof held[0]));
}
END_TEST

START_TEST(statistics_do_not_depend_on_ranks_or_memory)
{
    const char *path = write_rows(_i);
    comm solo = comm_solo();
    uint64_t fingerprints[3];
    for (int way = 0; way < 3; way++) {
        dataset *data = open_rows(way ? test_world() : &solo, path, way == 2, "0");
        const statistics *facts = dataset_statistics(data);
        ck_assert_double_eq_tol(facts->mean[0], 1e9 + (ROWS - 1) / 2.0, 1e-3);
        ck_assert_double_eq_tol(facts->variance[0] / (((double)ROWS * ROWS - 1) / 12), 1, _i ? 1e-3 : 1e-12);
        ck_assert(facts->variance[1] == 0 && facts->variance[2] == 0.25 &&
                  facts->largest[0] == 1e9 + ROWS - 1);
        ck_assert(2 * facts->nonzeros[2] == ROWS && CLASSES * facts->class_rows[3] == ROWS &&
                  facts->longest_row == 3);
        ck_assert_int_eq(facts->entries, _i ? 5 * ROWS / 2 : 3 * ROWS);
        fingerprints[way] = facts->fingerprint;
        dataset_close(data);
    }
    ck_assert(fingerprints[0] == fingerprints[1] && fingerprints[0] == fingerprints[2]);
    comm_barrier(test_world());
    FILE *stream = test_world()->rank ? NULL : fopen(path, "r+");
    if (stream) {
        fputc('2', stream);
        fclose(stream);
    }
    comm_barrier(test_world());
    dataset *changed = open_rows(test_world(), path, false, "0");
    ck_assert(dataset_statistics(changed)->fingerprint != fingerprints[0]);
    dataset_close(changed);
}
END_TEST

START_TEST(a_split_is_a_partition_at_every_size)
{
    for (int64_t total = 1; total < 40; total++)
        for (int64_t held = 0; held <= total; held++) {
            row_subset sides[] = {subset_split(total, held, 3, false), subset_split(total, held, 3, true)};
            int64_t places[2] = {0};
            for (int64_t row = 0; row < total; row++) {
                int side = places[1] < held && subset_row(&sides[1], places[1]) == row;
                if (subset_before(&sides[side], row) != places[side] ||
                    subset_row(&sides[side], places[side]++) != row)
                    ck_abort_msg("%d of %d", (int)held, (int)total);
            }
            ck_assert(places[1] == subset_size(&sides[1]) && places[0] == subset_size(&sides[0]));
        }
}
END_TEST

START_TEST(ranks_share_a_system_in_order)
{
    const comm *world = test_world();
    const char *path = write_rows(_i), *rhs = test_path("b.mtx");
    static double b[ROWS];
    for (int i = 0; i < ROWS; i++)
        b[i] = i / 3.0;
    FILE *stream = world->rank ? NULL : fopen(rhs, "w");
    if (stream) {
        matrix_market_write_array(stream, ROWS, 1, b);
        fclose(stream);
    }
    comm_barrier(world);
    error err = {0};
    system_share share;
    settings_start(&options, FOR_SOLVE);
    system_share_read(world, &(text_list){(char **)&path, 1, 1}, rhs, &options, NULL, &share, &err);
    assert_ok(err);
    ck_assert(share.rows == ROWS && share.first_row == ROWS / world->size * world->rank &&
              share.block.width == (_i ? 3 : 4));
    ck_assert_uint_eq(share.block.count, ROWS / world->size);
    for (int64_t i = 0; i < (int64_t)share.block.count; i++)
        if (((const double *)share.block.values)[_i ? share.block.starts[i] : 4 * i] !=
                1e9 + (double)(share.first_row + i) ||
            share.block.labels[i] != b[share.first_row + i])
            ck_abort_msg("row %d", (int)i);
    system_share_free(&share);
    size_t count, columns;
    double *again = solution_read(rhs, 1, &count, &columns, &err);
    ck_assert(count == ROWS && columns == 1 && !memcmp(again, b, sizeof b));
    free(again);
    double *matrix = solution_read(path, 1, &count, &columns, &err);
    if (_i)
        assert_failed(err, EASGD_ERR_INPUT, "where a vector should be");
    else
        ck_assert(matrix && count == ROWS && columns == 4);
    free(matrix);
    comm_barrier(world);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_epoch_uses_each_training_row_once, 0, 4);
    tcase_add_loop_test(tests, statistics_do_not_depend_on_ranks_or_memory, 0, 2);
    tcase_add_test(tests, a_split_is_a_partition_at_every_size);
    tcase_add_loop_test(tests, ranks_share_a_system_in_order, 0, 2);
}
