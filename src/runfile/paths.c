/* Naming a run's checkpoints. */
#include "runfile/paths.h"

#include "base/file.h"
#include "base/text.h"
#include <stdlib.h>

/* Checkpoints lie beside the file that a link names, unless one is beside the link already. */
easgd_status run_paths_create(const char *out, run_paths *paths, error *err)
{
    char target[PATH_MAX];
    paths->out = text_format(err, "%s", out);
    paths->checkpoint = text_format(err, "%s.checkpoint", out);
    if (!failed(err) && !file_exists(paths->checkpoint)) {
        free(paths->checkpoint);
        paths->checkpoint = text_format(err, "%s.checkpoint", file_resolve(out, target));
    }
    paths->previous = failed(err) ? NULL : text_format(err, "%s.previous", paths->checkpoint);
    return err->status;
}

void run_paths_free(run_paths *paths)
{
    free(paths->out);
    free(paths->checkpoint);
    free(paths->previous);
}
