/* Prints an object for people. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Prints a string that the caller hands over, padded on the right, or with a negative width on the left. */
void print_padded(FILE *stream, json_t *text, int width);

/* Prints a paragraph after so many blanks, broken between words to fit the width. */
void print_wrapped(const char *text, size_t indent, size_t width);

/* A plain member is a line after its key. An array of strings is a paragraph each, and an array of objects is
 * a table, of which at most `most_rows` rows are shown. */
void listing_print(json_t *object, size_t most_rows);
