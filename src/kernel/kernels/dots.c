/* Products with too few columns to fill a vector, taken as dot products along the rows. */
#include "base/memory.h"
#include "kernel/matrix.h"

enum { TILE_A = VECTOR_REGISTERS / 8, TILE_B = 5 };

INLINE void dot_tile(int a_rows, int b_rows, const dots *job, size_t i, size_t j)
{
    const real *a = job->a + i * job->a_stride, *b = job->b + j * job->b_stride;
    vector sums[TILE_A][TILE_B] = {0};
    for (size_t k = 0; k < job->length; k += LANES) {
        UNROLL
        for (int s = 0; s < b_rows; s++) {
            UNROLL
            for (int r = 0; r < a_rows; r++)
                sums[r][s] +=
                    load(a + (size_t)r * job->a_stride + k) * load(b + (size_t)s * job->b_stride + k);
        }
    }
    UNROLL
    for (int r = 0; r < a_rows; r++) {
        UNROLL
        for (int s = 0; s < b_rows; s++)
            job->c[(i + (size_t)r) * job->c_stride + j + (size_t)s] += sum_lanes(sums[r][s]);
    }
}

INLINE void dot_rows(int a_rows, const dots *job, size_t i)
{
    size_t j = 0;
    for (; j + TILE_B <= job->b_rows; j += TILE_B)
        dot_tile(a_rows, TILE_B, job, i, j);
    if (job->b_rows - j == 4)
        dot_tile(a_rows, 4, job, i, j);
    else if (job->b_rows - j == 3)
        dot_tile(a_rows, 3, job, i, j);
    else if (job->b_rows - j == 2)
        dot_tile(a_rows, 2, job, i, j);
    else if (job->b_rows - j == 1)
        dot_tile(a_rows, 1, job, i, j);
}

void add_dots(const dots *job)
{
    size_t i = 0;
    for (; i + TILE_A <= job->a_rows; i += TILE_A)
        dot_rows(TILE_A, job, i);
    for (; i < job->a_rows; i++)
        dot_rows(1, job, i);
}
