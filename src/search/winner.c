/* Writes the config of a search's winner. */
#include "search/winner.h"

#include "base/file.h"
#include "options/config.h"
#include <stdlib.h>
#include <string.h>

static const char heading[] = "# The best trial of an easgd search. Run it with: easgd train THIS_FILE\n";

static bool is_winner(const char *path)
{
    char line[sizeof heading];
    FILE *stream = fopen(path, "re");
    bool ours = stream && fgets(line, sizeof line, stream) && strcmp(line, heading) == 0;
    if (stream)
        fclose(stream);
    return ours;
}

/* Paths in a config count from the config, which need not be where the search ran. */
static json_t *full_path(const char *path, error *err)
{
    char *full = realpath(path, NULL);
    json_t *text = json_string(full ? full : path);
    if (!text)
        fail(err, EASGD_ERR_INPUT, "%s: a config cannot hold a path that is not UTF-8", path);
    free(full);
    return text;
}

static json_t *full_paths(const text_list *paths, error *err)
{
    json_t *list = json_array();
    for (size_t i = 0; i < paths->count; i++)
        json_array_append_new(list, full_path(paths->items[i], err));
    return list;
}

/* Takes over `values`, the trial's own, and `shared`, which are those of `s`. */
static easgd_status write_config(const settings *s, json_t *values, json_t *shared, const text_list *data,
                                 const char *remarks, const char *path, error *err)
{
    json_t *value = NULL;
    json_object_set_new(values, "data", full_paths(data, err));
    const char *key = NULL;
    if (s->validate.count > 0)
        json_object_set_new(values, "validate", full_paths(&s->validate, err));
    if (s->labels.count > 0)
        json_object_set_new(values, "labels", full_paths(&s->labels, err));
    /* A plain word is taken for a column or a dataset, even if a file has that name too. */
    if (strpbrk(s->weights, "./") && file_exists(s->weights))
        json_object_set_new(values, "weights", full_path(s->weights, err));
    if (!s->given.memory)
        json_object_del(shared, "memory");
    json_object_foreach (shared, key, value) {
        error unknown = {0};
        const option_row *row = option_find(FOR_TRAIN, key, &unknown);
        if (!row || row->momentary || json_is_false(value) || json_object_get(values, key))
            continue;
        json_object_set_new(values, key,
                            row->kind == OPTION_PATH ? full_path(json_string_value(value), err)
                                                     : json_incref(value));
    }
    temporary_file file = {0};
    if (!failed(err) && temporary_file_open(&file, path, err) == EASGD_OK) {
        fprintf(file.stream, "%s%s", heading, remarks);
        config_write(values, file.stream, err);
    }
    json_decref(shared);
    json_decref(values);
    return temporary_file_close(&file, err);
}

easgd_status winner_open(winner_file *file, const search_config *config, bool resumes, bool finished,
                         error *err)
{
    const char *path = config->winner;
    if (file_exists(path) && !config->force && !(resumes && is_winner(path)))
        return fail(err, EASGD_ERR_INPUT, "%s exists; name another --winner, or overwrite it with --force",
                    path);
    file->is_final = finished && is_winner(path);
    if (file_check_output(path, true, err) == EASGD_OK &&
        replacement_start(&file->output.swap, path, true, err) == EASGD_OK && finished)
        file->output.swap.old = OLD_NONE;
    return err->status;
}

easgd_status winner_set_old_aside(winner_file *file, error *err)
{
    replacement *swap = &file->output.swap;
    if (swap->old == OLD_IN_PLACE && replacement_set_aside(swap, err) == EASGD_OK)
        file_remove(swap->paths.items[0]);
    return err->status;
}

/* What the trial chose for itself is left out: train chooses the same, and adapts it to any change. */
static easgd_status write_combination(const search_config *config, const text_list *data, size_t combination,
                                      error *err)
{
    char ranks[128] = "", remarks[256];
    settings s;
    search_config_combine(config, combination, &s, err);
    int workers = (int)config->options->workers;
    if (workers > 1 && !(s.has.method && strcmp(s.method, "sgd") == 0))
        snprintf(ranks, sizeof ranks, "# It had %d workers: start it with mpirun -np %d.\n", workers,
                 workers + 1);
    snprintf(remarks, sizeof remarks, "%s%s", ranks,
             config->holdout > 0 ? "# The search held rows out to rank it; add --holdout 0 to train on all.\n"
                                 : "");
    write_config(&s, json_object(), settings_to_json(&s, true), data, remarks, config->winner, err);
    settings_free(&s);
    return err->status;
}

easgd_status winner_write(winner_file *file, const search_config *config, const text_list *data,
                          const double *trial, error *err)
{
    if (file->is_final || winner_set_old_aside(file, err) != EASGD_OK)
        return err->status;
    if (search_varies_options(config))
        return write_combination(config, data, (size_t)trial[TRIAL_COMBINATION], err);
    return write_config(config->options, json_pack("{s:f}", "lr", trial[TRIAL_LR]),
                        settings_to_json(config->options, false), data, "", config->winner, err);
}
