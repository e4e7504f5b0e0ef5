/* Rows of cells, from text or from HDF5: counting them in a scan, and turning them into features. */
#pragma once

#include "formats/table/columns.h"

/* How a file's columns stand to the schema's. Starts zeroed. */
typedef struct column_map {
    size_t count;
    size_t *places;     /* for each of the file's columns: the schema's, or NO_COLUMN */
    size_t *labels;     /* the file's columns, in the order of a row's labels */
    size_t label_count; /* 0 unless it has them all */
    size_t weight;      /* the file's column, or NO_COLUMN */
    tally **plain;      /* for each, in a scan: its tally, if a number needs only to be added to that */
} column_map;

/* Matches the columns, and tells the source of its labels and weights. */
easgd_status column_map_start(column_map *map, const table_structure *structure, source *from, reading *rules,
                              error *err);
void column_map_free(column_map *map);

/* Whether the row is left out for want of a label. `found` is optional, and counts it if so. */
bool table_row_is_unlabelled(const column_map *map, const reading *rules, cell *cells, scan_result *found);

/* Call the first before the rows of each scan. */
void table_rows_start_scan(column_map *map, const reading *rules, scan_result *found);
void table_row_scan(const column_map *map, const reading *rules, const cell *cells, scan_result *found,
                    error *err);

/* Writes the features. Returns the first of the file's columns whose cell gives no number, or NO_COLUMN. */
size_t table_row_encode(const column_map *map, const reading *rules, const cell *cells, double *row);

/* Writes the labels and the weight, as far as the file has them. Returns the first of the file's columns
 * whose cell is to be refused, or NO_COLUMN. */
size_t table_row_labels(const column_map *map, const reading *rules, const cell *cells, double *labels);

/* Refuses that cell. `place` is that of its row. */
easgd_status table_refuse_label(const column_map *map, const reading *rules, const cell *cells, size_t column,
                                const char *place, error *err);
