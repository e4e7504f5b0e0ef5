/* Lays out an object as aligned lines, tables and paragraphs. */
#include "cli/listing.h"

#include "base/memory.h"
#include "cli/console.h"
#include "report/wording.h"
#include <string.h>

void print_padded(FILE *stream, json_t *text, int width)
{
    int blanks = MAX(abs(width) - (int)text_columns(json_string_value(text)), 0);
    fprintf(stream, "%*s%s%*s", width < 0 ? blanks : 0, "", json_string_value(text), width > 0 ? blanks : 0,
            "");
    json_decref(text);
}

static size_t value_width(json_t *value)
{
    json_t *text = value_wording(value);
    size_t width = text_columns(json_string_value(text));
    json_decref(text);
    return width;
}

/* The width of each column, by its key. */
static json_t *column_widths(json_t *rows, size_t count)
{
    json_t *widths = json_object(), *cell = NULL;
    const char *key = NULL;
    for (size_t i = 0; i < count; i++) {
        json_object_foreach (json_array_get(rows, i), key, cell) {
            size_t before = (size_t)json_integer_value(json_object_get(widths, key));
            size_t width = MAX(MAX(before, strlen(key)), MIN(value_width(cell), 40));
            json_object_set_new(widths, key, json_integer((json_int_t)width));
        }
    }
    return widths;
}

static void print_table(json_t *rows, size_t most_rows)
{
    size_t count = MIN(json_array_size(rows), most_rows);
    json_t *widths = column_widths(rows, count), *width = NULL;
    const char *key = NULL;
    for (size_t line = 0; line <= count; line++) {
        json_object_foreach (widths, key, width) {
            fputs("  ", stdout);
            print_padded(stdout,
                         line ? value_wording(json_object_get(json_array_get(rows, line - 1), key))
                              : key_wording(key),
                         -(int)json_integer_value(width));
        }
        putchar('\n');
    }
    if (count < json_array_size(rows))
        printf("  and %zu more; --json lists them all\n", json_array_size(rows) - count);
    json_decref(widths);
}

void print_wrapped(const char *text, size_t indent, size_t width)
{
    size_t room = width - indent;
    while (strlen(text) > room) {
        const char *blank = memrchr(text, ' ', room);
        if (!blank)
            break;
        printf("%*s%.*s\n", (int)indent, "", (int)(blank - text), text);
        text = blank + 1;
    }
    printf("%*s%s\n", (int)indent, "", text);
}

/* Breaks lines on a terminal alone, so that a log can be searched. */
static void print_paragraph(json_t *value)
{
    json_t *wording = value_wording(value);
    print_wrapped(json_string_value(wording), 2,
                  terminal_width() > 20 ? (size_t)terminal_width() - 1 : SIZE_MAX);
    json_decref(wording);
}

void listing_print(json_t *object, size_t most_rows)
{
    const char *key = NULL;
    json_t *value = NULL;
    size_t width = 0;
    json_object_foreach (object, key, value)
        width = MAX(width, json_is_array(value) ? 0 : strlen(key));
    json_object_foreach (object, key, value) {
        if (json_is_array(value) || json_is_null(value))
            continue;
        print_padded(stdout, key_wording(key), (int)width + 2);
        print_padded(stdout, value_wording(value), 0);
        putchar('\n');
    }
    json_object_foreach (object, key, value) {
        if (json_array_size(value) == 0)
            continue;
        print_padded(stdout, key_wording(key), 0);
        puts(":");
        if (json_is_object(json_array_get(value, 0)))
            print_table(value, most_rows);
        else
            for (size_t i = 0; i < json_array_size(value); i++)
                print_paragraph(json_array_get(value, i));
    }
}
