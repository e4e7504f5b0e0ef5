/* A caller's matrix as a row block. */
#pragma once

#include "data/block_check.h"
#include <easgd_model.h>

/* Checks all but its values. `name` is what messages call it. */
static inline easgd_status matrix_view(const easgd_matrix *matrix, const char *name, row_block *out,
                                       error *err)
{
    static const element_type types[] = {
        [EASGD_FLOAT64] = ELEMENT_F64, [EASGD_FLOAT32] = ELEMENT_F32, [EASGD_UINT8] = ELEMENT_U8};
    *out = (row_block){0};
    if (!matrix || (matrix->rows > 0 && !matrix->values && !matrix->starts))
        return fail(err, EASGD_ERR_INPUT, "%s is NULL", name);
    if ((unsigned)matrix->type > EASGD_UINT8)
        return fail(err, EASGD_ERR_INPUT, "%s has the type %d; it must be float64, float32 or uint8", name,
                    (int)matrix->type);
    *out = (row_block){.count = matrix->rows,
                       .width = matrix->columns,
                       .type = types[matrix->type],
                       .values = matrix->values,
                       .starts = matrix->starts,
                       .columns = matrix->starts ? matrix->indices : NULL};
    return block_check_structure(out, name, err);
}
