/* Text cut at every delimiter and line end, with the plain numbers among those fields read a vector at a
 * time. It knows nothing of quotes: the splitter passes over the fields that lie inside a cell. */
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

typedef struct field_kernels {
    /* Lists the first fields of a text that ends in a line end. If the delimiter is a space, the first blank
     * after a field ends it, and any others lead the next. */
    void (*tokenize)(const char *text, size_t size, char delimiter, char mark, field_list *out);
} field_kernels;

DECLARE_VARIANTS_F64(field_kernels, fields);
