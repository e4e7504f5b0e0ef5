/* Splitting the records of a table into cells. */
#pragma once

#include "formats/table/cells.h"
#include "formats/text_cursor.h"

/* Starts zeroed, and serves one cursor, whose dialect may change only with a seek. */
typedef struct cell_list {
    cell *items;
    size_t count, capacity;
    struct field_queue *ahead;
} cell_list;

void cell_list_free(cell_list *cells);

/* Appends the cells of the record at the cursor, and moves past it. False, with nothing changed but the
 * buffer, if a quote is still open where the lines in memory end; or false with err set. */
bool table_split(const dialect *style, text_cursor *at, cell_list *out, error *err);

/* Replaces the list with the record at the cursor, which has a line, reading more of the file if need be. */
easgd_status table_next_record(const dialect *style, text_cursor *at, cell_list *out, error *err);
