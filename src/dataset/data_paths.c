/* Listing folders of shards, and recognising the names of label files. */
#include "dataset/data_paths.h"
#include "base/file.h"
#include "base/memory.h"
#include "runfile/archive.h"
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* Leaves out hidden files and what usually lies beside data. */
static int is_data_name(const struct dirent *entry)
{
    static const char *const starts[] = {".",       "_",         "~$",          "README",  "readme",
                                         "LICENSE", "Thumbs.db", "desktop.ini", "MD5SUMS", "SHA256SUMS"};
    static const char *const endings[] = {
        ".md", ".json",  ".yaml", ".yml", ".lock", ".log", ".crc",     ".md5",      ".sha256",   ".py",
        ".sh", ".names", ".png",  ".pdf", ".html", "~",    ".partial", ".replaced", ".replaced2"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!strncmp(entry->d_name, starts[i], strlen(starts[i])))
            return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(entry->d_name, endings[i]))
            return false;
    return true;
}

static bool is_folder(const char *path)
{
    struct stat facts;
    return !stat(path, &facts) && S_ISDIR(facts.st_mode);
}

static bool has_word(const char *name, const char *word)
{
    const char *at = strcasestr(name, word);
    return at && (at == name || !isalpha((unsigned char)at[-1]));
}

bool is_hdf5_name(const char *name) { return text_ends_with(name, ".h5") || text_ends_with(name, ".hdf5"); }

static void add_folder(const char *folder, text_list *files, error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_data_name, versionsort);
    if (count < 0) {
        fail(err, EASGD_ERR_INPUT, "cannot read the folder %s: %s", folder, strerror(errno));
        return;
    }
    bool shards = false;
    for (int i = 0; i < count; i++)
        shards |= is_hdf5_name(entries[i]->d_name);
    size_t before = files->count;
    const char *training = NULL, *testing = NULL;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = text_format(err, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
        if (path && !is_folder(path) && !(shards && text_ends_with(name, ".txt")) &&
            !archive_recognise(path) && !text_list_add(files, path, err)) {
            training = has_word(name, "train") ? name : training;
            testing = !has_word(name, "train") &&
                              (has_word(name, "test") || has_word(name, "t10k") || has_word(name, "valid"))
                          ? name
                          : testing;
        }
        free(path);
    }
    if (files->count == before)
        fail(err, EASGD_ERR_INPUT, "the folder %s holds no data files", folder);
    if (training && testing)
        fail(err, EASGD_ERR_INPUT,
             "the folder %s holds both %s and %s, which should not be mixed; name the files that you mean",
             folder, training, testing);
    while (count--)
        free(entries[count]);
    free((void *)entries);
}

easgd_status data_paths_expand(const text_list *paths, text_list *files, error *err)
{
    if (!paths->count)
        fail(err, EASGD_ERR_INPUT, "no data was given; name a file or a folder of shards");
    for (size_t i = 0; i < paths->count && !failed(err); i++)
        if (is_folder(paths->items[i]))
            add_folder(paths->items[i], files, err);
        else
            text_list_add(files, paths->items[i], err);
    return err->status;
}

char *data_paths_label_twin(const char *path, error *err)
{
    static const char *const twins[][2] = {{"images-idx3", "labels-idx1"},
                                           {"images.idx3", "labels.idx1"},
                                           {"images", "labels"},
                                           {"features", "labels"},
                                           {"x", "y"},
                                           {"X", "y"},
                                           {"X", "Y"}};
    const char *name = file_name(path);
    for (size_t i = 0; i < COUNT_OF(twins); i++) {
        size_t length = strlen(twins[i][0]);
        for (const char *at = name; (at = strstr(at, twins[i][0])); at++) {
            if ((at > name && isalpha((unsigned char)at[-1])) || isalpha((unsigned char)at[length]))
                continue;
            char *twin = text_format(err, "%.*s%s%s", (int)(at - path), path, twins[i][1], at + length);
            if (!twin || file_exists(twin))
                return twin;
            free(twin);
        }
    }
    return NULL;
}
