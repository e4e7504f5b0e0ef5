/* What goes into an archive comes back. */
#include "runfile/sealed_archive.h"
#include "runfile/trace_columns.h"
#include "support/harness.h"
#include <math.h>
#include <stdlib.h>

static const char *published(const char *name, json_t *root, json_t *members, const series *table)
{
    error err = {0};
    archive *file = archive_create_for(test_path(name), 0, &err);
    archive_put_attributes(file, "/", root, &err);
    archive_put_attributes(file, "/a/b", members, &err);
    archive_put_series(file, "/center", table, &err);
    sealed_archive sealed = archive_seal(file, &err);
    sealed_archive_commit(&sealed, test_path(name), false, false, &err);
    assert_ok(err);
    json_decref(root);
    return test_path(name);
}

START_TEST(attributes_and_series_come_back)
{
    json_t *members =
        json_pack("{s:b, s:I, s:f, s:s, s:[i,s], s:{s:f}}", "flag", 1, "whole", (json_int_t)1 << 62, "real",
                  0.1, "text", "[1, \"\xc3\xa9\"]", "list", 1, "\xc3\xa9", "object", "x", 0.5);
    series table = center_series(), back = center_series();
    error err = {0};
    for (int r = 0; r < 3; r++)
        series_append(&table, (double[CENTER_WIDTH]){r / 3.0, r, 1e15 + r, NAN, r, r ? r : NAN, NAN, NAN},
                      &err);
    archive *file;
    archive_open(published("round.h5", json_pack("{s:s}", "status", "running"), members, &table), &file,
                 &err);
    json_t *read = archive_get_attributes(file, "/a/b", &err);
    archive_get_series(file, "/center", &back, &err);
    assert_ok(err);
    ck_assert(json_equal(read, members));
    ck_assert(!archive_has(file, "/center/epoch") && !archive_has(file, "/no/such/path"));
    ck_assert_uint_eq(back.count, 3);
    ck_assert_mem_eq(back.values, table.values, sizeof(double) * 3 * CENTER_WIDTH);
    ck_assert_ptr_null(archive_get_text(file, "/absent", &err));
    assert_failed(err, EASGD_ERR_INPUT, "/absent is missing");
    archive_close(file);
    json_decref(read);
    json_decref(members);
    series_free(&table);
    series_free(&back);
}
END_TEST

START_TEST(a_newer_format_is_refused_by_its_number)
{
    series empty = center_series();
    error err = {0};
    archive *file;
    archive_open(published("newer.h5", json_pack("{s:s, s:i}", "status", "finished", "format_version", 99),
                           NULL, &empty),
                 &file, &err);
    assert_failed(err, EASGD_ERR_INPUT, "format version 99");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, attributes_and_series_come_back);
    tcase_add_test(tests, a_newer_format_is_refused_by_its_number);
}
