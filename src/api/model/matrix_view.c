/* Checking a caller's matrix. */
#include "api/model/matrix_view.h"

#include "base/memory.h"
#include "data/input_limits.h"
#include "kernel/exchange.h"
#include "kernel/scalar.h"
#include <math.h>

static const element_type element_types[] = {
    [EASGD_FLOAT64] = ELEMENT_F64, [EASGD_FLOAT32] = ELEMENT_F32, [EASGD_UINT8] = ELEMENT_U8};

static void check_csr(const easgd_matrix *matrix, const char *name, error *err)
{
    const int64_t *starts = matrix->starts;
    for (size_t i = 0; i < matrix->rows && !failed(err); i++)
        if (starts[i] < 0 || starts[i + 1] < starts[i] ||
            (size_t)(starts[i + 1] - starts[i]) > matrix->columns)
            fail(err, EASGD_ERR_INPUT,
                 "row %zu of %s runs from entry %lld to %lld, which is not CSR of %zu columns", i, name,
                 (long long)starts[i], (long long)starts[i + 1], matrix->columns);
    if (starts[matrix->rows] > starts[0] && (!matrix->indices || !matrix->values))
        fail(err, EASGD_ERR_INPUT, "%s is CSR, and needs its indices and its values", name);
    for (size_t i = 0; i < matrix->rows && !failed(err); i++) {
        int32_t before = -1;
        for (int64_t k = starts[i]; k < starts[i + 1]; before = matrix->indices[k++])
            if (matrix->indices[k] <= before || (size_t)matrix->indices[k] >= matrix->columns)
                fail(err, EASGD_ERR_INPUT,
                     "row %zu of %s has the index %d; a row's indices must rise, from 0 to at most %zu", i,
                     name, matrix->indices[k], matrix->columns - 1);
    }
}

easgd_status matrix_view(const easgd_matrix *matrix, const char *name, row_block *out, error *err)
{
    if (!matrix || (matrix->rows > 0 && !matrix->values && !matrix->starts))
        return fail(err, EASGD_ERR_INPUT, "%s is NULL", name);
    if ((size_t)matrix->type >= COUNT_OF(element_types))
        return fail(err, EASGD_ERR_INPUT, "%s has the type %d; it must be float64, float32 or uint8", name,
                    (int)matrix->type);
    size_t row_bytes = sizeof(double) * (matrix->starts ? 1 : matrix->columns);
    if (matrix->columns < 1 || matrix->columns > MAX_FEATURES || matrix->rows > PTRDIFF_MAX / 16 / row_bytes)
        return fail(err, EASGD_ERR_INPUT,
                    "%s is %zu x %zu; it needs from 1 to %d columns, and must fit in memory", name,
                    matrix->rows, matrix->columns, MAX_FEATURES);
    if (matrix->starts)
        check_csr(matrix, name, err);
    *out = (row_block){.count = matrix->rows,
                       .width = matrix->columns,
                       .type = element_types[matrix->type],
                       .values = matrix->values,
                       .starts = matrix->starts,
                       .columns = matrix->starts ? matrix->indices : NULL};
    return err->status;
}

row_block matrix_rows(const row_block *block, size_t first, size_t count)
{
    row_block part = *block;
    part.count = count;
    if (block->starts)
        part.starts += first;
    else
        part.values = (const char *)block->values + first * block->width * element_size(block->type);
    return part;
}

easgd_status matrix_check_finite(const row_block *block, size_t first, size_t count, const char *name,
                                 error *err)
{
    size_t at = row_block_start(block, first), end = row_block_start(block, first + count);
    if (block->type == ELEMENT_U8 || at == end ||
        all_finite(block->type, end - at, (const char *)block->values + at * element_size(block->type)))
        return err->status;
    while (isfinite(scalar_get(block->type, block->values, at)))
        at++;
    while (row_block_start(block, first + 1) <= at)
        first++;
    return fail(err, EASGD_ERR_INPUT, "%s[%zu, %zu] is %s; every value must be finite", name, first,
                block->starts ? (size_t)block->columns[at] : at % block->width,
                isnan(scalar_get(block->type, block->values, at)) ? "NaN" : "infinite");
}
