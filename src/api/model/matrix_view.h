/* A caller's matrix as a row block. `name` is what messages call it. */
#pragma once

#include "base/error.h"
#include "data/rows.h"
#include <easgd_model.h>

/* Checks its type, its sizes, and the starts and indices of CSR. */
easgd_status matrix_view(const easgd_matrix *matrix, const char *name, row_block *out, error *err);

/* So many rows of a block without labels, from the first on. */
row_block matrix_rows(const row_block *block, size_t first, size_t count);

/* Refuses NaN and infinity in those rows. */
easgd_status matrix_check_finite(const row_block *block, size_t first, size_t count, const char *name,
                                 error *err);
