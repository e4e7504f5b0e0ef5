/* A table's rows as records, with each column in the narrowest type that gives its values back exactly. */
#pragma once

#include "data/codes/packed_numbers.h"
#include "data/row_buffer.h"
#include "data/schema.h"
#include "data/tally.h"

/* A category is its code. A date is whole days since 1970, or in
 * PACKED_F64 seconds. Dates, and numbers that mark missing cells, have gaps. */
typedef struct packed_column {
    const schema_column *column;
    packed_form form;
    size_t offset; /* within a record */
    date_memo days;
} packed_column;

typedef struct row_packing {
    schema table;
    packed_column *columns; /* one for each of the table's that gives features */
    size_t count, record_size;
} row_packing;

/* Lists the columns of a table that is coded or has no categories; the caller lays them out. NULL on failure.
 */
row_packing *row_packing_create(const schema *table, error *err);
void row_packing_free(row_packing *plan);

/* Lays them out for the cells in these tallies, one for each of the table's columns; or without, for any. */
void row_packing_fit(row_packing *plan, const tally *seen);

/* Moves rows to a buffer of ELEMENT_U8 that is as wide as a record. They are float64, and were read under
 * the table after schema_bare_dates. */
easgd_status row_packing_pack(const row_packing *plan, row_buffer *rows, row_buffer *out, error *err);

/* Writes count x table.width values. They are not finite where a record is damaged. */
void row_packing_unpack(row_packing *plan, size_t count, const char *records, double *rows);
