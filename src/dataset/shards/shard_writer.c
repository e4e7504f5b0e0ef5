/* Writing a set of shards with all ranks. One rename publishes the temporary folder that holds them. */
#include "dataset/shards/shard_writer.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "base/text.h"
#include "data/holdout.h"
#include "dataset/data_paths.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHARD_BYTES = 128 << 20, SMALLEST_SPLIT_BYTES = 16 << 20, MOST_SHARDS = 100000 };

static int is_shard(const struct dirent *entry) { return !fnmatch("shard-[0-9]*.h5", entry->d_name, 0); }
static int is_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..");
}

/* Counts a folder's entries that pass the test, and adds their paths to `paths` unless that is NULL. Negative
 * if it cannot be read. */
static int visit_folder(const char *folder, int (*test)(const struct dirent *), text_list *paths, error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, test, NULL);
    for (int i = 0; i < count; i++) {
        if (paths)
            text_list_take(paths, text_format(err, "%s/%s", folder, entries[i]->d_name), err);
        free(entries[i]);
    }
    if (count >= 0)
        free((void *)entries);
    return count;
}

static void remove_shards(const char *folder)
{
    text_list shards = {0};
    visit_folder(folder, is_shard, &shards, &(error){0});
    for (size_t i = 0; i < shards.count; i++)
        unlink(shards.items[i]);
    text_list_free(&shards);
    rmdir(folder);
}

/* The path without links and final slashes, so that the temporary folder is on its file system. */
static void resolve(const char *path, char out[PATH_MAX])
{
    if (realpath(path, out))
        return;
    char bare[PATH_MAX];
    snprintf(bare, sizeof bare, "%s", path);
    for (size_t length = strlen(bare); length > 1 && bare[length - 1] == '/';)
        bare[--length] = '\0';
    file_resolve(bare, out);
}

/* A new string. */
static char *temporary_folder_of(const char *resolved, error *err)
{
    const char *name = file_name(resolved);
    return text_format(err, "%.*s.%s.draft", (int)(name - resolved), resolved, name);
}

void shards_list_replaced(const char *path, text_list *files, error *err)
{
    char folder[PATH_MAX];
    resolve(path, folder);
    char *temporary_folder = temporary_folder_of(folder, err);
    visit_folder(folder, is_shard, files, err);
    if (temporary_folder)
        visit_folder(temporary_folder, is_shard, files, err);
    free(temporary_folder);
}

easgd_status shards_check_output(const char *path, bool force, error *err)
{
    char folder[PATH_MAX];
    resolve(path, folder);
    if (is_hdf5_name(path) || !file_exists(folder))
        return file_check_output(folder, force, err);
    int entries = visit_folder(folder, is_entry, NULL, err);
    if (entries < 0)
        return fail(err, EASGD_ERR_INPUT, "%s exists, and cannot be the folder for the shards: %s", path,
                    strerror(errno));
    if (entries > visit_folder(folder, is_shard, NULL, err))
        return fail(err, EASGD_ERR_INPUT,
                    "the folder %s exists and holds other files than shards; name a new or empty one", path);
    if (entries && !force)
        return fail(err, EASGD_ERR_INPUT, "%s already holds shards; give --force to replace them", path);
    return EASGD_OK;
}

/* A power of two, so that the usual numbers of ranks share the work evenly. */
static int64_t choose_count(const shard_spec *spec)
{
    double bytes = (double)spec->rows * (double)shard_row_bytes(spec);
    int64_t count = 1;
    while (2 * count <= MOST_SHARDS &&
           bytes / (double)count > (count < 4 ? SMALLEST_SPLIT_BYTES : SHARD_BYTES))
        count *= 2;
    return MIN(count, spec->rows);
}

static void write_my_shards(const comm *world, shard_spec *spec, const char *temporary_folder, error *err)
{
    /* Rank 0 reports the progress, so it gets the larger share. */
    int64_t first = spec->shards - share_start(spec->shards, world->size - world->rank, world->size);
    int64_t end = spec->shards - share_start(spec->shards, world->size - world->rank - 1, world->size);
    background_sync syncs = {0};
    char *schema_text = spec->schema && first < end ? json_dumps(spec->schema, JSON_COMPACT) : NULL;
    spec->schema_text = schema_text;
    for (int64_t k = first; k < end && !failed(err); k++) {
        char *path = text_format(err, "%s/shard-%05lld.h5", temporary_folder, (long long)k);
        if (path)
            shard_file_write(path, spec, share_start(spec->rows, k, spec->shards),
                             share_start(spec->rows, k + 1, spec->shards),
                             share_start(spec->rows, first, spec->shards),
                             share_start(spec->rows, end, spec->shards), &syncs, err);
        free(path);
    }
    free(schema_text);
    spec->schema_text = NULL;
    if (background_sync_finish(&syncs))
        fail(err, EASGD_ERR_IO, "cannot write %s: %s", spec->path, strerror(syncs.cause));
}

/* Old shards change places with the new in one step, or in two where the file system cannot do that. */
static void publish(const char *temporary_folder, const char *path, bool one_file, error *err)
{
    char *other = text_format(err, one_file ? "%s/shard-00000.h5" : "%s-old", temporary_folder);
    if (!other)
        return;
    int result = rename(one_file ? other : temporary_folder, path);
    if (result && !one_file && (errno == ENOTEMPTY || errno == EEXIST) &&
        (result = renameat2(AT_FDCWD, temporary_folder, AT_FDCWD, path, RENAME_EXCHANGE)) &&
        !(result = rename(path, other)) && !(result = rename(temporary_folder, path)))
        remove_shards(other);
    if (result)
        fail(err, EASGD_ERR_IO, "cannot put the shards at %s: %s", path, strerror(errno));
    free(other);
}

static void settle_shard_count(shard_spec *spec, error *err)
{
    bool one_file = is_hdf5_name(spec->path);
    if (one_file && spec->shards > 1)
        fail(err, EASGD_ERR_INPUT, "%s names one file, but --shards asks for %lld; name a folder", spec->path,
             (long long)spec->shards);
    if (spec->shards > spec->rows)
        fail(err, EASGD_ERR_INPUT, "--shards %lld is more than the %lld rows", (long long)spec->shards,
             (long long)spec->rows);
    if (!spec->shards)
        spec->shards = one_file ? 1 : choose_count(spec);
}

easgd_status shards_write(const comm *world, shard_spec *spec, error *err)
{
    char path[PATH_MAX];
    resolve(spec->path, path);
    char *temporary_folder = temporary_folder_of(path, err);
    file_lock held = {0};
    settle_shard_count(spec, err);
    bool owner = !world->rank && !failed(err) && !shards_check_output(spec->path, spec->force, err) &&
                 !lock_take(&held, path, err);
    stop_hold_signals();
    if (owner) {
        remove_shards(temporary_folder); /* of a job that was killed */
        if (mkdir(temporary_folder, 0777))
            fail(err, EASGD_ERR_IO, "cannot make the folder %s: %s", temporary_folder, strerror(errno));
    }
    if (!comm_agree(world, err))
        write_my_shards(world, spec, temporary_folder, err);
    if (owner && !failed(err))
        file_wait_for_folder(path);
    if (!comm_agree(world, err) && owner && !shards_check_output(spec->path, spec->force, err))
        publish(temporary_folder, path, is_hdf5_name(spec->path), err);
    if (owner)
        remove_shards(temporary_folder);
    lock_release(&held);
    free(temporary_folder);
    comm_agree(world, err);
    stop_release_signals();
    return err->status;
}
