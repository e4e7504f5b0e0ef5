/* The form in which a model gets a table's rows, which files and memory hold as codes. */
#pragma once

#include "data/codes/recoding.h"
#include "data/statistics.h"

typedef enum category_form {
    CATEGORIES_AS_CODES,
    CATEGORIES_AS_INDICATORS, /* in sparse rows if they are many */
    CATEGORIES_AS_DENSE_INDICATORS,
} category_form;

/* Starts zeroed, and must not move. */
typedef struct row_form {
    schema delivered;
    recoding from_stored;
    bool needs_centres; /* the rows are sparse, and row_form_centre has yet to centre their numbers */
} row_form;

/* A known schema, which is optional, goes before `wanted`. It borrows `stored`, whose rows `origin` names. */
easgd_status row_form_choose(const schema *stored, const schema *known, category_form wanted,
                             const char *origin, row_form *out, error *err);

/* By statistics of the stored rows. */
easgd_status row_form_centre(row_form *form, const statistics *stored, error *err);

/* The larger of a stored row's size and a delivered one's. */
size_t row_form_bytes(const row_form *form, element_type stored_type, size_t stored_bytes);

void row_form_free(row_form *form);
