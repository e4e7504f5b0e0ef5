/* The text formats that we write. A failed write shows in the stream's error flag. */
#pragma once

#include <stdio.h>

/* One CSV cell, quoted if need be. Text that a spreadsheet would run as a formula gets an apostrophe in
 * front; a plain number such as -1 does not. */
void csv_write_text(FILE *stream, const char *text);

/* A Matrix Market array of values that are given row by row, with every digit. */
void matrix_market_write_array(FILE *stream, size_t rows, size_t columns, const double *values);
