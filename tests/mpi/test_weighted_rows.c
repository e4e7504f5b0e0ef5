/* A row keeps its targets and its weight: resident or streamed, held out, sampled, or moved between hosts.
 * Ranks: 1, 3 */
#include "base/memory.h"
#include "dataset/handover.h"
#include "dataset/host_local.h"
#include "dataset/loader.h"
#include "support/harness.h"

enum { ROWS = 40000, BATCH = 100 };

/* Row i has the feature i, the targets -i and i + 0.5, and the weight i % 7. */
static const char *write_rows(const char *name, bool weighted)
{
    const char *path = test_path(name);
    comm_barrier(test_world());
    FILE *stream = test_world()->rank ? NULL : fopen(path, "w");
    if (stream) {
        fprintf(stream, "v,a,u,%s\n", weighted ? "w" : "other");
        for (int i = 0; i < ROWS; i++)
            fprintf(stream, "%d.5,%d,%d,%d\n", i, i, -i, i % 7);
        fclose(stream);
    }
    comm_barrier(test_world());
    return path;
}

static void start_options(settings *options, bool streamed)
{
    const char *const given[][2] = {{"target", "u"},
                                    {"target", "v"},
                                    {"weights", "w"},
                                    {"holdout", "0.2"},
                                    {"memory", streamed ? "1" : "100"}};
    error err = {0};
    settings_start(options, FOR_TRAIN);
    for (size_t i = 0; i < COUNT_OF(given); i++)
        settings_set(options, given[i][0], given[i][1], &err);
    assert_ok(err);
}

static easgd_status check_rows(void *count, const batch *rows, int64_t first, error *err)
{
    (void)first;
    const row_block *block = rows->block;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = rows->rows ? (size_t)rows->rows[i] : i;
        double number = ((const double *)block->values)[row];
        const double *labels = row_labels(block, row);
        if (block->width != 1 || labels[0] != -number || labels[1] != number + 0.5 ||
            row_weight(block, row) != (block->layout.weighted ? (int)number % 7 : 1))
            ck_abort_msg("row %g is wrong", number);
    }
    *(size_t *)count += rows->count;
    return err->status;
}

static void check_loader(dataset *data, size_t *count, error *err)
{
    loader *rows;
    batch some;
    loader_create(data, 3, BATCH, &rows, err);
    if (!failed(err) &&
        !loader_take(rows, &(span){.first = 777, .count = BATCH}, BATCH, &some, &(double){0}, err))
        check_rows(count, &some, 0, err);
    loader_free(rows);
}

START_TEST(every_way_of_reading_keeps_them)
{
    static settings options;
    const char *path = write_rows("rows.csv", true), *bare = write_rows("bare.csv", false);
    error err = {0};
    dataset *data, *validation;
    batch sample;
    size_t count = 0;
    start_options(&options, _i);
    data_request request = {.paths = &(text_list){(char **)&path, 1, 1}, .options = &options};
    dataset_open(test_world(), &request, &data, &err);
    assert_ok(err);
    ck_assert(dataset_resident(data) != _i && dataset_schema(data)->layout.weighted);
    ck_assert_double_eq_tol(dataset_statistics(data)->weight_mean, 3, 0.05);
    dataset_visit(data, 0, 1, 999, check_rows, &count, &err);
    dataset_visit(dataset_held_out(data), 0, 1, 999, check_rows, &count, &err);
    check_loader(data, &count, &err);
    if (!dataset_sample(data, BATCH, &sample, &err))
        check_rows(&count, &sample, 0, &err);

    request = (data_request){&(text_list){(char **)&bare, 1, 1}, &options, USE_VALIDATION,
                             .known = dataset_schema(data)};
    dataset_open(test_world(), &request, &validation, &err);
    assert_ok(err);
    ck_assert(!dataset_schema(validation)->layout.weighted);
    dataset_visit(validation, 0, 1, 999, check_rows, &count, &err);
    ck_assert_uint_eq(count, 2 * ROWS + 2 * BATCH);
    dataset_close(validation);
    dataset_close(data);
    settings_free(&options);
}
END_TEST

/* Each rank plays a host. The first has no worker, so it hands its rows to the next. */
START_TEST(rows_that_travel_between_hosts_keep_them)
{
    static settings options;
    const comm *world = test_world();
    const char *path = write_rows("rows.csv", true);
    comm host = comm_solo();
    error err = {0};
    size_t count = 0;
    start_options(&options, false);
    row_store store = {.files.rules = {.options = &options, .memory = 1 << 26},
                       .hosts = {world->size > 1, world->rank, .workers = world->rank > 0, .parts = 1}};
    dataset_index_request request = {
        .paths = &(text_list){(char **)&path, 1, 1}, .host_local = store.hosts.local, .span_bytes = 1 << 24};
    dataset_index_open_hosts(world, &host, &request, &store.files, &err);
    assert_ok(err);
    handover plan = handover_plan(world, &store, 1 << 26, &err);
    handover_load(world, &host, &plan, true, &store, &err);
    assert_ok(err);
    check_rows(&count, &(batch){.block = &store.resident.block, .count = (size_t)store.files.rows}, 0, &err);
    ck_assert(world->rank != 1 || count == (size_t)2 * ROWS);

    dataset data = {&store, (int64_t)world->size * ROWS,
                    .subset = subset_split(store.files.rows, 0, 0, false)};
    batch sample;
    count = 0;
    if (!dataset_gather_sample(world, &data, BATCH, &err) && !dataset_sample(&data, BATCH, &sample, &err))
        check_rows(&count, &sample, 0, &err);
    assert_ok(err);
    ck_assert_uint_eq(count, BATCH);
    dataset_free_last_sample(&data);
    dataset_index_close(&store.files);
    host_memory_free(&store.resident.memory);
    settings_free(&options);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_way_of_reading_keeps_them, 0, 2);
    tcase_add_test(tests, rows_that_travel_between_hosts_keep_them);
}
