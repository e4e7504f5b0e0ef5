/* One schema for hosts that each index files of their own. */
#include "base/file.h"
#include "base/memory.h"
#include "dataset/data_paths.h"
#include "dataset/index.h"
#include <limits.h>
#include <string.h>
#include <unistd.h>

easgd_status dataset_index_agree(const comm *world, const dataset_index_request *request, error *err)
{
    char name[HOST_NAME_MAX + 1] = "";
    error own = *err;
    if (request->host_local && failed(err) && !gethostname(name, sizeof name - 1)) {
        *err = (error){0};
        fail(err, own.status, "on the host %s: %s", name, own.message);
    }
    return comm_agree(world, err);
}

/* Collective. The first rank's value, for the caller to release. */
static json_t *first_of(const comm *world, json_t *own, error *err)
{
    json_t *first = json_incref(own);
    comm_broadcast_json(world, 0, &first, err);
    return first;
}

/* What kind of scan the files need, and then the names of their columns. */
static json_t *describe_layout(const dataset_index *files)
{
    const schema *data_schema = &files->rules.data_schema;
    const char *kind = source_is_table(files->sources) ? "a table" : "arrays";
    for (size_t i = 0; i < files->source_count; i++)
        kind = files->sources[i].format == &libsvm_format ? "LIBSVM text" : kind;
    json_t *layout = json_pack("[s]", kind);
    for (size_t j = 0; j < data_schema->column_count; j++)
        json_array_append_new(layout, json_string_nocheck(data_schema->columns[j].name));
    return layout;
}

easgd_status dataset_index_match_columns(const comm *world, const dataset_index *files, error *err)
{
    json_t *own = describe_layout(files), *first = first_of(world, own, err);
    json_t *imported = first_of(world, files->sources->stored_schema, err);
    for (size_t j = 0; j < MAX(json_array_size(own), json_array_size(first)) && !failed(err); j++) {
        const char *here = json_string_value(json_array_get(own, j)),
                   *there = json_string_value(json_array_get(first, j));
        if (here && there && !strcmp(here, there))
            continue;
        if (j == 0)
            fail(err, EASGD_ERR_INPUT, "%s holds %s, but the first host has %s; all need one kind of data",
                 files->sources->file.path, here, there);
        fail(err, EASGD_ERR_INPUT,
             "column %zu of %s is '%s', but on the first host it is '%s'; all need the same columns in the "
             "same order",
             j, files->sources->file.path, here ? here : "(none)", there ? there : "(none)");
    }
    if (!failed(err) && !schema_json_same_rows(files->sources->stored_schema, imported))
        fail(err, EASGD_ERR_INPUT,
             "%s was imported with other columns or categories than the first host's data; import every "
             "host's "
             "shards --like the same data, or give the tables themselves",
             files->sources->file.path);
    json_decref(own);
    json_decref(first);
    json_decref(imported);
    return err->status;
}

static bool same_labels(const schema *own, const schema *other)
{
    bool same = own->labels == other->labels && own->classes.count == other->classes.count;
    for (size_t k = 0; same && k < own->classes.count; k++)
        same = !strcmp(dictionary_text(&own->classes, k), dictionary_text(&other->classes, k));
    return same;
}

static void match_layout(const char *path, const schema *own, const schema *other, error *err)
{
    if (own->layout.weighted != other->layout.weighted)
        fail(err, EASGD_ERR_INPUT, "%s has %s, unlike the first host's data; all hosts need them, or none",
             path, own->layout.weighted ? "weights" : "no weights");
    if (label_count(own->layout) != label_count(other->layout))
        fail(err, EASGD_ERR_INPUT, "%s has %zu targets in a row, but the first host's data has %zu", path,
             label_count(own->layout), label_count(other->layout));
    for (size_t k = 0; k < own->target_names.count && !failed(err); k++)
        if (strcmp(own->target_names.items[k], other->target_names.items[k]) != 0)
            fail(err, EASGD_ERR_INPUT, "target %zu of %s is '%s', but on the first host it is '%s'", k + 1,
                 path, own->target_names.items[k], other->target_names.items[k]);
}

easgd_status dataset_index_match_labels(const comm *world, const dataset_index *files, error *err)
{
    schema other = {0};
    json_t *own = schema_to_json(&files->rules.data_schema, err), *first = first_of(world, own, err);
    if (!failed(err) && !schema_from_json(first, &other, err) &&
        !same_labels(&files->rules.data_schema, &other))
        fail(err, EASGD_ERR_INPUT,
             "%s has another kind of labels than the first host's data; give --label-kind",
             files->sources->file.path);
    else if (!failed(err))
        match_layout(files->sources->file.path, &files->rules.data_schema, &other, err);
    schema_free(&other);
    json_decref(own);
    json_decref(first);
    return err->status;
}

static bool has_files(const text_list *paths)
{
    text_list files = {0};
    bool any = false;
    error unlisted = {0};
    data_paths_expand(paths, &files, &unlisted);
    for (size_t i = 0; i < files.count; i++)
        any |= file_exists(files.items[i]);
    text_list_free(&files);
    return any;
}

/* Collective. The ranks without files learn what the others have settled. */
static void share_schema(const comm *world, int root, dataset_index *files, error *err)
{
    json_t *stored = world->rank == root ? schema_to_json(&files->rules.data_schema, err) : NULL;
    if (!comm_broadcast_json(world, root, &stored, err) && !files->sources)
        schema_from_json(stored, &files->rules.data_schema, err);
    comm_broadcast(world, root, &files->type, sizeof files->type);
    comm_broadcast(world, root, &files->labelled, sizeof files->labelled);
    json_decref(stored);
}

easgd_status dataset_index_open_hosts(const comm *world, const comm *host,
                                      const dataset_index_request *request, dataset_index *files, error *err)
{
    bool bare = world->rank == 0 && !has_files(request->paths);
    comm_broadcast(host, 0, &bare, sizeof bare);
    int32_t first_holder = bare ? world->size : world->rank;
    comm_reduce(world, REDUCE_MIN, ELEMENT_I32, &first_holder, 1);
    files->span_bytes = request->span_bytes;
    comm holders = comm_split(world, bare);
    if (!bare)
        dataset_index_open(&holders, host, request, files, err);
    comm_free(&holders);
    if (!comm_agree(world, err) && first_holder > 0)
        share_schema(world, first_holder, files, err);
    return comm_agree(world, err);
}
