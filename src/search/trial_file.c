/* Names, opens and removes the files of trials. */
#include "search/trial_file.h"

#include "base/file.h"
#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define HEX "[0-9a-f]"

/* Removes the files whose paths are `stem` and then a match of `pattern`. */
static void remove_matches(const char *stem, const char *pattern)
{
    char folder[PATH_MAX];
    const char *name = file_name(stem);
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - stem), stem);
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strncmp(entry->d_name, name, strlen(name)) == 0 &&
            fnmatch(pattern, entry->d_name + strlen(name), 0) == 0)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

void trial_files_remove(const char *out)
{
    remove_matches(out, ".trial-" HEX HEX HEX HEX HEX HEX HEX HEX "-[0-9]*.h5*");
}

static void open_run_file(const comm *group, trial_file *out)
{
    settings s;
    settings_start(&s, FOR_TRAIN);
    CHOOSE_TEXT(&s, out, out->path);
    s.resume = true;
    runfile_open(group, &s, NULL, &out->file, &(error){0});
    out->lr = s.has.lr ? s.lr : 0;
    settings_free(&s);
}

void trial_file_open(const comm *group, trial_name name, bool resume, trial_file *out)
{
    *out = (trial_file){0};
    if (snprintf(out->path, sizeof out->path, "%s.trial-%08" PRIx32 "-%zu.h5", name.out, name.checksum,
                 name.number) >= (int)sizeof out->path) {
        *out->path = '\0';
        return;
    }
    if (resume)
        open_run_file(group, out);
    /* From a center alone, without the optimizer's state, the trial would come to another result. */
    if (runfile_saved_kind(out->file) != SAVED_STATE) {
        trial_file_close(group, out, false);
        open_run_file(group, out);
    }
}

void trial_file_close(const comm *group, trial_file *own, bool keep)
{
    runfile_close(own->file);
    own->file = NULL;
    comm_barrier(group);
    if (*own->path && !keep && group->rank == 0)
        remove_matches(own->path, "*");
}
