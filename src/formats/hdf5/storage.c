/* Checking storage chunks, the sources of virtual datasets, and external raw files. */
#include "formats/hdf5/storage.h"
#include "base/file.h"
#include "base/memory.h"
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { DEEPEST_SOURCE = 8 };

/* A dataset under inspection, and what was found. */
typedef struct storage {
    hid_t dataset, creation;
    char path[PATH_MAX]; /* of its file */
    const char *origin;  /* names the outermost dataset */
    int rank, axis;      /* the axis is that of the rows */
    int depth;           /* of virtual datasets above it */
    hsize_t sizes[ARRAY_MAX_RANK];
    array *outermost;
    struct row_range serves; /* the rows of that array */

    bool incomplete;
    row_ranges written; /* rows with any value */
    row_ranges source_rows;
} storage;

static void inspect(storage *found, error *err);

size_t hdf5_open_source_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return MAX(1, files.rlim_cur / 4);
}

/* Moves to the next storage chunk with the same rows; false after the last. */
static bool next_in_band(const storage *found, const hsize_t *storage_chunk, hsize_t *corner)
{
    for (int k = 0; k < found->rank; k++) {
        if (k == found->axis)
            continue;
        if ((corner[k] += storage_chunk[k]) < found->sizes[k])
            return true;
        corner[k] = 0;
    }
    return false;
}

static void inspect_storage_chunks(storage *found, hid_t space, error *err)
{
    hsize_t storage_chunk[ARRAY_MAX_RANK], corner[ARRAY_MAX_RANK] = {0}, stored = 0, needed = 1;
    hsize_t rows = found->sizes[found->axis], *first = &corner[found->axis];
    if (H5Pget_chunk(found->creation, ARRAY_MAX_RANK, storage_chunk) != found->rank ||
        H5Dget_num_chunks(found->dataset, space, &stored) < 0) {
        fail(err, EASGD_ERR_INPUT, "%s has a damaged index of chunks", found->origin);
        return;
    }
    for (int k = 0; k < found->rank; k++)
        needed *= (found->sizes[k] + storage_chunk[k] - 1) / storage_chunk[k];
    found->incomplete = stored < needed;
    if (!found->incomplete)
        row_ranges_add(&found->written, 0, (int64_t)rows, err);
    for (; found->incomplete && stored && *first < rows && !failed(err);
         *first += storage_chunk[found->axis]) {
        hsize_t in_band = 0, bytes;
        do
            in_band += H5Dget_chunk_storage_size(found->dataset, corner, &bytes) >= 0 && bytes;
        while (next_in_band(found, storage_chunk, corner));
        if (in_band)
            row_ranges_add(&found->written, (int64_t)*first, (int64_t)(*first + storage_chunk[found->axis]),
                           err);
        stored -= MIN(in_band, stored);
    }
}

static int folder_length(const char *path) { return (int)(file_name(path) - path); }

/* A name under a prefix of HDF5's, in which ${ORIGIN} is the folder of the file. */
static void join_prefix(const storage *found, const char *prefix, size_t length, const char *name,
                        char out[PATH_MAX])
{
    static const char origin[] = "${ORIGIN}";
    size_t lead = strncmp(prefix, origin, strlen(origin)) ? 0 : strlen(origin);
    snprintf(out, PATH_MAX, "%.*s%s%.*s%s%.2048s", lead ? MIN(folder_length(found->path), 1024) : 0,
             found->path, lead ? "." : "", (int)MIN(length - lead, 1000), prefix + lead, length ? "/" : "",
             name);
}

static void inspect_raw_files(const storage *found, uint64_t needed, error *err)
{
    const char *prefix = getenv("HDF5_EXTFILE_PREFIX");
    for (int i = 0; i < H5Pget_external_count(found->creation) && needed && !failed(err); i++) {
        char name[PATH_MAX] = "", path[PATH_MAX];
        off_t offset = 0;
        hsize_t size = 0;
        struct stat facts;
        H5Pget_external(found->creation, (unsigned)i, sizeof name - 1, name, &offset, &size);
        join_prefix(found, prefix ? prefix : "", prefix && *name != '/' ? strlen(prefix) : 0, name, path);
        size = MIN(size, needed);
        needed -= size;
        array_watch(found->outermost, path, found->serves.first, found->serves.end, err);
        if (stat(path, &facts) != 0)
            fail(err, EASGD_ERR_INPUT, "%s takes its values from %s, which is missing", found->origin, path);
        else if ((uint64_t)facts.st_size < (uint64_t)offset + size)
            fail(err, EASGD_ERR_INPUT,
                 "%s takes its values from %s, which is truncated: it has %lld bytes of %llu", found->origin,
                 path, (long long)facts.st_size, (unsigned long long)offset + size);
    }
}

/* As HDF5 looks: at an absolute path, under HDF5_VDS_PREFIX, beside the file, and in the working folder. */
static bool find_source(const storage *found, const char *name, char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%s", name);
    if (*name == '/' && file_exists(out))
        return true;
    name += *name == '/' ? folder_length(name) : 0;
    for (const char *prefix = getenv("HDF5_VDS_PREFIX"); prefix && *prefix; prefix += *prefix == ':') {
        join_prefix(found, prefix, strcspn(prefix, ":"), name, out);
        if (file_exists(out))
            return true;
        prefix += strcspn(prefix, ":");
    }
    snprintf(out, PATH_MAX, "%.*s%.2048s", MIN(folder_length(found->path), 2000), found->path, name);
    if (!file_exists(out))
        snprintf(out, PATH_MAX, "%s", name);
    return file_exists(out);
}

static bool is_unlimited(hid_t selection)
{
    hsize_t start[ARRAY_MAX_RANK], stride[ARRAY_MAX_RANK], count[ARRAY_MAX_RANK], block[ARRAY_MAX_RANK];
    bool unlimited = false;
    if (H5Sget_select_type(selection) == H5S_SEL_HYPERSLABS && H5Sis_regular_hyperslab(selection) > 0 &&
        H5Sget_regular_hyperslab(selection, start, stride, count, block) >= 0)
        for (int k = 0; k < H5Sget_simple_extent_ndims(selection); k++)
            unlimited |= count[k] == H5S_UNLIMITED || block[k] == H5S_UNLIMITED;
    return unlimited;
}

/* Whether the source has every value that the mapping takes. */
static bool covers_mapping(const storage *found, size_t index, hid_t target, const storage *origin)
{
    hid_t taken = H5Pget_virtual_srcspace(found->creation, index);
    hsize_t low[ARRAY_MAX_RANK], high[ARRAY_MAX_RANK], values = 1;
    bool bounded =
        H5Sget_select_type(taken) == H5S_SEL_HYPERSLABS && H5Sget_select_bounds(taken, low, high) >= 0;
    bool covers = !bounded || H5Sget_simple_extent_ndims(taken) == origin->rank;
    for (int k = 0; k < origin->rank && covers; k++) {
        covers = !bounded || high[k] < origin->sizes[k];
        values *= origin->sizes[k];
    }
    H5Sclose(taken);
    return covers && (hssize_t)values >= H5Sget_select_npoints(target);
}

/* Opens it as HDF5 will, which is with a lock although the virtual dataset's own file has none. */
static hid_t open_source(const storage *found, const char *name, error *err)
{
    char path[PATH_MAX];
    if (!strcmp(name, "."))
        return H5Iget_file_id(found->dataset);
    if (!find_source(found, name, path)) {
        fail(err, EASGD_ERR_INPUT, "%s takes its values from %s, which is missing", found->origin, name);
        return H5I_INVALID_HID;
    }
    hid_t holder = H5Iget_file_id(found->dataset), access = H5Fget_access_plist(holder);
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
    H5Pclose(access);
    H5Fclose(holder);
    if (file >= 0)
        return file;
    error cause = {0};
    H5Fclose(hdf5_open_file(path, &cause));
    fail(&cause, EASGD_ERR_INPUT, "%s cannot be locked; close its writer, or set HDF5_USE_FILE_LOCKING=FALSE",
         path);
    fail(err, cause.status, "%s takes its values from another file, and %s", found->origin, cause.message);
    return H5I_INVALID_HID;
}

/* HDF5 opens all files of a series at once, and takes the first that it cannot open for the end. */
static void check_series(const storage *found, const char *pattern, error *err)
{
    const char *mark = strstr(pattern, "%b");
    size_t most = 3 * hdf5_open_source_limit();
    char name[PATH_MAX], path[PATH_MAX];
    if (!mark)
        return;
    snprintf(name, sizeof name, "%.*s%zu%.2000s", (int)MIN(mark - pattern, 2000), pattern, most, mark + 2);
    if (find_source(found, name, path))
        fail(err, EASGD_ERR_INPUT,
             "%s takes its values from over %zu files %s, too many to hold open; raise 'ulimit -n'",
             found->origin, most, pattern);
}

/* Opens and inspects the source of a mapping. False for a series, whose extent HDF5 works out. */
// NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SOURCE
static bool inspect_source(const storage *found, size_t index, hid_t target, storage *origin, error *err)
{
    char name[PATH_MAX] = "", dataset[PATH_MAX] = "";
    H5Pget_virtual_filename(found->creation, index, name, sizeof name);
    H5Pget_virtual_dsetname(found->creation, index, dataset, sizeof dataset);
    check_series(found, name, err);
    if (strchr(name, '%') || strchr(dataset, '%'))
        return false;
    hid_t file = open_source(found, name, err);
    if (file < 0)
        return false;
    if ((origin->dataset = H5Dopen2(file, dataset, H5P_DEFAULT)) < 0)
        fail(err, EASGD_ERR_INPUT, "%s takes its values from %s, which has no dataset %s", found->origin,
             name, dataset);
    else
        inspect(origin, err);
    if (!failed(err) && !is_unlimited(target) && !covers_mapping(found, index, target, origin))
        fail(err, EASGD_ERR_INPUT, "%s takes its values from %s, where %s is too small", found->origin, name,
             dataset);
    H5Dclose(origin->dataset);
    H5Fclose(file);
    return !failed(err);
}

/* Returns the number of values that the mapping gives, or infinity if it grows with its source. */
// NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SOURCE
static double inspect_mapping(storage *found, size_t index, error *err)
{
    hid_t target = H5Pget_virtual_vspace(found->creation, index);
    hsize_t low[ARRAY_MAX_RANK] = {0}, high[ARRAY_MAX_RANK] = {0};
    bool unlimited = is_unlimited(target);
    double values = unlimited ? INFINITY : (double)H5Sget_select_npoints(target);
    H5Sget_select_bounds(target, low, high);
    int64_t first = unlimited ? 0 : (int64_t)low[found->axis];
    int64_t end = (int64_t)(unlimited ? found->sizes[found->axis] : high[found->axis] + 1);
    storage origin = {.origin = found->origin,
                      .axis = found->axis,
                      .depth = found->depth + 1,
                      .outermost = found->outermost,
                      .serves = found->depth ? found->serves : (struct row_range){first, end}};
    bool inspected = inspect_source(found, index, target, &origin, err);
    row_ranges_add(&found->source_rows, first, end, err);
    bool row_for_row = inspected && !unlimited && origin.rank == found->rank &&
                       (int64_t)origin.sizes[origin.axis] == end - first;
    for (size_t i = 0; row_for_row && i < origin.written.count; i++)
        row_ranges_add(&found->written, first + origin.written.items[i].first,
                       MIN(first + origin.written.items[i].end, end), err);
    if (!row_for_row)
        row_ranges_add(&found->written, first, end, err);
    found->incomplete |= origin.incomplete;
    free(origin.written.items);
    free(origin.source_rows.items);
    H5Sclose(target);
    return values;
}

// NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SOURCE
static void inspect_mappings(storage *found, double values, error *err)
{
    size_t count = 0;
    H5Pget_virtual_count(found->creation, &count);
    if (found->depth == DEEPEST_SOURCE)
        fail(err, EASGD_ERR_INPUT, "%s takes its values from virtual datasets that lead in a circle",
             found->origin);
    for (size_t i = 0; i < count && !failed(err); i++)
        values -= inspect_mapping(found, i, err);
    found->incomplete |= values > 0;
}

// NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SOURCE
static void inspect(storage *found, error *err)
{
    hid_t space = H5Dget_space(found->dataset), type = H5Dget_type(found->dataset);
    found->creation = H5Dget_create_plist(found->dataset);
    H5Fget_name(found->dataset, found->path, sizeof found->path);
    array_watch(found->outermost, found->path, found->serves.first, found->serves.end, err);
    found->sizes[0] = 1;
    found->rank = H5Sget_simple_extent_dims(space, found->sizes, NULL);
    found->axis = MAX(0, MIN(found->axis, found->rank - 1));
    uint64_t values = (uint64_t)H5Sget_simple_extent_npoints(space);
    H5D_layout_t storage_layout = H5Pget_layout(found->creation);
    char filter[NUMBER_TEXT_SIZE];
    if (hdf5_missing_filter(found->dataset, filter))
        fail(err, EASGD_ERR_INPUT,
             "%s is compressed with %s, which this HDF5 lacks; set HDF5_PLUGIN_PATH to a folder with "
             "that plugin, or write the file with gzip or LZF",
             found->origin, filter);
    else if (storage_layout == H5D_VIRTUAL)
        inspect_mappings(found, (double)values, err);
    else if (storage_layout == H5D_CHUNKED && values)
        inspect_storage_chunks(found, space, err);
    else if (H5Pget_external_count(found->creation) > 0 || H5Dget_storage_size(found->dataset) || !values)
        row_ranges_add(&found->written, 0, (int64_t)found->sizes[found->axis], err);
    else
        found->incomplete = true;
    inspect_raw_files(found, values * H5Tget_size(type), err);
    H5Pclose(found->creation);
    H5Tclose(type);
    H5Sclose(space);
}

easgd_status hdf5_check_storage(hid_t dataset, array *items, error *err)
{
    char origin[ERROR_MESSAGE_SIZE];
    snprintf(origin, sizeof origin, "%s: %s", items->file.path, items->name);
    storage found = {.dataset = dataset,
                     .origin = origin,
                     .outermost = items,
                     .serves = {0, items->rows},
                     .axis = items->column_major ? items->rank - 1 : 0};
    inspect(&found, err);
    items->incomplete = found.incomplete;
    items->unwritten = row_ranges_invert(&found.written, items->rows, err);
    items->source_rows = found.source_rows;
    free(found.written.items);
    return err->status;
}
