/* An array of numbers or names in a binary file, seen as rows: its first axis, with the others flattened. */
#pragma once

#include "base/text.h"
#include "data/block_check.h"
#include "data/dictionary.h"
#include "formats/input_file.h"
#include "formats/row_ranges.h"

enum { ARRAY_MAX_RANK = 32 };

typedef enum item_kind {
    ITEM_UNSIGNED,
    ITEM_SIGNED,
    ITEM_FLOAT,
    ITEM_RECORD,
    ITEM_UTF8,
    ITEM_UTF32
} item_kind;

typedef struct item_format {
    item_kind kind;
    size_t size;  /* in bytes */
    bool swapped; /* the byte order is not this machine's */
} item_format;

enum { MOST_FILL_VALUES = 8 };

/* How stored numbers stand for values, by netCDF's conventions. A zeroed one changes nothing. */
typedef struct packing {
    bool scaled; /* a value is stored x scale + offset */
    bool single; /* and needs no more than float32 */
    double scale, offset;
    double wrap; /* added first to a negative number, where unsigned ones are stored as signed */
    bool masked; /* a stored number that is a fill value, or outside low to high, is missing: it is read as
                    NaN */
    double low, high, fills[MOST_FILL_VALUES];
    size_t fill_count;
} packing;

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
    char *member;     /* of that dataset's records, or NULL */
    int rank;
    int64_t sizes[ARRAY_MAX_RANK], rows;
    size_t width;
    bool column_major; /* the first axis varies fastest, as in Fortran and MATLAB */
    item_format item;
    packing packing;

    int64_t offset;             /* of the plain run of bytes */
    const array_access *access; /* or else this */
    int64_t handle;             /* its open object, or 0 */
    size_t cache_bytes;         /* what it may keep between reads */
    int64_t storage_chunk_rows; /* rows that are stored together, and best read together; 0 if any will do */
    bool compressed;
    void *memory; /* or else the items are here */
    array *parts; /* or in these, side by side */
    size_t part_count;
    text_list headings; /* a name for each column, if the file has them */

    bool incomplete;        /* some items were never written... */
    row_ranges unwritten;   /* ...and these are the rows of which none was */
    row_ranges source_rows; /* of a virtual dataset: the rows that each of its sources fills */
    size_t sources_read;    /* since the handle was opened, and so held open by it */

    struct linked_file {    /* others that hold its values: by a link, as a source, or as raw bytes */
        input_file file;    /* its path is owned */
        int64_t first, end; /* the rows that may be in it */
    } * linked;
    size_t linked_count, linked_capacity;

    bool coded; /* each item is the number of one of these names */
    dictionary names;
};

/* Sets rows and width from the sizes, refusing more items than can be counted. */
easgd_status array_measure(array *items, error *err);

/* For the header of a plain run of bytes: array_measure, and refuses a file that is too short or too long. */
easgd_status array_check_length(array *items, error *err);

/* Makes a single row of n items into n rows. */
void array_stand_upright(array *items);

/* Undoes that. */
void array_lay_flat(array *items);

/* Reverses its axes, so that its rows run along the last. Measure it afterwards. */
void array_transpose(array *items);

/* The narrowest type of a row block that holds every item exactly, or ELEMENT_F64. */
element_type array_natural_type(const array *items);

/* Reads count x width numbers. `type` is ELEMENT_I64 only for integers, and ELEMENT_U8 only if that is
 * natural. */
easgd_status array_read(array *items, int64_t first, size_t count, element_type type, void *out, error *err);

/* Reads the bytes of count x width items, as they are stored. */
easgd_status array_fetch(array *items, int64_t first, size_t count, char *out, error *err);

/* Makes one array of several, which must hold numbers in equal rows. It takes over `parts`, even on failure.
 */
easgd_status array_join(array *parts, size_t count, array *out, error *err);

/* Adds a name for each column to an empty list: its heading, or else the name of its dataset or "y", with a
 * number from 1 if that is not enough. */
easgd_status array_column_names(const array *items, text_list *out, error *err);

/* Turns an array of strings into a coded one in memory. */
easgd_status array_code_strings(array *items, error *err);

/* Makes it a coded array, which owns these numbers of its names: one for each row. */
void array_take_codes(array *items, int32_t *codes);

/* "data.h5: /x[3, 7]", without the column if that is negative. Returns out. */
const char *array_place(const array *items, int64_t row, int64_t column, char out[ERROR_MESSAGE_SIZE]);

/* Whether so many labels would fit the array's last axis, and not its first. */
bool array_fits_transposed(const array *items, int64_t labels);

/* Has reads of these rows fail once the file changes. */
void array_watch(array *items, const char *path, int64_t first, int64_t end, error *err);

/* Lets go of open files until the next read. */
void array_rest(array *items);
void array_free(array *items);
