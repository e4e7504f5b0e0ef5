/* Keeping an old output until the new one is worth more. */
#include "base/replacement.h"

#include "base/file.h"
#include <stdlib.h>

easgd_status replacement_add(replacement *swap, const char *output, const char *ending, error *err)
{
    char target[PATH_MAX];
    file_resolve(output, target);
    char *path = text_format(err, "%s%s", target, ending);
    char *aside = text_format(err, "%s.replaced%s", target, ending);
    if (!failed(err) && text_list_add(&swap->aside, aside, err) == EASGD_OK)
        text_list_add(&swap->paths, path, err);
    free(path);
    free(aside);
    return err->status;
}

void replacement_set_aside(replacement *swap)
{
    if (swap->old != OLD_IN_PLACE)
        return;
    /* An unfinished job that had itself replaced something does not push that out. */
    bool taken = !swap->complete && file_exists(swap->aside.items[0]);
    for (size_t i = 0; i < swap->paths.count; i++) {
        if (!taken) {
            file_remove(swap->aside.items[i]);
            file_keep_as(swap->paths.items[i], swap->aside.items[i]);
        }
        if (i > 0)
            file_remove(swap->paths.items[i]);
    }
    swap->old = OLD_SET_ASIDE;
}

static void put_back(const replacement *swap)
{
    for (size_t i = swap->paths.count; i-- > 0;) {
        if (rename(swap->aside.items[i], swap->paths.items[i]) == 0)
            file_remove(swap->aside.items[i]); /* rename leaves both names of one file */
        else if (i > 0)
            file_remove(swap->paths.items[i]);
    }
}

void replacement_finish(replacement *swap, job_result result, const listener *audience)
{
    if (result == RESULT_WORTHLESS && swap->old == OLD_SET_ASIDE)
        put_back(swap);
    if (result == RESULT_WORTHLESS && swap->old != OLD_NONE)
        tell(audience, "%s still holds what it held before", swap->paths.items[0]);
    if (result == RESULT_PARTIAL && swap->old == OLD_SET_ASIDE && file_exists(swap->aside.items[0]))
        tell(audience, "The earlier output is kept as %s until this one is finished", swap->aside.items[0]);
    for (size_t i = 0; result == RESULT_COMPLETE && i < swap->paths.count; i++)
        file_remove(swap->aside.items[i]);
    text_list_free(&swap->paths);
    text_list_free(&swap->aside);
    *swap = (replacement){0};
}
