/* The errors of each of several targets, for people. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Of the result's "outputs", if it has any. Of many, only those that are fitted worst. */
void print_outputs(FILE *stream, json_t *result);
