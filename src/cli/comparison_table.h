/* Prints a comparison of runs for people. */
#pragma once

#include <jansson.h>

/* `compared` is from report/comparison/comparison.h. No line is wider than `width`, if that is 40 or more. */
void comparison_print(json_t *compared, size_t width);
