/* Naming, writing, awaiting and removing the parts of checkpoints. */
#include "runfile/parts.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "runfile/checksum.h"
#include <dirent.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char PART_INFIX[] = ".part-";
enum { SET_DIGITS = 8 };
static const double SHORTEST_POLL_GAP = 1e-3, LONGEST_POLL_GAP = 0.1;

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

part_set part_set_new(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (part_set)random_mix(nanoseconds(now)) | 1;
}

void part_set_store(part_set set, archive *checkpoint, error *err)
{
    json_t *state = json_pack("{so}", "parts", json_sprintf("%0*" PRIx32, SET_DIGITS, set));
    archive_put_attributes(checkpoint, "/state", state, err);
    json_decref(state);
}

part_set part_set_of(archive *checkpoint)
{
    json_t *state = archive_get_attributes(checkpoint, "/state", &(error){0});
    const char *digits = json_string_value(json_object_get(state, "parts"));
    part_set set = digits ? (part_set)strtoul(digits, NULL, 16) : 0;
    json_decref(state);
    return set;
}

const char *part_path(const char *checkpoint, part_set set, int worker, char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%s%s%0*" PRIx32 "-%d", checkpoint, PART_INFIX, SET_DIGITS, set, worker);
    return out;
}

/* The set in what follows the checkpoint's name; 0 unless that is a part's ending, or its temporary file's.
 */
static part_set set_in(const char *ending)
{
    if (strncmp(ending, PART_INFIX, strlen(PART_INFIX)) != 0)
        return 0;
    const char *set = ending + strlen(PART_INFIX);
    if (strspn(set, "0123456789abcdef") != SET_DIGITS || set[SET_DIGITS] != '-')
        return 0;
    const char *worker = set + SET_DIGITS + 1, *rest = worker + strspn(worker, "0123456789");
    return rest > worker && (!*rest || strcmp(rest, ".partial") == 0) ? (part_set)strtoul(set, NULL, 16) : 0;
}

archive *part_open(const char *checkpoint, part_set set, int worker)
{
    char path[PATH_MAX];
    archive *part = NULL;
    error damage = {0};
    if (checksum_verify(part_path(checkpoint, set, worker, path), &damage) == EASGD_OK)
        archive_open(path, &part, &damage);
    return part;
}

void parts_list(const char *checkpoint, text_list *paths, error *err)
{
    char folder[PATH_MAX];
    const char *name = file_name(checkpoint);
    size_t length = strlen(name);
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - checkpoint), checkpoint);
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; !failed(err) && (entry = readdir(entries));)
        if (strncmp(entry->d_name, name, length) == 0 && set_in(entry->d_name + length))
            text_list_take(paths, text_format(err, "%s%s", checkpoint, entry->d_name + length), err);
    closedir(entries);
}

/* The others look for a new, empty part. If the job is killed meanwhile, that goes as an orphan. */
bool parts_folder_is_shared(const comm *world, const char *checkpoint)
{
    char path[PATH_MAX];
    if (world->size == 1)
        return true;
    part_set set = part_set_new();
    FILE *probe = world->rank == 0 ? fopen(part_path(checkpoint, set, 0, path), "we") : NULL;
    if (probe)
        fclose(probe);
    comm_broadcast(world, 0, &set, sizeof set);
    bool shared = file_exists(part_path(checkpoint, set, 0, path));
    comm_barrier(world);
    if (world->rank == 0)
        unlink(path);
    return shared;
}

/* `changes` gets a number that differs after any write to the set. */
static int count_written(const char *checkpoint, part_set set, uint64_t *changes)
{
    text_list paths = {0};
    int written = 0;
    parts_list(checkpoint, &paths, &(error){0});
    for (size_t i = 0; i < paths.count; i++) {
        struct stat found;
        if (set_in(paths.items[i] + strlen(checkpoint)) != set)
            continue;
        if (!text_ends_with(paths.items[i], ".partial"))
            written++;
        else if (stat(paths.items[i], &found) == 0)
            *changes += nanoseconds(found.st_mtim);
    }
    text_list_free(&paths);
    *changes += (uint64_t)written;
    return written;
}

int parts_await(const char *checkpoint, part_set set, int expected, double patience)
{
    uint64_t seen = 0;
    for (double began = clock_seconds(), changed = began;;) {
        uint64_t changes = 0;
        int lacking = MAX(expected - count_written(checkpoint, set, &changes), 0);
        double now = clock_seconds();
        changed = changes == seen ? changed : now;
        seen = changes;
        if (lacking == 0 || now - changed >= patience)
            return lacking;
        clock_sleep(fmin(fmax((now - began) / 4, SHORTEST_POLL_GAP), LONGEST_POLL_GAP));
    }
}

void parts_remove_others(const char *checkpoint, part_set kept, part_set also_kept)
{
    text_list paths = {0};
    parts_list(checkpoint, &paths, &(error){0});
    for (size_t i = 0; i < paths.count; i++) {
        part_set set = set_in(paths.items[i] + strlen(checkpoint));
        if (set != kept && set != also_kept)
            unlink(paths.items[i]);
    }
    text_list_free(&paths);
}

static part_set set_named_by(const char *checkpoint, const char *ending, error *err)
{
    char path[PATH_MAX];
    archive *file = NULL;
    snprintf(path, sizeof path, "%s%s", checkpoint, ending);
    part_set set = file_exists(path) && archive_open(path, &file, err) == EASGD_OK ? part_set_of(file) : 0;
    archive_close(file);
    return set;
}

void parts_remove_orphans(const char *checkpoint)
{
    error unreadable = {0};
    part_set latest = set_named_by(checkpoint, "", &unreadable);
    part_set previous = set_named_by(checkpoint, ".previous", &unreadable);
    if (!failed(&unreadable))
        parts_remove_others(checkpoint, latest, previous);
}

archive *part_writer_begin(part_writer *writer, const char *path, size_t model_bytes, error *err)
{
    thread_collect(&writer->writing, true);
    snprintf(writer->path, sizeof writer->path, "%s", path);
    archive *part = archive_create_for(path, model_bytes, err);
    json_t *root = json_pack("{si ss}", "format_version", CHECKPOINT_FORMAT_VERSION, "status", "part");
    archive_put_attributes(part, "/", root, err);
    json_decref(root);
    return part;
}

/* There is no second try: a worker that wakes after the run has ended would leave its part beside it. */
static void write_part(void *self)
{
    part_writer *writer = self;
    file_wait_for_folder(writer->path);
    sealed_archive_commit(&writer->sealed, writer->path, true, false, &(error){0});
}

void part_writer_commit(part_writer *writer, archive *part, error *err)
{
    writer->sealed = archive_seal(part, err);
    if (failed(err))
        sealed_archive_commit(&writer->sealed, writer->path, false, false, err);
    else
        thread_start(&writer->writing, write_part, writer);
}
