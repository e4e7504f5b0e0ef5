/* Filling settings, and moving them to and from JSON. */
#include "options/settings.h"

#include "options/value.h"
#include <stdio.h>
#include <string.h>

#define FOR_EACH_ROW(row)                                                                                    \
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++)

enum { SCALAR_TEXT_SIZE = OPTION_LIST_SIZE * NUMBER_TEXT_SIZE };

/* option_flags is one bool per row, in the table's order. */
static bool *flag_of(option_flags *flags, const option_row *row)
{
    return (bool *)flags + (row - option_rows);
}

static bool is_flagged(const option_flags *flags, const option_row *row)
{
    return ((const bool *)flags)[row - option_rows];
}

bool settings_given(const settings *s, const option_row *row) { return is_flagged(&s->given, row); }

bool settings_mentioned(const settings *s, const option_row *row)
{
    return is_flagged(&s->given, row) || is_flagged(&s->reset, row);
}

static void *field_of(settings *s, const option_row *row) { return (char *)s + row->offset; }

static easgd_status assign(settings *s, const option_row *row, const char *text, error *err)
{
    if (value_parse(row, text, field_of(s, row), err) == EASGD_OK)
        *flag_of(&s->has, row) = true;
    return err->status;
}

void settings_choose_text(char *field, size_t size, bool *has, const char *text)
{
    if (!*has)
        snprintf(field, size, "%s", text);
    *has = true;
}

void settings_start(settings *s, int command)
{
    memset(s, 0, sizeof *s);
    s->command = command;
    error ignored = {0}; /* a test parses every preset */
    FOR_EACH_ROW (row)
        if (row->preset || row->kind == OPTION_FLAG)
            assign(s, row, row->preset ? row->preset : "false", &ignored);
}

void settings_free(settings *s)
{
    FOR_EACH_ROW (row)
        if (option_repeats(row))
            text_list_free(field_of(s, row));
}

easgd_status settings_set(settings *s, const char *key, const char *value, error *err)
{
    const option_row *row = option_find(s->command, key, err);
    if (!row)
        return err->status;
    bool is_text = row->kind == OPTION_TEXT || row->kind == OPTION_PATH || option_repeats(row);
    if (row->automatic && !is_text && strcmp(value, "auto") == 0) {
        *flag_of(&s->has, row) = *flag_of(&s->given, row) = false;
        *flag_of(&s->reset, row) = true;
        memset(field_of(s, row), 0, row->kind == OPTION_FLAG ? sizeof(bool) : sizeof(int64_t));
    } else if (assign(s, row, value, err) == EASGD_OK) {
        *flag_of(&s->given, row) = true;
    }
    return err->status;
}

json_t *settings_to_json(const settings *s, bool only_given)
{
    json_t *values = json_object();
    FOR_EACH_ROW (row)
        if (row->commands & s->command && is_flagged(only_given ? &s->given : &s->has, row))
            json_object_set_new(values, option_key(row), value_to_json(row, (const char *)s + row->offset));
    return values;
}

/* A stored value as a user would type it; a list of counts has commas. */
static const char *as_typed(json_t *value, char buffer[SCALAR_TEXT_SIZE])
{
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_real(value))
        return number_text(json_real_value(value), buffer);
    size_t count = json_is_array(value) ? json_array_size(value) : 1, length = 0;
    buffer[0] = '\0';
    for (size_t i = 0; i < count && i < OPTION_LIST_SIZE; i++)
        length +=
            (size_t)snprintf(buffer + length, NUMBER_TEXT_SIZE, "%s%" JSON_INTEGER_FORMAT, i ? "," : "",
                             json_integer_value(json_is_array(value) ? json_array_get(value, i) : value));
    return buffer;
}

static easgd_status assign_json(settings *s, const option_row *row, json_t *value, error *err)
{
    char buffer[SCALAR_TEXT_SIZE];
    if (!option_repeats(row) || !json_is_array(value))
        return assign(s, row, as_typed(value, buffer), err);
    for (size_t i = 0; i < json_array_size(value); i++)
        assign(s, row, as_typed(json_array_get(value, i), buffer), err);
    return err->status;
}

easgd_status settings_set_json(settings *s, json_t *values, error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        const option_row *row = option_find(s->command, key, err);
        if (!row || assign_json(s, row, value, err) != EASGD_OK)
            break;
        *flag_of(&s->given, row) = true;
    }
    return err->status;
}

static void refuse_change(settings *s, const option_row *row, json_t *saved, error *err)
{
    char name[OPTION_CHOICE_SIZE], before[SCALAR_TEXT_SIZE], after[SCALAR_TEXT_SIZE];
    json_t *now = value_to_json(row, field_of(s, row));
    if (!saved || !json_equal(now, saved))
        fail(err, EASGD_ERR_INPUT, "cannot resume: %s is %s, but the saved run has %s",
             option_name(row, name), as_typed(now, after), saved ? as_typed(saved, before) : "none");
    json_decref(now);
}

static void add_implied(const option_row *row, json_t *stored, error *err)
{
    union {
        field_COUNT count;
        field_TEXT text;
    } field = {0};
    if (row->implied && !json_object_get(stored, option_key(row)) &&
        !value_parse(row, row->implied, &field, err))
        json_object_set_new(stored, option_key(row), value_to_json(row, &field));
}

easgd_status settings_inherit(settings *s, json_t *stored, error *err)
{
    FOR_EACH_ROW (row) {
        if (!(row->commands & s->command) || row->momentary)
            continue;
        add_implied(row, stored, err);
        json_t *saved = json_object_get(stored, option_key(row));
        if (!settings_given(s, row) && saved)
            assign_json(s, row, saved, err);
        else if (settings_given(s, row) && row->binding)
            refuse_change(s, row, saved, err);
    }
    return err->status;
}

element_type settings_precision(const settings *s)
{
    return strcmp(s->precision, "float64") == 0 ? ELEMENT_F64 : ELEMENT_F32;
}
