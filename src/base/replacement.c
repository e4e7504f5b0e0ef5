/* Keeping an old output until the new one is worth more. */
#include "base/replacement.h"

#include "base/file.h"
#include "base/memory.h"
#include <errno.h>
#include <string.h>

static const char *const slots[] = {".replaced", ".replaced2"};

/* Where one of the paths waits: run.h5.checkpoint as run.h5.replaced.checkpoint. */
static const char *aside(const replacement *swap, size_t slot, size_t index, char out[PATH_MAX])
{
    const char *output = swap->paths.items[0];
    snprintf(out, PATH_MAX, "%s%s%s", output, slots[slot], swap->paths.items[index] + strlen(output));
    return out;
}

easgd_status replacement_start(replacement *swap, const char *output, bool complete, error *err)
{
    char target[PATH_MAX];
    *swap = (replacement){.complete = complete};
    if (text_list_add(&swap->paths, file_resolve(output, target), err) == EASGD_OK && file_exists(output))
        swap->old = OLD_IN_PLACE;
    return err->status;
}

easgd_status replacement_add(replacement *swap, const char *ending, error *err)
{
    return failed(err)
               ? err->status
               : text_list_take(&swap->paths, text_format(err, "%s%s", swap->paths.items[0], ending), err);
}

easgd_status replacement_set_aside(replacement *swap, error *err)
{
    char name[PATH_MAX];
    if (swap->old != OLD_IN_PLACE || failed(err))
        return err->status;
    if (!file_wait_for_folder(swap->paths.items[0]))
        return fail(err, EASGD_ERR_IO, "cannot write %s: %s", swap->paths.items[0], strerror(errno));
    swap->slot = !swap->complete && file_exists(aside(swap, 0, 0, name));
    for (size_t i = 0; i < swap->paths.count; i++) {
        file_remove(aside(swap, swap->slot, i, name));
        file_keep_as(swap->paths.items[i], name);
        if (i > 0)
            file_remove(swap->paths.items[i]);
    }
    swap->old = OLD_SET_ASIDE;
    return EASGD_OK;
}

static void put_back(const replacement *swap)
{
    char name[PATH_MAX];
    for (size_t i = swap->paths.count; i-- > 0;) {
        if (rename(aside(swap, swap->slot, i, name), swap->paths.items[i]) == 0)
            file_remove(name); /* rename leaves both names of one file */
        else if (i > 0)
            file_remove(swap->paths.items[i]);
    }
}

void replacement_finish(replacement *swap, job_result result, const logger *logs)
{
    char name[PATH_MAX];
    if (result == RESULT_WORTHLESS && swap->old == OLD_SET_ASIDE)
        put_back(swap);
    if (result == RESULT_WORTHLESS && swap->old != OLD_NONE)
        log_note(logs, "%s still holds what it held before", swap->paths.items[0]);
    if (result == RESULT_PARTIAL && swap->old == OLD_SET_ASIDE &&
        file_exists(aside(swap, swap->slot, 0, name)))
        log_note(logs, "The earlier output is kept as %s until this one is finished", name);
    for (size_t slot = 0; result == RESULT_COMPLETE && slot < COUNT_OF(slots); slot++)
        for (size_t i = 0; i < swap->paths.count; i++)
            file_remove(aside(swap, slot, i, name));
    text_list_free(&swap->paths);
    *swap = (replacement){0};
}
