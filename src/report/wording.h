/* Values from a file, as text that people can read and that is safe to display. */
#pragma once

#include "base/error.h"
#include <jansson.h>

/* A JSON string, as printf would write it, with control characters and bytes that are not UTF-8 as '?'. */
json_t *printable(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Any value as a printable string: numbers to six digits, lists joined by commas, null as "-". */
json_t *value_wording(json_t *value);

/* A key as a printable string, with spaces for its underscores. */
json_t *key_wording(const char *key);

/* Appends to the printable string at `key`, which is made if absent; `separator` goes between the parts. */
void wording_append(json_t *object, const char *key, const char *separator, json_t *part);

/* Characters, as opposed to bytes, in UTF-8 text. */
size_t text_characters(const char *text);

/* The cells that UTF-8 text takes in a terminal. */
size_t text_columns(const char *text);

/* Whether an array has this string. */
bool list_holds(const json_t *list, const char *text);

/* A string member, or "" when there is none. */
const char *member_text(const json_t *object, const char *key);

/* A numeric member, or NaN when there is none. */
double member_number(const json_t *object, const char *key);
