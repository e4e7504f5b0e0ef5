/* The value of one option, from text and to JSON. */
#pragma once

#include "options/option.h"
#include <jansson.h>

/* Checks the text against the row and stores it in the field; a repeatable field grows. */
easgd_status value_parse(const option_row *row, const char *text, void *field, error *err);

json_t *value_to_json(const option_row *row, const void *field);

static inline bool option_repeats(const option_row *row)
{
    return row->kind == OPTION_TEXTS || row->kind == OPTION_PATHS;
}
