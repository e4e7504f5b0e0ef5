/* Checks on rows that were made elsewhere, before they count as a row block. `name` is what messages call
 * them. */
#pragma once

#include "base/error.h"
#include "data/rows.h"

/* Its sizes, and the starts and columns of sparse rows. */
easgd_status block_check_structure(const row_block *block, const char *name, error *err);

/* The place of the first of n values that is NaN or infinite, or n. */
size_t find_not_finite(size_t n, element_type type, const void *values);

/* Refuses NaN and infinity in so many rows, from the first on. */
easgd_status block_check_finite(const row_block *block, size_t first, size_t count, const char *name,
                                error *err);

/* Those rows of a block without labels, as a block. */
row_block unlabelled_slice(const row_block *block, size_t first, size_t count);
