/* A program's arrays as a source. Readers take paths, so the arrays get a small file that describes them.
 * Within the process that is all; for other processes the arrays follow it in the file, which they map. */
#pragma once

#include "formats/source.h"

typedef struct memory_rows {
    const char *name; /* for messages, in place of the path */
    row_block x;      /* without labels; its values need not be finite */
    row_axes axes;
    size_t targets;
    const double *y, *weights;          /* rows x targets; and one for each row, or NULL */
    json_t *class_names, *target_names; /* lists, or NULL. With classes, y holds their numbers */
} memory_rows;

enum { LENT_ROWS = 2 };

/* Writes a file that stands for the rows whenever this thread opens it, until the slot is lent NULL. */
easgd_status memory_rows_lend(size_t slot, const memory_rows *rows, const char *path, error *err);

/* Writes them whole. */
easgd_status memory_rows_write(const memory_rows *rows, const char *path, error *err);
