/* The arrays of an .npz file, which is a zip archive of .npy files. */
#pragma once

#include "formats/source.h"

typedef struct npz_member {
    int64_t offset, packed_size, size; /* the first is that of its local header */
    uint32_t crc;
    unsigned method;
    bool encrypted;
} npz_member;

typedef struct npz_members {
    input_file *file;
    spool *scratch;
    text_list names; /* without ".npy" */
    npz_member *items;
    size_t capacity;
} npz_members;

/* Reads the archive's directory. Refuses one without arrays. Free the members after a failure too. */
easgd_status npz_members_read(input_file *file, spool *scratch, npz_members *out, error *err);
void npz_members_free(npz_members *members);

static inline bool npz_has(const npz_members *members, const char *name)
{
    return text_list_find(&members->names, name) < members->names.count;
}

/* Opens an array, or lists those that there are. A compressed one is unpacked into the spool. Free the array
 * after a failure too. */
easgd_status npz_open_array(const npz_members *members, const char *name, bool transposed, array *out,
                            error *err);

/* Fails with the complaint, and the names of the arrays. */
easgd_status npz_refuse(const npz_members *members, const char *complaint, const char *name, error *err);

/* Whether they are those of scipy.sparse.save_npz. */
static inline bool npz_is_sparse(const npz_members *members)
{
    return npz_has(members, "data") && npz_has(members, "shape") &&
           (npz_has(members, "format") || npz_has(members, "indptr"));
}
