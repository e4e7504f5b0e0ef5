/* Reads lists such as 0,1e-4,auto and 64,[128,64], and ranges such as 1e-6:1e-1:6. */
#include "search/variation.h"

#include "base/memory.h"
#include "model/layer_list.h"
#include "options/value.h"
#include "train/resolve.h"
#include <math.h>
#include <string.h>

typedef struct value_list {
    const option_row *row;
    size_t points;
    json_t *values;
} value_list;

/* NULL if the option may vary. */
static const char *reason_to_refuse(const option_row *row)
{
    static const char *const of_loss[] = {"target", "y",           "weights",      "label_kind",   "holdout",
                                          "loss",   "huber_delta", "target_scale", "class_weights"};
    static const char *const of_job[] = {"memory", "host_local", "deterministic", "trace_parameters",
                                         "legacy_reading"};
    if (text_find(of_loss, COUNT_OF(of_loss), row->field) < COUNT_OF(of_loss))
        return "it changes the loss by which the trials are ranked";
    if (row->kind == OPTION_PATH || row->kind == OPTION_PATHS)
        return "all trials read the same files";
    if (row->momentary || text_find(of_job, COUNT_OF(of_job), row->field) < COUNT_OF(of_job))
        return "it belongs to the whole search";
    return NULL;
}

static const option_row *find_option(const char *name, error *err)
{
    const option_row *row = option_find(FOR_TRAIN, name, &(error){0});
    const char *reason = row ? reason_to_refuse(row) : NULL;
    if (!row && option_find(FOR_SEARCH, name, &(error){0}))
        reason = "it belongs to the whole search";
    if (reason)
        fail(err, EASGD_ERR_INPUT, "%s cannot be varied: %s", name, reason);
    return reason ? NULL : option_find(FOR_TRAIN, name, err);
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end > 0 && strchr(" \t", text[end - 1]);)
        text[--end] = '\0';
    return text;
}

/* The words of these options are not the table's to check. */
static void check_words(const settings *s, bool bracketed, error *err)
{
    layer_list list;
    resolve_augmentation(s, err);
    if (s->has.layers && layer_list_parse(s->layers, &list, err) == EASGD_OK && !bracketed &&
        list.items->units == 0 && list.items->kind != LAYER_BRANCH)
        fail(err, EASGD_ERR_INPUT,
             "'%s' is no network by itself; put each list of layers in brackets, as in "
             "[dense64,norm],[dense64]",
             s->layers);
}

static json_t *typed_value(const option_row *row, char *text, bool bracketed, error *err)
{
    if (strcmp(text, "auto") == 0)
        return json_string(text);
    char name[OPTION_CHOICE_SIZE];
    settings s;
    settings_start(&s, FOR_TRAIN);
    option_name(row, name);
    for (char *rest = text; rest;)
        settings_set(&s, name, trim(strsep(&rest, option_repeats(row) ? "," : "")), err);
    check_words(&s, bracketed, err);
    json_t *value = failed(err) ? NULL : value_to_json(row, (const char *)&s + row->offset);
    settings_free(&s);
    return value;
}

/* Whether the value was new. */
static bool add_value(value_list *list, char *text, bool bracketed, error *err)
{
    json_t *value = typed_value(list->row, text, bracketed, err);
    bool is_new = value != NULL;
    for (size_t i = 0; is_new && i < json_array_size(list->values); i++)
        is_new = !json_equal(value, json_array_get(list->values, i));
    if (is_new)
        json_array_append(list->values, value);
    json_decref(value);
    return is_new;
}

/* With the fewest digits that leave it within `tolerance`. */
static double rounded(double value, double tolerance)
{
    char text[NUMBER_TEXT_SIZE];
    for (int digits = 1; digits < 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (fabs(number_parse(text, NULL) - value) <= tolerance)
            return number_parse(text, NULL);
    }
    return value;
}

/* Evenly spaced on a log scale, or on a linear one if the range starts at zero or below. */
static double point_of_range(double low, double high, size_t index, size_t count, bool whole)
{
    static const double SHARE_OF_STEP = 0.05;
    if (index == 0 || index == count - 1)
        return index == 0 ? low : high;
    double step = (low > 0 ? log(high) - log(low) : high - low) / (double)(count - 1);
    double value = low > 0 ? exp(log(low) + step * (double)index) : low + step * (double)index;
    return whole ? round(value) : rounded(value, SHARE_OF_STEP * (low > 0 ? value * fmin(step, 1) : step));
}

static void add_range(value_list *list, const char *text, error *err)
{
    char *end = NULL, number[NUMBER_TEXT_SIZE];
    double low = number_parse(text, &end), high = NAN, count = (double)list->points;
    if (end > text && *end == ':')
        high = number_parse(end + 1, &end);
    if (*end == ':')
        count = number_parse(end + 1, &end);
    if (*end || !(low < high && isfinite(high - low)) || count != floor(count) || count < 2 ||
        count > MOST_COMBINATIONS) {
        fail(err, EASGD_ERR_INPUT,
             "'%.60s' is not LOW:HIGH or LOW:HIGH:COUNT, with LOW below HIGH and 2 to %d values", text,
             MOST_COMBINATIONS);
        return;
    }
    /* So that a refusal names what the user wrote. */
    number_text(high, number);
    json_decref(typed_value(list->row, number, false, err));
    for (size_t i = 0; i < (size_t)count && !failed(err); i++) {
        number_text(point_of_range(low, high, i, (size_t)count, list->row->kind != OPTION_REAL), number);
        add_value(list, number, false, err);
    }
}

/* Takes the first item off the list. `*rest` is NULL after the last. */
static void add_item(value_list *list, char **rest, error *err)
{
    option_kind kind = list->row->kind;
    *rest = trim(*rest);
    bool bracketed = **rest == '[';
    char *item = bracketed ? strsep(rest, "]") + 1 : strsep(rest, ",");
    if (bracketed && (!*rest || *trim(strsep(rest, ",")) || strchr(item, '[')))
        fail(err, EASGD_ERR_INPUT, "write each value that has commas in its own brackets, as in [a,b],[c]");
    else if (!*(item = trim(item)))
        fail(err, EASGD_ERR_INPUT, "a value is empty; auto leaves the option out");
    else if (!bracketed && strchr(item, ':') &&
             (kind == OPTION_REAL || kind == OPTION_COUNT || kind == OPTION_COUNTS))
        add_range(list, item, err);
    else if (!add_value(list, item, bracketed, err))
        fail(err, EASGD_ERR_INPUT, "%.60s is there twice%s", item,
             kind == OPTION_COUNTS || kind == OPTION_TEXT ? "; a value that has commas goes in brackets"
                                                          : "");
}

json_t *variation_read(const char *text, size_t points, const option_row **row, error *err)
{
    char copy[OPTION_TEXT_SIZE], *rest = copy;
    error cause = {0};
    value_list list = {.points = points, .values = json_array()};
    snprintf(copy, sizeof copy, "%s", text);
    const char *name = trim(strsep(&rest, "="));
    if (rest)
        list.row = *row = find_option(name, &cause);
    else
        fail(&cause, EASGD_ERR_INPUT, "write it as NAME=VALUES, such as l2=0,1e-4 or lr=1e-4:1e-1");
    while (list.row && rest && !failed(&cause))
        add_item(&list, &rest, &cause);
    if (!failed(&cause))
        return list.values;
    fail(err, cause.status, "--vary %.100s: %s", text, cause.message);
    json_decref(list.values);
    return NULL;
}
