/* An array of numbers or names in a binary file, seen as rows: its first axis, with the others flattened. */
#pragma once

#include "data/dictionary.h"
#include "io/input_file.h"

enum { ARRAY_MAX_RANK = 32 };

typedef enum item_kind { ITEM_UNSIGNED, ITEM_SIGNED, ITEM_FLOAT, ITEM_UTF8, ITEM_UTF32 } item_kind;

typedef struct item_format {
    item_kind kind;
    size_t size;  /* in bytes */
    bool swapped; /* the byte order is not this machine's */
} item_format;

typedef struct array array;

/* How the items of an array that is not one plain run of bytes are reached. */
typedef struct array_access {
    /* Reads the stored items of some rows, in their stored order. */
    easgd_status (*fetch)(array *from, int64_t first, size_t count, void *out, error *err);
    void (*rest)(array *from);
} array_access;

/* A zeroed array is absent. */
struct array {
    bool present;
    input_file file;  /* its path is borrowed */
    char *owned_path; /* unless it is this one */
    char *name;       /* inside an HDF5 file */
    int rank;
    int64_t sizes[ARRAY_MAX_RANK], rows;
    size_t width;
    bool column_major; /* the first axis varies fastest, as in Fortran and MATLAB */
    item_format item;

    int64_t offset;             /* of the plain run of bytes */
    const array_access *access; /* or else this */
    int64_t handle;             /* its open object, or 0 */
    size_t cache_bytes;         /* what it may keep between reads */
    int64_t chunk_rows;         /* rows that are stored together, and best read together; 0 if any will do */
    void *memory;               /* or else the items are here */

    bool coded; /* each item is the number of one of these names */
    dictionary names;
};

/* Sets rows and width from the sizes, refusing more items than can be counted. */
easgd_status array_measure(array *items, error *err);

/* For the header of a plain run of bytes: array_measure, and refuses a file that is too short or too long. */
easgd_status array_check_length(array *items, error *err);

/* Makes a single row of n items into n rows. */
void array_stand_upright(array *items);

/* The narrowest type of a row block that holds every item exactly, or ELEMENT_F64. */
element_type array_natural_type(const array *items);

/* Reads count x width numbers. `type` is ELEMENT_I64 only for integers, and ELEMENT_U8 only if that is
 * natural. */
easgd_status array_read(array *items, int64_t first, size_t count, element_type type, void *out, error *err);

/* Turns an array of strings into a coded one in memory. */
easgd_status array_code_strings(array *items, error *err);

/* "data.h5: /x[3, 7]", without the column if that is negative. Returns out. */
const char *array_place(const array *items, int64_t row, int64_t column, char out[ERROR_MESSAGE_SIZE]);

/* The place of the first of n values that is NaN or infinite, or n. */
size_t find_not_finite(size_t n, element_type type, const void *values);

/* Lets go of open files until the next read. */
void array_rest(array *items);
void array_free(array *items);
