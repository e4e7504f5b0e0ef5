/* A sparse matrix as three arrays, which SciPy calls data, indices and indptr, in any container. */
#pragma once

#include "formats/source.h"

/* The state of a source whose format has the functions below. */
typedef struct csr_arrays {
    array data, indices, pointers;
} csr_arrays;

/* `name` is the matrix's, for messages. The second makes the arrays in the source's state its rows. */
easgd_status csr_check_shape(source *from, const char *name, const int64_t sizes[2], error *err);
easgd_status csr_adopt(source *from, const char *name, const int64_t sizes[2], error *err);

easgd_status csr_scan(source *from, const reading *rules, int64_t start, int64_t end, scan_result *found,
                      error *err);
easgd_status csr_read(source *from, const reading *rules, const chunk *part, row_buffer *out, error *err);
void csr_rest(source *from);
void csr_close(source *from);
