/* Reading flags with getopt_long, and then the config. */
#include "cli/arguments.h"

#include "base/memory.h"
#include "options/config.h"
#include "options/value.h"
#include <getopt.h>
#include <string.h>

enum { MOST_OPTIONS = sizeof(option_flags), OPERAND = 1, LONG_OPTION = 256 };

typedef struct flag_table {
    char names[MOST_OPTIONS][OPTION_CHOICE_SIZE];
    struct option flags[MOST_OPTIONS + 1];
    const char *typed[MOST_OPTIONS]; /* for each row of the option table: its value so far, or NULL */
} flag_table;

static void list_flags(int command_id, flag_table *table)
{
    size_t count = 0;
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if (row->commands & command_id) {
            table->flags[count] = (struct option){
                option_name(row, table->names[count]),
                row->kind == OPTION_FLAG ? optional_argument : required_argument, NULL, LONG_OPTION};
            count++;
        }
}

/* NULL for an option that is left to its automatic choice. */
static json_t *given_value(const settings *s, const option_row *row)
{
    return settings_given(s, row) ? value_to_json(row, (const char *)s + row->offset) : NULL;
}

/* Of two different values, neither may be passed over. */
static void set_flag(flag_table *table, const option_row *row, const char *key, const char *value,
                     settings *s, error *err)
{
    const char **earlier = &table->typed[row - option_rows];
    json_t *before = given_value(s, row);
    settings_set(s, key, value, err);
    json_t *after = given_value(s, row);
    if (*earlier && !option_repeats(row) && strcmp(*earlier, value) != 0 && !json_equal(before, after))
        fail(err, EASGD_ERR_INPUT, "--%s is given twice, as '%.60s' and as '%.60s'; it takes one value", key,
             *earlier, value);
    *earlier = value;
    json_decref(before);
    json_decref(after);
}

/* The key is taken from the word as typed, because getopt_long would accept an abbreviation. */
static void read_flag(flag_table *table, const char *word, int found, settings *s, error *err)
{
    char key[64];
    const char *name = word + strspn(word, "-");
    snprintf(key, sizeof key, "%.*s", (int)strcspn(name, "="), name);
    const option_row *row = option_find(s->command, key, err);
    if (!row)
        return;
    if (name != word + 2)
        fail(err, EASGD_ERR_INPUT, "options begin with two dashes: write --%s", key);
    else if (found == '?')
        fail(err, EASGD_ERR_INPUT, "unknown option '%s'; flags have dashes where configs have underscores",
             key);
    else if (found == ':' || (optarg && !strchr(word, '=') && strncmp(optarg, "--", 2) == 0))
        fail(err, EASGD_ERR_INPUT, "--%s needs a value", key);
    else
        set_flag(table, row, key, optarg ? optarg : "true", s, err);
}

static help_wanted find_help(int count, char **words)
{
    for (int i = 1; i < count && strcmp(words[i], "--") != 0; i++) {
        if (strcmp(words[i], "--help-all") == 0)
            return HELP_ALL;
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return HELP_COMMON;
    }
    return HELP_NONE;
}

/* Moves the config's name out of the operands, and the data that it names in. */
static void read_config(settings *s, text_list *operands, char **config, error *err)
{
    const char *first = operands->count > 0 ? operands->items[0] : "";
    if (text_ends_with(first, ".yaml") || text_ends_with(first, ".yml")) {
        config_read(s, first, err);
        *config = operands->items[0];
        memmove(operands->items, operands->items + 1, --operands->count * sizeof *operands->items);
    }
    bool from_operands = operands->count > 0;
    if (from_operands) {
        text_list_free(&s->data);
        s->has.data = s->given.data = true;
    }
    const text_list *from = from_operands ? operands : &s->data;
    for (size_t i = 0; i < from->count; i++)
        text_list_add(from_operands ? &s->data : operands, from->items[i], err);
}

easgd_status arguments_read(const command *which, int count, char **words, settings *s, text_list *operands,
                            char **config, help_wanted *help, error *err)
{
    if ((*help = find_help(count, words)) != HELP_NONE)
        return EASGD_OK;
    flag_table table = {0};
    list_flags(which->id, &table);
    /* Reading goes on after a fault, so that a later --json still shapes the report of it. */
    for (int at = optind, found; (found = getopt_long(count, words, "-:", table.flags, NULL)) != -1;
         at = optind)
        if (found == OPERAND)
            text_list_add(operands, optarg, err);
        else
            read_flag(&table, words[at], found, s, err);
    for (int i = optind; i < count; i++)
        text_list_add(operands, words[i], err);
    if (!failed(err) && which->takes_config)
        read_config(s, operands, config, err);
    if (operands->count < which->min_arguments)
        fail(err, EASGD_ERR_INPUT, "%s needs %s, as in: %s", which->name, which->operands, which->example);
    return err->status;
}
