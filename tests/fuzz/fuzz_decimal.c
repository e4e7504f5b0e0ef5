/* Whatever decimal_scan takes for a number, strtod must read to the same bits. */
#include "data/decimal.h"
#include "input.h"
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + DECIMAL_PADDING, 1), *expected_end;
    if (!text)
        return 0;
    memcpy(text, data, size);
    double value;
    const char *end = decimal_scan(text, '.', &value);
    if (end) {
        text[end - text] = '\0';
        double expected = strtod(text, &expected_end);
        if (expected_end != end || value != expected)
            abort();
    }
    free(text);
    return 0;
}
