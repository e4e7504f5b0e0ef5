/* Comparing all that a command writes with all that it reads. Files are compared by their identity. */
#include "cli/outputs.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/memory.h"
#include "dataset/data_paths.h"
#include "dataset/shards/shard_writer.h"
#include "formats/hdf5/links.h"
#include "runfile/parts.h"
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a job may write or remove beside an output: its name with one ending from each list. */
static const char *const keeping_endings[] = {"", ".replaced", ".replaced2"};
static const char *const side_endings[] = {"",
                                           ".partial",
                                           ".lock",
                                           ".checkpoint",
                                           ".checkpoint.partial",
                                           ".checkpoint.previous",
                                           ".checkpoint.previous.partial"};

static bool is_output(const option_row *row)
{
    return strcmp(row->field, "out") == 0 || strcmp(row->field, "export") == 0 ||
           strcmp(row->field, "winner") == 0;
}

/* A solve may go on from the run file that it replaces. */
static bool continues_its_output(const settings *s, const option_row *row)
{
    return strcmp(row->field, "start") == 0 && file_same(s->start, s->out) && archive_recognise(s->start);
}

/* The paths in the options that are outputs, or in those that are inputs. */
static void add_options(const settings *s, bool outputs, text_list *paths, error *err)
{
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        const char *path = (const char *)s + row->offset;
        const text_list *list = (const void *)path;
        if (!(row->commands & s->command) || is_output(row) != outputs)
            continue;
        if (row->kind == OPTION_PATH && *path && !continues_its_output(s, row))
            text_list_add(paths, path, err);
        for (size_t i = 0; row->kind == OPTION_PATHS && i < list->count; i++)
            text_list_add(paths, list->items[i], err);
    }
}

/* These options name datasets or columns, or else files. */
static void add_possible_inputs(const settings *s, text_list *paths, error *err)
{
    for (size_t i = 0; i < s->y.count; i++)
        text_list_add(paths, s->y.items[i], err);
    if (s->has.weights)
        text_list_add(paths, s->weights, err);
}

/* Adds the files that reading the named ones opens. What is wrong with them is for the reader to say. */
static void add_implied_inputs(text_list *paths, error *err)
{
    text_list files = {0};
    for (size_t i = 0; i < paths->count; i++)
        data_paths_expand(&(text_list){.items = &paths->items[i], .count = 1}, &files, &(error){0});
    for (size_t i = 0; i < files.count; i++) {
        text_list_take(paths, data_paths_label_twin(files.items[i], err), err);
        text_list_add(paths, files.items[i], err);
        hdf5_add_linked_files(files.items[i], paths, err);
    }
    text_list_free(&files);
}

static void add_with_side_files(const char *path, text_list *written, error *err)
{
    for (size_t k = 0; k < COUNT_OF(keeping_endings); k++) {
        char *checkpoint = text_format(err, "%s%s.checkpoint", path, keeping_endings[k]);
        if (checkpoint)
            parts_list(checkpoint, written, err);
        free(checkpoint);
        for (size_t i = 0; i < COUNT_OF(side_endings); i++)
            text_list_take(written, text_format(err, "%s%s%s", path, keeping_endings[k], side_endings[i]),
                           err);
    }
}

static void list_written(const settings *s, const char *output, text_list *written, error *err)
{
    char target[PATH_MAX];
    add_with_side_files(output, written, err);
    if (strcmp(file_resolve(output, target), output) != 0)
        add_with_side_files(target, written, err);
    if (s->command & (FOR_IMPORT | FOR_GENERATE))
        shards_list_replaced(output, written, err);
}

static bool any_exists(const text_list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (file_exists(paths->items[i]))
            return true;
    return false;
}

/* The first of the paths that is this existing file, or NULL. */
static const char *find_same(const struct stat *file, const text_list *paths)
{
    struct stat other;
    for (size_t i = 0; i < paths->count; i++)
        if (stat(paths->items[i], &other) == 0 && other.st_dev == file->st_dev &&
            other.st_ino == file->st_ino)
            return paths->items[i];
    return NULL;
}

static void refuse_inputs(const text_list *written, const text_list *inputs, error *err)
{
    struct stat file;
    for (size_t i = 0; i < written->count && !failed(err); i++) {
        const char *input = stat(written->items[i], &file) == 0 ? find_same(&file, inputs) : NULL;
        if (input)
            fail(err, EASGD_ERR_INPUT, "writing %s would destroy the input %s; name another output",
                 written->items[i], input);
    }
}

static void refuse_other_outputs(const text_list *written, const text_list *outputs, size_t own, error *err)
{
    for (size_t k = 0; k < outputs->count; k++)
        for (size_t i = 0; k != own && i < written->count; i++)
            if (file_same(written->items[i], outputs->items[k]))
                fail(err, EASGD_ERR_INPUT, "the outputs %s and %s both name %s", outputs->items[own],
                     outputs->items[k], written->items[i]);
}

/* Taking the lock waits for a job that is just ending, and names one that is not. */
static void refuse_live_job(const char *output, error *err)
{
    file_lock held = {0};
    if (!failed(err) && lock_is_held(output))
        lock_take(&held, output, err);
    lock_release(&held);
}

easgd_status outputs_check(const invocation *call, error *err)
{
    text_list outputs = {0}, inputs = {0}, all_written = {0};
    add_options(call->options, true, &outputs, err);
    for (size_t k = 0; k < outputs.count; k++) {
        size_t first = all_written.count;
        list_written(call->options, outputs.items[k], &all_written, err);
        refuse_other_outputs(
            &(text_list){.items = all_written.items + first, .count = all_written.count - first}, &outputs, k,
            err);
    }
    struct stat printed; /* as after >> */
    bool appends = fstat(STDOUT_FILENO, &printed) == 0 && S_ISREG(printed.st_mode) && printed.st_size > 0;
    if (call->options->command != FOR_GENERATE && (appends || any_exists(&all_written))) {
        if (call->config)
            text_list_add(&inputs, call->config, err);
        for (size_t i = 0; i < call->arguments->count; i++)
            text_list_add(&inputs, call->arguments->items[i], err);
        add_options(call->options, false, &inputs, err);
        add_implied_inputs(&inputs, err);
        add_possible_inputs(call->options, &inputs, err);
        refuse_inputs(&all_written, &inputs, err);
        if (appends && find_same(&printed, &inputs))
            fail(err, EASGD_ERR_INPUT, "standard output goes to the input %s", find_same(&printed, &inputs));
    }
    for (size_t k = 0; k < outputs.count; k++)
        refuse_live_job(outputs.items[k], err);
    text_list_free(&outputs);
    text_list_free(&inputs);
    text_list_free(&all_written);
    return err->status;
}
