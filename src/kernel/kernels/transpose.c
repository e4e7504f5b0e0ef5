/* Transposes numbers, and the bits that say which of them are not zero. */
#include "base/memory.h"
#include "kernel/matrix.h"

/* Both square transposes swap the off-diagonal blocks of each size in turn. */
#define UPPER_LANE(k, size) ((k) & (size) ? LANES + ((k) ^ (size)) : (k))
#define LOWER_LANE(k, size) ((k) & (size) ? LANES + (k) : (k) ^ (size))
#define SWAP_BLOCKS(rows, size)                                                                              \
    UNROLL                                                                                                   \
    for (int i = 0; i < LANES; i++)                                                                          \
        if (!(i & (size))) {                                                                                 \
            vector upper = (rows)[i], lower = (rows)[i + (size)];                                            \
            (rows)[i] = SHUFFLE(upper, lower, UPPER_LANE, size);                                             \
            (rows)[i + (size)] = SHUFFLE(upper, lower, LOWER_LANE, size);                                    \
        }

INLINE void transpose_square(size_t count, const real *from, size_t from_stride, real *to, size_t to_stride)
{
    vector rows[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++)
        rows[i] = i < count ? load(from + i * from_stride) : splat(0);
#if LANES > 8
    SWAP_BLOCKS(rows, 8)
#endif
#if LANES > 4
    SWAP_BLOCKS(rows, 4)
#endif
#if LANES > 2
    SWAP_BLOCKS(rows, 2)
#endif
    SWAP_BLOCKS(rows, 1)
    UNROLL
    for (size_t i = 0; i < LANES; i++)
        store(to + i * to_stride, rows[i]);
}

void transpose(size_t rows, const real *from, size_t from_stride, real *to, size_t to_stride)
{
    size_t i = 0;
    for (; i + LANES <= rows; i += LANES)
        for (size_t j = 0; j < LINE; j += LANES)
            transpose_square(LANES, from + i * from_stride + j, from_stride, to + j * to_stride + i,
                             to_stride);
    for (; i < rows || i % LINE != 0; i += LANES)
        for (size_t j = 0; j < LINE; j += LANES)
            transpose_square(rows - MIN(i, rows), from + MIN(i, rows - 1) * from_stride + j, from_stride,
                             to + j * to_stride + i, to_stride);
}

INLINE void swap_bit_blocks(uint64_t *restrict words, size_t size, uint64_t low_halves)
{
    for (size_t block = 0; block < MASK_BITS; block += 2 * size)
        for (size_t i = block; i < block + size; i++) {
            uint64_t differing = ((words[i] >> size) ^ words[i + size]) & low_halves;
            words[i] ^= differing << size;
            words[i + size] ^= differing;
        }
}

void transpose_mask(size_t rows, const uint64_t *from, uint64_t *to)
{
    memcpy(to, from, rows * sizeof *to);
    memset(to + rows, 0, (MASK_BITS - rows) * sizeof *to);
    swap_bit_blocks(to, 32, 0x00000000ffffffff);
    swap_bit_blocks(to, 16, 0x0000ffff0000ffff);
    swap_bit_blocks(to, 8, 0x00ff00ff00ff00ff);
    swap_bit_blocks(to, 4, 0x0f0f0f0f0f0f0f0f);
    swap_bit_blocks(to, 2, 0x3333333333333333);
    swap_bit_blocks(to, 1, 0x5555555555555555);
}
