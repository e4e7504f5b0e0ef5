/* JSON for people to read, and lists of texts as JSON. */
#pragma once

#include "base/text.h"
#include <jansson.h>
#include <stdio.h>

/* Writes the value on one line. Unlike Jansson, it gives 0.1 as 0.1, and still loses no digit. */
void json_print(json_t *value, FILE *stream);

/* A new array of its texts. */
json_t *text_list_to_json(const text_list *texts);
