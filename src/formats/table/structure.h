/* Working out from its first records how a table is laid out. */
#pragma once

#include "formats/source.h"
#include "formats/table/split.h"

typedef struct table_structure {
    dialect style;
    size_t columns;
    bool has_header;
    text_list names;      /* one for each column, all different: "column 3" where the file gives none */
    size_t index_columns; /* at the left, unnamed and of whole numbers: the row numbers of pandas and R */
    int64_t data_offset, data_line;
    int64_t lines_above;     /* that are neither empty nor the header: titles, comments, units */
    total_words usual_words; /* those that are ordinary values in this table */
    bool label_settled;      /* by the format, so that --target and the order of the columns have no say */
    size_t *labels;          /* then their columns, in the order of a row's labels */
    size_t label_count;
    bool weights_settled;    /* by the format too, which then reads them itself */
    const char *weight_name; /* then the name of their column, if they have one */
} table_structure;

/* `out` starts zeroed, and its names are the caller's to free. */
easgd_status table_find_structure(input_file *file, const reading *rules, table_structure *out, error *err);

/* The first records of a table that are not empty. */
typedef struct table_sample {
    text_cursor at;
    cell_list cells;
    struct sample_record {
        size_t first, count, filled; /* its cells, and those up to the last that is not empty */
        int64_t offset, line;
        bool comment;
    } * records;
    size_t count, capacity;
    int64_t end_offset, end_line;
} table_sample;

static inline const cell *sample_cells(const table_sample *sample, size_t record)
{
    return sample->cells.items + sample->records[record].first;
}

/* Chooses the delimiter and the decimal mark, and leaves a zeroed sample split by them. Sets *columns to the
 * number of cells that most records have. */
easgd_status table_find_dialect(input_file *file, const reading *rules, table_sample *sample, dialect *style,
                                size_t *columns, error *err);

void table_sample_free(table_sample *sample);
