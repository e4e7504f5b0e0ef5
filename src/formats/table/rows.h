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

/* The schema's column for the file's column j, if that gives features; or NULL. */
static inline const schema_column *table_feature_column(const column_map *map, const reading *rules, size_t j)
{
    const schema_column *columns = rules->data_schema.columns;
    size_t place = map->places[j];
    return place != NO_COLUMN && columns[place].role <= COLUMN_CATEGORY ? &columns[place] : NULL;
}

/* The labels that the rows have: all or none. */
size_t table_labels_in_row(const column_map *map, const reading *rules);

/* Whether the row is left out for want of a label. `found` is optional, and counts it if so. */
bool table_row_is_unlabelled(const column_map *map, const reading *rules, cell *cells, scan_result *found);

/* Call the first before the rows of each scan. */
void table_rows_start_scan(column_map *map, const reading *rules, scan_result *found);
void table_row_scan(const column_map *map, const reading *rules, const cell *cells, scan_result *found,
                    error *err);

/* Its two halves, for what comes so many times: a cell of the file's column j, which gives features; and the
 * labels and the weight. */
void table_cell_count(const column_map *map, const reading *rules, size_t j, const cell *item, int64_t uses,
                      scan_result *found, error *err);
void table_row_count_labels(const column_map *map, const reading *rules, const cell *cells, int64_t uses,
                            scan_result *found, error *err);

/* Whether a number in such a column needs only to be added to its tally in `plain`, if it has one there. */
bool table_column_is_plain(const column_map *map, const reading *rules, size_t j);

/* Writes the column's values for a cell. False if that is to be refused. */
bool table_cell_encode(const schema_column *column, const cell *item, double *values);

/* Writes the features. Returns the first of the file's columns whose cell gives no number, or NO_COLUMN. */
size_t table_row_encode(const column_map *map, const reading *rules, const cell *cells, double *row);

/* Writes the labels and the weight, as far as the file has them. Returns the first of the file's columns
 * whose cell is to be refused, or NO_COLUMN. */
size_t table_row_labels(const column_map *map, const reading *rules, const cell *cells, double *labels);

/* Refuses that cell. `place` is that of its row. */
easgd_status table_refuse_label(const column_map *map, const reading *rules, const cell *cells, size_t column,
                                const char *place, error *err);
