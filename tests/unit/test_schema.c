/* A schema's targets, weights and axes survive its stored form, and rows keep their labels when copied. */
#include "base/memory.h"
#include "data/row_buffer.h"
#include "data/schema.h"
#include "support/harness.h"

static easgd_status read_schema(const char *members, schema *out, error *err)
{
    char *text = text_format(
        err, "{\"schema_version\": 2, \"width\": 6, \"sparse\": false, \"labels\": \"targets\", %s}",
        members);
    json_t *stored = json_loads(text, 0, NULL);
    ck_assert_ptr_nonnull(stored);
    schema_from_json(stored, out, err);
    json_decref(stored);
    free(text);
    return err->status;
}

START_TEST(a_copy_keeps_the_layout_and_the_axes)
{
    error err = {0};
    schema first, copy;
    read_schema(
        "\"target_names\": [\"u\", \"v\"], \"weighted\": true, \"weight_name\": \"w\", \"axes\": [2, 3]",
        &first, &err);
    schema_copy(&first, &copy, &err);
    assert_ok(err);
    ck_assert(label_count(copy.layout) == 2 && copy.layout.weighted);
    ck_assert(copy.axes.rank == 2 && copy.axes.sizes[0] == 2 && copy.axes.sizes[1] == 3);
    ck_assert_str_eq(copy.target_names.items[1], "v");
    ck_assert_str_eq(copy.weight_name, "w");
    schema_free(&first);
    schema_free(&copy);
}
END_TEST

static const char *const damaged[] = {
    "\"axes\": [2, 4]",          "\"axes\": [-2, -3]",           "\"axes\": [1, 1, 2, 3]",
    "\"target_names\": [\"u\"]", "\"target_names\": [\"u\", 2]",
};

START_TEST(a_damaged_layout_is_refused)
{
    error err = {0};
    schema out;
    read_schema(damaged[_i], &out, &err);
    assert_failed(err, EASGD_ERR_INPUT, "damaged");
}
END_TEST

START_TEST(a_buffer_takes_the_labels_that_it_has_room_for)
{
    error err = {0};
    const double values[] = {1, 2}, labels[] = {10, 11, 0.5, 20, 21, 0.25};
    row_block block = {2, 1, ELEMENT_F64, values, .labels = labels, .layout = {2, true}};
    row_buffer rows = {1, ELEMENT_F64, .labelled = true, .layout = {2, _i}};
    row_buffer_append(&rows, &(batch){&block, (int64_t[]){1, 0}, 2}, &err);
    assert_ok(err);
    row_block copy = row_buffer_view(&rows);
    ck_assert(row_labels(&copy, 0)[1] == 21 && row_labels(&copy, 1)[0] == 10);
    ck_assert(row_weight(&copy, 0) == (_i ? 0.25 : 1));
    row_buffer_free(&rows);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_copy_keeps_the_layout_and_the_axes);
    tcase_add_loop_test(tests, a_damaged_layout_is_refused, 0, COUNT_OF(damaged));
    tcase_add_loop_test(tests, a_buffer_takes_the_labels_that_it_has_room_for, 0, 2);
}
