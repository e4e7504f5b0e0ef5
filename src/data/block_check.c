/* Checking rows that were made elsewhere. */
#include "data/block_check.h"

#include "data/input_limits.h"
#include "kernel/scalar.h"
#include <math.h>
#include <string.h>

static void check_csr(const row_block *block, const char *name, error *err)
{
    const int64_t *starts = block->starts;
    for (size_t i = 0; i < block->count && !failed(err); i++)
        if (starts[i] < 0 || starts[i + 1] < starts[i] || (size_t)(starts[i + 1] - starts[i]) > block->width)
            fail(err, EASGD_ERR_INPUT,
                 "row %zu of %s runs from entry %lld to %lld, which is not CSR of %zu columns", i, name,
                 (long long)starts[i], (long long)starts[i + 1], block->width);
    if (starts[block->count] > starts[0] && (!block->columns || !block->values))
        fail(err, EASGD_ERR_INPUT, "%s is CSR, and needs its indices and its values", name);
    for (size_t i = 0; i < block->count && !failed(err); i++) {
        int32_t before = -1;
        for (int64_t k = starts[i]; k < starts[i + 1]; before = block->columns[k++])
            if (block->columns[k] <= before || (size_t)block->columns[k] >= block->width)
                fail(err, EASGD_ERR_INPUT,
                     "row %zu of %s has the index %d; a row's indices must rise, from 0 to at most %zu", i,
                     name, block->columns[k], block->width - 1);
    }
}

easgd_status block_check_structure(const row_block *block, const char *name, error *err)
{
    if (block->width < 1 || block->width > MAX_FEATURES ||
        block->count > PTRDIFF_MAX / 16 / sizeof(double) / (block->starts ? 1 : block->width))
        fail(err, EASGD_ERR_INPUT, "%s is %zu x %zu; it needs from 1 to %d columns, and must fit in memory",
             name, block->count, block->width, MAX_FEATURES);
    else if (block->starts)
        check_csr(block, name, err);
    return err->status;
}

row_block unlabelled_slice(const row_block *block, size_t first, size_t count)
{
    row_block part = *block;
    part.count = count;
    if (block->starts)
        part.starts += first;
    else
        part.values = (const char *)block->values + first * block->width * element_size(block->type);
    return part;
}

size_t find_not_finite(size_t n, element_type type, const void *values)
{
    const float *singles = values;
    const double *doubles = values;
    /* The first loop has no exit and no reduction of floats, so it is vectorised. Adding one to an exponent
     * of all ones carries into the sign. */
    uint64_t carries = 0;
    uint32_t single_carries = 0;
    for (size_t i = 0; type == ELEMENT_F32 && i < n; i++) {
        uint32_t bits;
        memcpy(&bits, &singles[i], sizeof bits);
        single_carries |= (bits & 0x7f800000U) + 0x00800000U;
    }
    for (size_t i = 0; type == ELEMENT_F64 && i < n; i++) {
        uint64_t bits;
        memcpy(&bits, &doubles[i], sizeof bits);
        carries |= (bits & 0x7ff0000000000000U) + 0x0010000000000000U;
    }
    for (size_t i = 0; (carries >> 63 || single_carries >> 31) && i < n; i++)
        if (!isfinite(type == ELEMENT_F32 ? singles[i] : doubles[i]))
            return i;
    return n;
}

easgd_status block_check_finite(const row_block *block, size_t first, size_t count, const char *name,
                                error *err)
{
    size_t at = row_block_start(block, first), end = row_block_start(block, first + count);
    if (at < end)
        at += find_not_finite(end - at, block->type,
                              (const char *)block->values + at * element_size(block->type));
    if (at == end)
        return err->status;
    while (row_block_start(block, first + 1) <= at)
        first++;
    return fail(err, EASGD_ERR_INPUT, "%s[%zu, %zu] is %s; every value must be finite", name, first,
                block->starts ? (size_t)block->columns[at] : at % block->width,
                isnan(scalar_get(block->type, block->values, at)) ? "NaN" : "infinite");
}
