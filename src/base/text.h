/* Owned strings and lists of them. */
#pragma once

#include "base/error.h"

/* A new string, as printf would write it. NULL, with err set, when memory is short. */
char *text_format(error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* In either case, as for a file name's extension. */
bool text_ends_with(const char *text, const char *ending);

/* Whether the bytes are UTF-8 without a zero, as every string in JSON must be. */
bool is_utf8(const char *text, size_t length);

/* The place of a name in a list, or `count` if it is not there. */
size_t text_find(const char *const *names, size_t count, const char *name);

/* Edits that turn one word into the other, a swap of neighbours counting as one; for "did you mean". */
size_t text_distance(const char *a, const char *b);

enum { NUMBER_TEXT_SIZE = 32 };

/* The shortest of %.15g to %.17g that reads back as the same double, in any locale. Returns out. */
const char *number_text(double value, char out[NUMBER_TEXT_SIZE]);

/* strtod in the C locale, whatever locale the calling program has set. */
double number_parse(const char *text, char **end);

/* Reads LOW:HIGH. An end that is left out keeps its value. False if the text has another form. */
bool interval_parse(const char *text, double *low, double *high);

typedef struct text_list {
    char **items;
    size_t count, capacity;
} text_list;

/* The first takes over a new string, and ignores NULL; the second copies. */
easgd_status text_list_take(text_list *list, char *text, error *err);
easgd_status text_list_add(text_list *list, const char *text, error *err);
void text_list_free(text_list *list);

/* The first place of the text in the list, or the list's count. */
size_t text_list_find(const text_list *list, const char *text);
