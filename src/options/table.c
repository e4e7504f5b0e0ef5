/* The option table as data, and looking up a key in it. */
#include "options/settings.h"

#include "base/memory.h"
#include <stdio.h>
#include <string.h>

const option_row option_rows[] = {
#define OPTION(member, type, ...)                                                                            \
    {.field = #member, .kind = OPTION_##type, .offset = offsetof(settings, member), __VA_ARGS__},
#include "options/table.def"
#undef OPTION
};

const size_t option_row_count = COUNT_OF(option_rows);

static const char *with_dashes(const char *key, char out[OPTION_CHOICE_SIZE])
{
    snprintf(out, OPTION_CHOICE_SIZE, "%s", key);
    for (char *c = strchr(out, '_'); c; c = strchr(c, '_'))
        *c = '-';
    return out;
}

const char *option_name(const option_row *row, char out[OPTION_CHOICE_SIZE])
{
    return with_dashes(row->name ? row->name : row->field, out);
}

/* What other tools call our options, which no count of edits would find. */
static const char *const synonyms[][2] = {
    {"learning-rate", "lr"}, {"rate", "lr"},       {"eta", "lr"},
    {"label", "target"},     {"test", "validate"}, {"iterations", "steps"},
};

static size_t unlikeness(const char *wanted, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcmp(wanted, synonyms[i][0]) == 0 && strcmp(name, synonyms[i][1]) == 0)
            return 0;
    size_t shorter = MIN(strlen(wanted), strlen(name));
    return shorter >= 3 && strncmp(wanted, name, shorter) == 0 ? 1 : text_distance(wanted, name);
}

const option_row *option_find(int command, const char *key, error *err)
{
    char wanted[OPTION_CHOICE_SIZE], name[OPTION_CHOICE_SIZE];
    const option_row *nearest = NULL;
    size_t least = SIZE_MAX;
    bool elsewhere = false;
    with_dashes(key, wanted);
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        bool same = strcmp(wanted, option_name(row, name)) == 0;
        if (!(row->commands & command)) {
            elsewhere |= same;
        } else if (same) {
            return row;
        } else if (unlikeness(wanted, name) < least) {
            least = unlikeness(wanted, name);
            nearest = row;
        }
    }
    if (elsewhere)
        fail(err, EASGD_ERR_INPUT, "the option '%s' does not apply to %s", key,
             command == FOR_LIBRARY ? "the library" : "this command");
    else if (nearest && least <= 1 + strlen(wanted) / 3)
        fail(err, EASGD_ERR_INPUT, "unknown option '%.60s'; did you mean '%s'?", key,
             option_name(nearest, name));
    else
        fail(err, EASGD_ERR_INPUT, "unknown option '%.60s'", key);
    return NULL;
}
