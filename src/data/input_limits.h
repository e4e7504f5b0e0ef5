/* The largest input that is read. docs/data.md states these. */
#pragma once

enum {
    MAX_LINE_BYTES = 64 << 20,
    MAX_COLUMNS = 1000000,
    MAX_FEATURES = 1 << 28,
    MAX_CLASSES = 100000,
    MAX_TARGETS = 1000000,
    MAX_AUTOMATIC_LEVELS = 1000, /* a text column with more is left out, unless it is named as categorical */
    MAX_LEVELS = 100000,
};
