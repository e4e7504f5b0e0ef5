/* Following the file names inside an HDF5 file. */
#include "formats/hdf5/links.h"

#include "base/file.h"
#include "formats/hdf5/library.h"
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct link_visitor {
    const char *path;
    text_list *found;
    error *err;
} link_visitor;

static void add_once(const link_visitor *state, const char *path)
{
    char full[PATH_MAX];
    if (!realpath(path, full))
        return;
    for (size_t i = 0; i < state->found->count; i++)
        if (strcmp(state->found->items[i], full) == 0)
            return;
    text_list_add(state->found, full, state->err);
}

/* In the name of a virtual dataset's source, %b stands for any block number. */
static void add_matches(const link_visitor *state, char *path)
{
    char *block = strstr(path, "%b");
    glob_t matches = {0};
    add_once(state, path);
    if (!block)
        return;
    for (; block; block = strstr(block, "%b"))
        block[0] = block[1] = '*';
    for (size_t i = 0; (i > 0 || glob(path, 0, NULL, &matches) == 0) && i < matches.gl_pathc; i++)
        add_once(state, matches.gl_pathv[i]);
    globfree(&matches);
}

/* HDF5 looks for a name from the working folder and from the file's, and then for its last part alone. */
static void add_name(const link_visitor *state, const char *name)
{
    const char *slash = strrchr(state->path, '/'), *last = strrchr(name, '/');
    const char *names[] = {name, last ? last + 1 : name};
    int folder = slash ? (int)(slash + 1 - state->path) : 0;
    for (int i = 0; i < 4; i++) {
        char *path = text_format(state->err, "%.*s%s", i % 2 * folder, state->path, names[i / 2]);
        if (path)
            add_matches(state, path);
        free(path);
    }
}

static void add_storage(const link_visitor *state, hid_t dataset)
{
    char name[PATH_MAX] = "";
    size_t sources = 0;
    hid_t properties = H5Dget_create_plist(dataset);
    if (H5Pget_layout(properties) == H5D_VIRTUAL)
        H5Pget_virtual_count(properties, &sources);
    for (size_t i = 0; i < sources; i++)
        if (H5Pget_virtual_filename(properties, i, name, sizeof name) > 0 && strcmp(name, ".") != 0)
            add_name(state, name);
    for (int i = 0; i < H5Pget_external_count(properties); i++)
        if (H5Pget_external(properties, (unsigned)i, sizeof name - 1, name, NULL, NULL) >= 0)
            add_name(state, name);
    H5Pclose(properties);
}

static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *link, void *self)
{
    char value[2 * PATH_MAX];
    const char *file = NULL;
    if (link->type == H5L_TYPE_EXTERNAL && link->u.val_size <= sizeof value &&
        H5Lget_val(group, name, value, sizeof value, H5P_DEFAULT) >= 0 &&
        H5Lunpack_elink_val(value, link->u.val_size, NULL, &file, NULL) >= 0)
        add_name(self, file);
    hid_t dataset = link->type == H5L_TYPE_HARD ? H5Dopen2(group, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (dataset >= 0) {
        add_storage(self, dataset);
        H5Dclose(dataset);
    }
    return 0;
}

static void visit_file(const char *path, text_list *found, error *err)
{
    struct stat facts;
    /* Opening a pipe would take data from its reader. */
    bool regular = stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
    hid_t file = regular ? hdf5_open_file(path, &(error){0}) : H5I_INVALID_HID;
    if (file < 0)
        return;
    hdf5_enter();
    H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, visit_link, &(link_visitor){path, found, err});
    H5Fclose(file);
    hdf5_leave();
}

void hdf5_add_linked_files(const char *path, text_list *files, error *err)
{
    text_list found = {0};
    visit_file(path, &found, err);
    for (size_t i = 0; i < found.count; i++) {
        text_list_add(files, found.items[i], err);
        visit_file(found.items[i], &found, err);
    }
    text_list_free(&found);
}
