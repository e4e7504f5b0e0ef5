/* Splitting the records of a table into cells, and telling what each cell holds. */
#pragma once

#include "base/text.h"
#include "io/text_cursor.h"

typedef enum decimal_mark { MARK_UNDECIDED, MARK_POINT, MARK_COMMA } decimal_mark;

typedef struct dialect {
    char delimiter; /* a space stands for any run of blanks */
    decimal_mark mark;
    const text_list *missing; /* the user's own words for a missing cell */
} dialect;

typedef enum cell_kind {
    CELL_NUMBER,
    CELL_MISSING,
    CELL_PLACEHOLDER, /* such as "-" or "None": missing among numbers, but a word among words */
    CELL_TEXT,
} cell_kind;

/* The text is in the cursor's buffer, without quotes and outer blanks. True and false are numbers. */
typedef struct cell {
    const char *text;
    double value; /* of a number */
    uint32_t length;
    cell_kind kind;
} cell;

/* Starts zeroed. */
typedef struct cell_list {
    cell *items;
    size_t count, capacity;
} cell_list;

/* Appends the cells of the record at the cursor, and moves past it. False, with nothing changed but the
 * buffer, if a quote is still open where the lines in memory end; or false with err set. */
bool table_split(const dialect *style, text_cursor *at, cell_list *out, error *err);

/* Replaces the list with the record at the cursor, which has a line, reading more of the file if need be. */
easgd_status table_next_record(const dialect *style, text_cursor *at, cell_list *out, error *err);

/* The cells up to the last that is not empty. */
size_t table_filled_count(const cell *cells, size_t count);

/* Whether the cell says "Total" or the like, as the last row of a spreadsheet may. */
bool table_cell_is_total(const cell *first);

/* Reads a number as people write it, with this decimal mark: 1,234.5 or (12) or $3 or 40% or 1.5D+03. */
bool table_parse_number(const char *text, size_t length, char mark, double *out);
