/* easgd show. */
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "cli/command.h"
#include "cli/comparison_table.h"
#include "cli/console.h"
#include "cli/listing.h"
#include "dataset/describe.h"
#include "report/comparison/comparison.h"
#include "report/export.h"
#include "report/overview.h"
#include "report/wording.h"
#include <string.h>
#include <sys/stat.h>

enum { RUN_TABLE_ROWS = 8, DATA_TABLE_ROWS = 16, COEFFICIENT_ROWS = 40 };

static const double poll_seconds = 0.2;

/* A job that was started at the same moment as we were needs this long to lock its file. */
static const double launch_seconds = 5;

static void wait_for_file(const char *path)
{
    double since = clock_seconds();
    while (!file_exists(path) && (lock_is_held(path) || clock_seconds() - since < launch_seconds))
        clock_sleep(poll_seconds);
}

/* A run is published by renaming, so each version is another file. */
static bool same_version(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Reports on each version of a live run, and leaves in `run` the first that is not live. */
static easgd_status follow(const invocation *call, const char *path, run_view *run, error *err)
{
    for (;;) {
        struct stat seen = {0}, now = {0};
        stat(path, &seen);
        /* A job that has yet to replace the file of an earlier run is live too. */
        bool locked = lock_is_held(path);
        if (run_view_read(path, run, err) != EASGD_OK)
            return err->status;
        bool running = strcmp(run->status, "running") == 0;
        if (!running && !locked)
            return EASGD_OK;
        json_t *line = running ? overview_moment(run) : NULL;
        if (line && (call->options->json || call->options->has.csv))
            log_note(call->logs, "%s", json_string_value(line));
        else if (line && (puts(json_string_value(line)) < 0 || fflush(stdout) != 0))
            fail(err, EASGD_ERR_IO, "cannot write to standard output");
        json_decref(line);
        run_view_free(run);
        if (failed(err))
            return err->status;
        do
            clock_sleep(poll_seconds);
        while (lock_is_held(path) && stat(path, &now) == 0 && same_version(&seen, &now));
    }
}

static easgd_status show_run(invocation *call, const char *path, error *err)
{
    const settings *s = call->options;
    run_view run = {0};
    if (s->follow)
        follow(call, path, &run, err);
    else
        run_view_read(path, &run, err);
    if (!failed(err) && s->has.csv)
        export_csv(&run, s->csv, stdout, err);
    else if (!failed(err))
        call->result = overview(&run);
    run_view_free(&run);
    return err->status;
}

static easgd_status compare_runs(invocation *call, error *err)
{
    if (call->options->follow || call->options->has.csv)
        return fail(err, EASGD_ERR_INPUT,
                    "--%s takes one run, not %zu; --json gives a comparison to programs",
                    call->options->follow ? "follow" : "csv", call->arguments->count);
    run_view *runs = run_views_read(call->arguments, err);
    if (runs)
        call->result = comparison(runs, call->arguments->count, err);
    run_views_free(runs, call->arguments->count);
    return err->status;
}

/* Data may be thousands of files, so only two are looked at. */
static bool names_runs(const text_list *paths)
{
    return archive_recognise(paths->items[0]) || archive_recognise(paths->items[paths->count - 1]);
}

static easgd_status run(invocation *call, error *err)
{
    const settings *s = call->options;
    const char *path = call->arguments->items[0];
    if (s->has.csv && s->json)
        return fail(err, EASGD_ERR_INPUT, "--csv and --json are two forms of output: choose one");
    if (call->arguments->count > 1 && (s->follow || s->has.csv || names_runs(call->arguments)))
        return compare_runs(call, err);
    if (s->follow)
        wait_for_file(path);
    if (!file_exists(path) && lock_is_held(path))
        return fail(err, EASGD_ERR_INPUT, "%s: its job is still starting; --follow waits for it", path);
    if (archive_recognise(path) || s->follow || s->has.csv)
        return show_run(call, path, err);
    call->result = data_describe(call->arguments, s, err);
    return err->status;
}

/* Without a terminal, that of the variable COLUMNS, or the usual one. */
static size_t table_width(void)
{
    const char *columns = getenv("COLUMNS");
    long width = terminal_width() > 0 ? terminal_width() : columns ? strtol(columns, NULL, 10) : 0;
    return width > 0 && width < INT16_MAX ? (size_t)width : 80;
}

static void print(const invocation *call)
{
    if (json_object_get(call->result, "runs")) {
        comparison_print(call->result, table_width());
        return;
    }
    bool is_run = json_object_get(call->result, "diagnosis") != NULL;
    json_t *lines = is_run ? overview_wording(call->result, RUN_TABLE_ROWS) : json_copy(call->result);
    /* A list would get a line for each size. */
    char *axes = is_run ? NULL : json_dumps(json_object_get(lines, "axes"), 0);
    if (axes)
        json_object_set_new(lines, "axes", json_string(axes));
    free(axes);
    listing_print(lines, is_run ? COEFFICIENT_ROWS : DATA_TABLE_ROWS);
    json_decref(lines);
}

const command show_command = {
    .name = "show",
    .id = FOR_SHOW,
    .summary = "sum up a run (a live one too), a search or data; compare several runs",
    .example = "easgd show run.h5 --follow",
    .operands = "RUN... | DATA...",
    .min_arguments = 1,
    .rank_0_only = true,
    .run = run,
    .print = print,
};
