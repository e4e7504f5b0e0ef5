/* The values for a cell of a column of dates, in a file or from a library's caller. */
#pragma once

#include "data/schema.h"
#include "formats/table/cells.h"

/* Writes the values of a column of dates for a cell, unless that has a flaw. */
date_flaw table_encode_date(const schema_column *column, const cell *item, double *values);

/* Refuses a cell that has one. `place` is that of its row. */
easgd_status table_refuse_date(const schema_column *column, const cell *item, bool known, const char *place,
                               error *err);
