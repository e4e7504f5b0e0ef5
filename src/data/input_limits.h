/* The largest input that is read. docs/data.md states these. */
#pragma once

enum {
    MAX_LINE_BYTES = 64 << 20,
    MAX_COLUMNS = 1000000,
    MAX_FEATURES = 1 << 28,
    MAX_CLASSES = 100000,
    MAX_TARGETS = 1000000,
    MAX_LEVELS = 10000000, /* float32 holds every code exactly */
};
