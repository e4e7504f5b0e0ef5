/* HDF5 datasets side by side, or the members of records, as a table: columns with names, categories and
 * missing cells. */
#pragma once

#include "formats/table/structure.h"

/* Starts zeroed. */
typedef struct hdf5_columns {
    array *arrays; /* of equal rows */
    size_t count;
    text_list names; /* the full name of each */
    bool records;    /* they include all of a dataset's members, so the last may be the label */
} hdf5_columns;

/* Whether they have names of their own, as one plain dataset has not. */
static inline bool hdf5_has_columns(const hdf5_columns *columns)
{
    return columns->count > 1 || columns->arrays->member;
}

void hdf5_columns_free(hdf5_columns *columns);

/* Moves the source's labels among the columns, unless they may be one-hot, and gives `out` the names of all
 * and the places of the labels and the weights. Its names and labels are the caller's to free. */
easgd_status hdf5_columns_lay_out(hdf5_columns *columns, source *from, const reading *rules,
                                  table_structure *out, error *err);

/* Makes the columns the source's rows, and takes them over. Its labels become columns too, if they can. */
easgd_status hdf5_table_open(hdf5_columns *columns, source *from, reading *rules, error *err);
