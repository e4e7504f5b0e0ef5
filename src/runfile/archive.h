/* The HDF5 files that we publish: runs, checkpoints and searches. One is built aside and then replaces its
 * path whole (see sealed_archive.h), so a reader never meets half a file. After a failure in err, puts do
 * nothing. */
#pragma once

#include "base/element.h"
#include "base/series.h"
#include "base/text.h"
#include <jansson.h>

/* A file has the lowest format that describes it, so that older versions read all that they can. */
enum {
    RUN_FORMAT_VERSION = 1,
    LAYERED_RUN_FORMAT_VERSION = 2,
    CODED_RUN_FORMAT_VERSION = 3,
    CHECKPOINT_FORMAT_VERSION = 2,
    NEWEST_FORMAT_VERSION = 3
};

typedef struct archive archive;

/* A vector has {.rank = 1, .sizes = {n}}. */
typedef struct shape {
    int rank;
    size_t sizes[3];
} shape;

/* An empty archive with the root attributes format_version, easgd_version and hdf5_version, which is to be
 * committed to the path. It is built in memory, unless the model is so large that copies of it count: then in
 * the path's temporary file. Close it after a failure too. */
archive *archive_create_for(const char *path, size_t model_bytes, error *err);

/* Whether it is built in the temporary file. */
bool archive_is_large(size_t model_bytes);

/* Groups on the way to a path are made as needed. `units` may be NULL. */
void archive_put_array(archive *file, const char *path, element_type type, shape extent, const void *values,
                       const char *units, error *err);
void archive_put_text(archive *file, const char *path, const char *text, error *err);

/* A dataset for each column, but for columns that are NaN in every row. */
void archive_put_series(archive *file, const char *group, const series *table, error *err);

/* An attribute for each member that is not null. Numbers, booleans and strings keep their type; an array or
 * an object is stored as JSON text, and comes back as it was. */
void archive_put_attributes(archive *file, const char *group, json_t *members, error *err);

/* Whether the path is an HDF5 file with our format_version and a status: a run, a checkpoint or a search. */
bool archive_recognise(const char *path);

/* Whether it is one, and has this status. */
bool archive_has_status(const char *path, const char *status);

/* Refuses a file that is not ours, and a newer format by its number. */
easgd_status archive_open(const char *path, archive **out, error *err);

bool archive_has(archive *file, const char *path);

/* Adds the paths of all datasets of numbers. */
void archive_list_arrays(archive *file, text_list *paths, error *err);

/* A new array, converted to `type`; NULL, with err set, if it is absent or damaged. */
void *archive_get_array(archive *file, const char *path, element_type type, shape *extent, error *err);
char *archive_get_text(archive *file, const char *path, error *err);

/* Fills an empty series that has its columns set. An absent column is NaN, and an absent group has no rows.
 */
easgd_status archive_get_series(archive *file, const char *group, series *table, error *err);

/* A new object; it is empty if the group is absent. */
json_t *archive_get_attributes(archive *file, const char *group, error *err);

/* NULL is allowed. */
void archive_close(archive *file);
