/* Reading and checking the value of one option, and giving it back as JSON. */
#include "options/value.h"

#include "base/memory.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static easgd_status refuse(const option_row *row, const char *text, const char *wanted, error *err)
{
    char name[OPTION_CHOICE_SIZE];
    return fail(err, EASGD_ERR_INPUT, "%s must be %s, not '%.60s'", option_name(row, name), wanted, text);
}

static easgd_status check_range(const option_row *row, const char *text, double value, error *err)
{
    if (!row->range)
        return EASGD_OK;
    char *end, wanted[64];
    double low = number_parse(row->range + 1, &end), high = number_parse(end + 1, &end);
    bool low_open = row->range[0] == '(', high_open = *end == ')';
    if (low_open ? value <= low : value < low)
        snprintf(wanted, sizeof wanted, "%s %g", low_open ? "above" : "at least", low);
    else if (high_open ? value >= high : value > high)
        snprintf(wanted, sizeof wanted, "%s %g", high_open ? "below" : "at most", high);
    else
        return EASGD_OK;
    return refuse(row, text, wanted, err);
}

static easgd_status parse_real(const option_row *row, const char *text, double *out, error *err)
{
    char *end;
    double value = number_parse(text, &end);
    if (end == text || end[strspn(end, " ")] || !isfinite(value))
        return refuse(row, text, strchr(text, ',') ? "a number with a decimal point" : "a number", err);
    if (check_range(row, text, value, err) == EASGD_OK)
        *out = value;
    return err->status;
}

/* Reads a whole number, also written as 1e6 or 64.0, and returns what follows it; NULL if there is none. */
static const char *scan_count(const char *text, int64_t *out)
{
    char *whole_end, *end;
    errno = 0;
    *out = strtoll(text, &whole_end, 10);
    bool fits = errno == 0;
    double value = number_parse(text, &end);
    if (end == text || value != floor(value) || !(fabs(value) < 0x1p63))
        return NULL;
    if (!fits || whole_end != end)
        *out = (int64_t)value;
    return end + strspn(end, " ");
}

static easgd_status parse_count(const option_row *row, const char *text, int64_t *out, error *err)
{
    int64_t value;
    const char *end = scan_count(text, &value);
    if (!end || *end)
        return refuse(row, text, "a whole number", err);
    if (check_range(row, text, (double)value, err) == EASGD_OK)
        *out = value;
    return err->status;
}

static easgd_status parse_counts(const option_row *row, const char *text, count_list *out, error *err)
{
    count_list list = {0};
    for (const char *next = text;; next++) {
        if (list.count == OPTION_LIST_SIZE)
            return refuse(row, text, "a list of at most 64 numbers", err);
        next = scan_count(next, &list.items[list.count]);
        if (!next || (*next && *next != ','))
            return refuse(row, text, "whole numbers with commas between them", err);
        if (check_range(row, text, (double)list.items[list.count++], err) != EASGD_OK)
            return err->status;
        if (!*next)
            break;
    }
    *out = list;
    return EASGD_OK;
}

static easgd_status parse_flag(const option_row *row, const char *text, bool *out, error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2;
            return EASGD_OK;
        }
    return refuse(row, text, "true or false", err);
}

static easgd_status parse_choice(const option_row *row, const char *text, char *out, error *err)
{
    for (const char *choice = row->value; *choice;) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncasecmp(choice, text, length) == 0) {
            snprintf(out, OPTION_CHOICE_SIZE, "%.*s", (int)length, choice);
            return EASGD_OK;
        }
        choice += length + (choice[length] == '|');
    }
    char wanted[256];
    snprintf(wanted, sizeof wanted, "one of %s", row->value);
    return refuse(row, text, wanted, err);
}

easgd_status value_parse(const option_row *row, const char *text, void *field, error *err)
{
    switch (row->kind) {
    case OPTION_FLAG:
        return parse_flag(row, text, field, err);
    case OPTION_COUNT:
        return parse_count(row, text, field, err);
    case OPTION_REAL:
        return parse_real(row, text, field, err);
    case OPTION_CHOICE:
        return parse_choice(row, text, field, err);
    case OPTION_COUNTS:
        return parse_counts(row, text, field, err);
    default:
        break;
    }
    if (!*text || strlen(text) >= OPTION_TEXT_SIZE)
        return refuse(row, text, "from 1 to 4095 bytes long", err);
    if (option_repeats(row))
        return text_list_add(field, text, err);
    snprintf(field, OPTION_TEXT_SIZE, "%s", text);
    return EASGD_OK;
}

json_t *value_to_json(const option_row *row, const void *field)
{
    if (row->kind == OPTION_FLAG)
        return json_boolean(*(const bool *)field);
    if (row->kind == OPTION_COUNT)
        return json_integer(*(const int64_t *)field);
    if (row->kind == OPTION_REAL)
        return json_real(*(const double *)field);
    if (row->kind != OPTION_COUNTS && !option_repeats(row))
        return json_string(field);
    const count_list *counts = field;
    const text_list *texts = field;
    if (row->single_as_text && texts->count == 1)
        return json_string(texts->items[0]);
    json_t *items = json_array();
    for (size_t i = 0; i < (option_repeats(row) ? texts->count : counts->count); i++)
        json_array_append_new(items, option_repeats(row) ? json_string(texts->items[i])
                                                         : json_integer(counts->items[i]));
    return items;
}
