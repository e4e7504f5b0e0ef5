/* JSON for people to read. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Writes the value on one line. Unlike Jansson, it gives 0.1 as 0.1, and still loses no digit. */
void json_print(json_t *value, FILE *stream);
