/* Turning a table's rows from one form into another: codes, dense indicator features, or sparse ones. */
#pragma once

#include "data/row_buffer.h"
#include "data/schema.h"

/* One number of a row, or one category. */
typedef struct recoded_value {
    size_t from, to;             /* its first place in each form */
    size_t from_width, to_width; /* and how many it has there */
    double centre;
    const schema_column *category; /* NULL for a number */
} recoded_value;

/* It borrows the schemas. Any number of threads may use it. */
typedef struct recoding {
    const schema *from, *to;
    recoded_value *values; /* NULL if the rows need no change */
    size_t count;
} recoding;

/* The schemas have the same columns and levels, and `from` is not centred. Refuses a `from` that lacks values
 * of `to`; `origin` names its rows. */
easgd_status recoding_start(const schema *from, const schema *to, const char *origin, recoding *out,
                            error *err);
void recoding_free(recoding *plan);

/* The type that rows of this one have afterwards. */
element_type recoding_type(const recoding *plan, element_type from);

/* The most bytes that such a row takes, without its labels. */
size_t recoding_row_bytes(const recoding *plan, element_type from);

/* Holds what recoding_apply made. Starts zeroed. */
typedef struct recoded_rows {
    row_buffer buffer;
    row_block block;
    int64_t *numbers; /* 0, 1, 2... */
    size_t number_count;
    double *scratch;
} recoded_rows;

/* Replaces the batch with one in the other form, which is valid until `store` is used again. Indicators that
 * are to become a code must be one 1 or none among zeros. */
easgd_status recoding_apply(const recoding *plan, batch *rows, recoded_rows *store, error *err);
void recoded_rows_free(recoded_rows *store);

/* Refuses a value of a coded schema's dense rows, from `first` on, that is not one of its column's codes. */
easgd_status codes_check(const schema *data_schema, const row_block *rows, size_t first, const char *origin,
                         error *err);
