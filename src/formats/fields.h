/* Text cut at every delimiter and line end, with the plain numbers among those fields read a vector at a
 * time. */
#pragma once

#include "kernel/variant.h"
#include <stdint.h>

/* Tokenizing stops once it has the first number of fields, and reads up to the second of bytes past its text.
 */
enum { FIELDS_AT_ONCE = 512, FIELD_PADDING = 64, MOST_FIELDS = FIELDS_AT_ONCE + 2 * FIELD_PADDING };

/* Starts zeroed. */
typedef struct field_list {
    size_t count;
    uint32_t starts[MOST_FIELDS]; /* count + 1 offsets: a field ends one byte before the next starts */

    /* Of [-] digits [mark digits], rounded as strtod rounds. NaN for other text, and for a number that is
     * left to decimal_scan. */
    double values[MOST_FIELDS];
    unsigned idle_passes; /* those to come that will read no numbers, because the last found too few to pay */
} field_list;

/* Fields anywhere in a text. Each array has room for FIELD_PADDING more, which the kernels may overwrite. */
typedef struct field_column {
    const char *text;
    size_t count;
    uint32_t *starts, *lengths;
    double *values; /* as in a field_list */
} field_column;

/* Of the values that are not NaN. */
typedef struct field_sums {
    double sums[8], errors[8]; /* which add up to their sum, as in a tally */
    double least[8], most[8];
    bool negative_zero;
    bool fractions, finer; /* whether any is not a multiple of 1, or of 1 / unit */
} field_sums;

typedef struct field_kernels {
    /* Lists the first fields of a text that ends in a line end. If the delimiter is a space, the first blank
     * after a field ends it, and any others lead the next. It knows nothing of quotes: the splitter passes
     * over the fields that lie inside a cell. */
    void (*tokenize)(const char *text, size_t size, char delimiter, char mark, field_list *out);

    /* Counts the regular lines at the start of a text, up to `most`: each has so many fields, ends in LF or
     * CRLF, and has quotes only around whole fields or doubled within those. Lists their starts as a
     * field_list does, in room for most x columns + 2 x FIELD_PADDING. */
    size_t (*find_lines)(const char *text, size_t size, char delimiter, size_t columns, size_t most,
                         uint32_t *starts);

    /* Sets the values, and returns how many are numbers. */
    size_t (*read_numbers)(field_column *fields, char mark);
    field_sums (*add_numbers)(field_column *fields, double unit);
} field_kernels;

DECLARE_VARIANTS_F64(field_kernels, fields);
