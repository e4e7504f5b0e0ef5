/* A run of regular records, held as a grid of fields, to be read a column at a time. A column's cells are
 * alike, so its numbers fill vectors and its branches can be predicted. Every other record is left to the
 * splitter. */
#pragma once

#include "formats/fields.h"
#include "formats/table/split.h"

/* Starts zeroed. */
typedef struct field_grid {
    const dialect *style;
    size_t columns, most_lines;
    size_t lines;     /* in the run */
    uint32_t *starts; /* lines x columns + 1, as in a field_list */
    uint32_t *rows;   /* the first field of each line that grid_take_column takes; the caller may drop some */
    size_t row_count;
    field_column column;
    char *undoubled; /* cells that had quotes within, each at the offset of its field */
    size_t undoubled_capacity;
    size_t wait, patience; /* records for the splitter before the next try, and after the next poor one */
} field_grid;

/* Takes up to `most` records from the cursor that end by the offset `end`, without moving it. False if there
 * are none, or if such runs have of late been too short to pay. */
bool grid_take_lines(field_grid *grid, const dialect *style, size_t columns, const text_cursor *at,
                     int64_t end, size_t most, error *err);

/* Moves the cursor past the run. */
void grid_pass_lines(const field_grid *grid, text_cursor *at);

/* Leaves the run's records to the splitter, which knows their lines and can refuse one. */
void grid_give_up(field_grid *grid);

/* Sets the column's starts and lengths. */
void grid_take_column(field_grid *grid, size_t column);

/* Takes the quotes, or a first blank, off most of its fields. */
void grid_bare_column(field_grid *grid);

/* The cell that the splitter would give for a field of that column, or for any field. Both last until the
 * next run.
 */
cell grid_column_cell(const field_grid *grid, size_t row);
cell grid_cell(const field_grid *grid, size_t line, size_t column);

/* The same for a copy of an earlier run's field. It lasts until the next call. */
bool grid_read_field(field_grid *grid, const char *text, size_t length, cell *out, error *err);

void grid_free(field_grid *grid);
