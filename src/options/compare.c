/* Finding a given option that differs from the stored one. */
#include "options/compare.h"

#include <stdlib.h>

static char *wording(json_t *value, error *err)
{
    char number[NUMBER_TEXT_SIZE];
    if (!value || json_is_string(value))
        return text_format(err, "%s", value ? json_string_value(value) : "none");
    if (json_is_real(value))
        return text_format(err, "%s", number_text(json_real_value(value), number));
    return json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
}

easgd_status settings_check_unchanged(const settings *s, json_t *stored, const char *path, error *err)
{
    const char *key;
    json_t *given = settings_to_json(s, true), *value;
    json_object_foreach (given, key, value) {
        const option_row *row = option_find(s->command, key, err);
        json_t *saved = json_object_get(stored, key);
        if (!row || row->momentary || row->kind == OPTION_PATH || row->kind == OPTION_PATHS ||
            json_equal(value, saved))
            continue;
        char name[OPTION_CHOICE_SIZE], *now = wording(value, err), *before = wording(saved, err);
        fail(err, EASGD_ERR_INPUT,
             "cannot resume: %s is %.100s, but %s finished with %.100s; raise --epochs or --steps to go on "
             "from "
             "it, or name another --out",
             option_name(row, name), now ? now : "?", path, before ? before : "?");
        free(now);
        free(before);
    }
    json_decref(given);
    return err->status;
}
