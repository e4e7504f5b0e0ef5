/* The HDF5 filter 32000, which h5py writes with compression="lzf": each chunk is one block of liblzf. */
#include "formats/hdf5/array.h"
#include <errno.h>
#include <limits.h>
#include <lzf.h>

enum { LZF_FILTER = 32000, CHUNK_SIZE_PARAMETER = 2 };

static size_t lzf_filter(unsigned flags, size_t parameter_count, const unsigned parameters[], size_t size,
                         size_t *capacity, void **storage_chunk)
{
    if (!(flags & H5Z_FLAG_REVERSE) || !size || size > UINT_MAX)
        return 0;
    size_t room = parameter_count > CHUNK_SIZE_PARAMETER && parameters[CHUNK_SIZE_PARAMETER]
                      ? parameters[CHUNK_SIZE_PARAMETER]
                      : 2 * size;
    for (; room <= UINT_MAX; room *= 2) {
        void *plain = H5allocate_memory(room, false);
        if (!plain)
            return 0;
        size_t plain_size = lzf_decompress(*storage_chunk, (unsigned)size, plain, (unsigned)room);
        bool too_small = !plain_size && errno == E2BIG;
        H5free_memory(plain_size ? *storage_chunk : plain);
        if (plain_size) {
            *storage_chunk = plain;
            *capacity = room;
        }
        if (!too_small)
            return plain_size;
    }
    return 0;
}

void hdf5_register_lzf(void)
{
    static const H5Z_class2_t lzf = {.version = H5Z_CLASS_T_VERS,
                                     .id = LZF_FILTER,
                                     .decoder_present = 1,
                                     .name = "lzf",
                                     .filter = lzf_filter};
    /* h5py may share this HDF5, and its own filter also writes. */
    if (H5Zfilter_avail(LZF_FILTER) <= 0)
        H5Zregister(&lzf);
}
