/* Owned strings, numbers as text, and lists of strings. */
#include "base/text.h"

#include "base/memory.h"
#include <jansson.h>
#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *text_format(error *err, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0)
        return text;
    fail(err, EASGD_ERR_MEMORY, "out of memory");
    return NULL;
}

bool text_ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && strcasecmp(text + length - tail, ending) == 0;
}

bool is_utf8(const char *text, size_t length)
{
    json_t *checked = memchr(text, 0, length) ? NULL : json_stringn(text, length);
    bool valid = checked;
    json_decref(checked);
    return valid;
}

size_t text_find(const char *const *names, size_t count, const char *name)
{
    size_t place = 0;
    while (place < count && strcmp(names[place], name) != 0)
        place++;
    return place;
}

size_t text_distance(const char *a, const char *b)
{
    enum { LONGEST = 64 }; /* words are compared on this many bytes */
    size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST), edits[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0)
                best = MIN(edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]),
                           MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    return edits[rows][columns];
}

static locale_t plain_locale;

static void make_plain_locale(void) { plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

static locale_t c_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    return plain_locale;
}

double number_parse(const char *text, char **end) { return strtod_l(text, end, c_locale()); }

const char *number_text(double value, char out[NUMBER_TEXT_SIZE])
{
    locale_t previous = uselocale(c_locale());
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(out, NUMBER_TEXT_SIZE, "%.*g", digits, value);
        if (number_parse(out, NULL) == value)
            break;
    }
    uselocale(previous);
    return out;
}

bool interval_parse(const char *text, double *low, double *high)
{
    char *colon, *end;
    double first = number_parse(text, &colon);
    if (*colon != ':')
        return false;
    double second = number_parse(colon + 1, &end);
    *low = colon == text ? *low : first;
    *high = end == colon + 1 ? *high : second;
    return !*end;
}

easgd_status text_list_take(text_list *list, char *text, error *err)
{
    if (text && reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items, err))
        list->items[list->count++] = text;
    else
        free(text);
    return err->status;
}

easgd_status text_list_add(text_list *list, const char *text, error *err)
{
    return text_list_take(list, text_format(err, "%s", text), err);
}

void text_list_free(text_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (text_list){0};
}

size_t text_list_find(const text_list *list, const char *text)
{
    return text_find((const char *const *)list->items, list->count, text);
}
