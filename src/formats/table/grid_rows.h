/* Counting and encoding the rows of a grid, with the results that rows.h gives for them one by one. */
#pragma once

#include "formats/table/grid.h"
#include "formats/table/kept_runs.h"

/* Starts zeroed, and serves one scan, or reads under one schema. */
typedef struct grid_reader {
    field_grid grid;
    struct column_memo *memos; /* one for each of the file's columns */
    size_t room;               /* the bytes that they may yet take */
    int32_t *words;            /* for each row: its field's number in a memo, or -1 */
    cell *cells;               /* of one row, of which only the labels and the weight are filled in */
} grid_reader;

/* Counts the grid's run, adds its columns to any kept run that was started, and returns its rows. The counts
 * are complete after grid_rows_finish_scan. */
size_t grid_rows_scan(grid_reader *reader, const column_map *map, const reading *rules, scan_result *found,
                      error *err);
void grid_rows_finish_scan(grid_reader *reader, const column_map *map, const reading *rules,
                           scan_result *found, error *err);

/* Appends the run's rows. False, with none appended, if a cell is to be refused. */
bool grid_rows_read(grid_reader *reader, const column_map *map, const reading *rules, row_buffer *out,
                    error *err);

void grid_reader_free(grid_reader *reader);
