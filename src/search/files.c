/* Writing a search's files without losing those of an earlier one. */
#include "search/files.h"

#include "base/file.h"
#include "report/wording.h"
#include "search/winner.h"
#include <string.h>

easgd_status search_files_open(search_files *files, const settings *s, trial_log *log, error *err)
{
    files->options = s;
    if (file_check_output(s->out, s->force || s->resume, err) != EASGD_OK ||
        lock_take(&files->held, s->out, err) != EASGD_OK)
        return err->status;
    bool resuming = s->resume && file_exists(s->out), finished = archive_has_status(s->out, "finished");
    files->finished = resuming && finished;
    if (resuming)
        trial_log_read(log, s->out, err);
    if (file_exists(s->winner) && !failed(err) && !s->force && !(resuming && winner_recognise(s->winner)))
        fail(err, EASGD_ERR_INPUT, "%s exists; name another --winner, or overwrite it with --force",
             s->winner);
    file_check_output(s->winner, true, err);
    replacement_start(&files->file, s->out, finished, err);
    replacement_start(&files->winner, s->winner, true, err);
    if (resuming)
        files->file.old = OLD_NONE;
    if (files->finished)
        files->winner.old = OLD_NONE;
    return err->status;
}

/* The winner of a search that is being replaced must not pass for this one's. */
static easgd_status set_old_aside(search_files *files, error *err)
{
    bool old_winner = files->winner.old == OLD_IN_PLACE;
    if (replacement_set_aside(&files->winner, err) == EASGD_OK && old_winner)
        file_remove(files->winner.paths.items[0]);
    return replacement_set_aside(&files->file, err);
}

easgd_status search_files_save(search_files *files, const trial_log *log, json_t *summary, error *err)
{
    const char *status = member_text(summary, "status");
    bool worthless = log->trials.count == 0 || strcmp(status, "diverged") == 0;
    files->result = RESULT_WORTHLESS;
    if (files->finished || (worthless && files->file.old != OLD_NONE))
        return err->status;
    if (!worthless)
        set_old_aside(files, err);
    if (!failed(err))
        trial_log_publish(log, summary, files->options->out, err);
    if (!worthless)
        files->result = !failed(err) && json_object_get(summary, "config") ? RESULT_COMPLETE : RESULT_PARTIAL;
    return err->status;
}

easgd_status search_files_save_winner(search_files *files, const text_list *data, double lr, error *err)
{
    const settings *s = files->options;
    if (files->finished && winner_recognise(s->winner)) /* its user may have edited it since */
        return err->status;
    set_old_aside(files, err);
    return winner_write(s, data, lr, s->winner, err);
}

void search_files_close(search_files *files, const logger *logs)
{
    replacement_finish(&files->file, files->result, logs);
    replacement_finish(&files->winner, files->result, logs);
    lock_release(&files->held);
}
