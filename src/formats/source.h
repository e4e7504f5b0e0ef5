/* One input file, and the interface behind which every format is read.
 *
 * A format scans a file once, cutting it into chunks and counting what the schema depends on. After that
 * any rank can read any chunk, in any order, as rows under the schema. */
#pragma once

#include "base/logger.h"
#include "data/codes/row_packing.h"
#include "data/labels.h"
#include "data/row_buffer.h"
#include "formats/array.h"
#include "formats/text_cursor.h"
#include "options/settings.h"

/* Rows of one file that are read together. */
typedef struct chunk {
    int64_t first, rows;         /* the first is counted within the file */
    int64_t entries;             /* if sparse: at least as many as the rows have */
    int64_t offset, bytes, line; /* in a text file; a scan leaves the number of lines in `line` */
    int32_t skip;                /* rows of that text that belong to earlier chunks */
    int32_t source;
} chunk;

/* What scans found. Those of different files and ranks add up. */
typedef struct scan_result {
    chunk *chunks;
    size_t chunk_count, chunk_capacity;
    tally labels;
    tally *columns; /* one for each column of the schema */
    struct scan_counts {
        int64_t index_end;          /* one more than the largest LIBSVM index */
        int64_t zero_indices;       /* uses of the index 0 */
        int64_t unlabelled;         /* rows that were left out for want of a label */
        int64_t placeholder_labels; /* labels such as "-", while those are not known to be missing */
        int64_t empty_rows;         /* of separators alone, which were left out */
        int64_t total_rows;         /* spreadsheet totals that were left out */
        int64_t decimal_commas;     /* files that use them */
        int64_t longest_label_list; /* of a LIBSVM line that has several */
        bool not_one_hot;           /* some row of an array of several labels is not */
        bool any_weight;            /* is other than zero */
        char missing_label[8];      /* a word such as NA, for which a row was left out */
    } counts;
} scan_result;

typedef enum label_need {
    NEED_LABELS,     /* a file without them is refused, and a table's row without one is left out */
    NEED_ANY_LABELS, /* the same, but a file may have none at all */
    NEED_ALL_ROWS,   /* every row is kept; one without a label gets NaN */
    NEED_NO_LABELS,  /* every column is a feature */
} label_need;

/* What all the files of a dataset are read under. */
typedef struct reading {
    const settings *options;
    const logger *logs;
    label_need need;
    label_kind wanted;     /* of the labels, unless the schema is known */
    bool exact;            /* nothing may be filled in, coded or left out */
    bool vector;           /* the file is to hold only the labels of another, or one vector */
    bool of_weights;       /* and that is of weights */
    bool borrowed_weights; /* --weights was given for other files, and these may lack what it names */
    bool known;            /* the schema was given, and is not being decided */
    bool validating;       /* the rows are only scored, so their classes need not be the schema's */
    bool identifiers;      /* see data_request */
    bool keeps_axes;       /* the columns are the cells of an image or the like, so none may gain a value */
    bool label_named;      /* a table's label is not merely its last column */
    schema data_schema;
    label_map classes;
    bool *as_text;            /* for each column of the schema: the scan keeps its numbers as words too */
    bool *many_levels;        /* and likewise: it keeps up to MAX_LEVELS of its words */
    date_watch *date_watches; /* and likewise */
    bool numeric_labels;      /* so that a label such as "-" is a missing one */
    size_t chunk_bytes;       /* to aim for */
    size_t memory;            /* this rank's cap, in bytes */
    spool scratch;
    struct kept_runs *kept; /* what scans of text keep for reads; or NULL */
    json_t *shard_schema;   /* of the last shard that was opened, for the next to share if it has the same */
    uint64_t shard_schema_hash;
} reading;

typedef struct format format;

typedef struct source {
    const format *format;
    input_file file;
    size_t width; /* 0 if only the scan can tell */
    bool sparse;
    bool compressed; /* so that its rows are unpacked at every read */
    bool empty;      /* it failed to open for want of rows, which a part of a dataset may lack */
    element_type type;
    size_t axis_count, axes[ARRAY_MAX_RANK]; /* of a row that was an array, slowest first */
    int64_t rows;                            /* negative until it is known */
    array values;                            /* in a format that is a dense array */
    row_packing *packed;                     /* if its items are a table's records: how they become rows */
    array labels;          /* if they are apart from the rows: in another dataset or another file */
    bool inline_labels;    /* or if the format reads them with the rows */
    char *label_name;      /* of their column or dataset */
    text_list label_paths; /* their datasets, in an HDF5 file */
    char *label_advice;    /* what to do, if there are none */
    array weights;         /* if they are in a dataset or a file of their own */
    bool inline_weights;   /* the format reads them with the rows, from there or from a column */
    char *weight_name;     /* NULL if there are none */
    json_t *stored_schema; /* of a shard that was imported */
    int64_t wanted_first, wanted_end; /* the rows that this rank expects to read */
    size_t first_slot;                /* of its chunks, among the kept runs */
    void *state;
} source;

enum { HEAD_BYTES = 1 << 16 };

/* A shard has version 2 only if it has several targets or weights, and version 3 only if its schema has. */
enum {
    SINGLE_LABEL_SHARD_VERSION = 1,
    SEVERAL_LABELS_SHARD_VERSION = 2,
    SHARD_VERSION = CODED_SCHEMA_VERSION
};

struct format {
    const char *name;
    /* `head` is the start of the file, with zeros after it. */
    bool (*recognise)(const char *head, size_t size);
    /* Reads the header. */
    easgd_status (*open)(source *from, reading *rules, error *err);
    /* Covers the lines that start in the bytes from `start` up to `end`, if the format is divisible;
     * otherwise the whole file. */
    easgd_status (*scan)(source *from, const reading *rules, int64_t start, int64_t end, scan_result *found,
                         error *err);
    bool divisible;
    /* Optional. Completes the schema from the scan of all files, or compares the two if it is known. It
     * sets *again to have the scan repeated. */
    easgd_status (*decide)(reading *rules, const scan_result *found, bool *again, error *err);
    /* Appends the chunk's rows, for which there is room. The buffer's type is at least as wide as the
     * source's. */
    easgd_status (*read)(source *from, const reading *rules, const chunk *part, row_buffer *out, error *err);
    /* Optional. The first lets go of buffers and handles until the next read, and the second of the state. */
    void (*rest)(source *from);
    void (*close)(source *from);
};

extern const format memory_format, hdf5_format, hdf5_sparse_format, npy_format, npz_format, idx_format,
    matrix_market_format, libsvm_format, table_format;

/* For an HDF5 file in which several datasets could be the features, a new object that lists them; else NULL.
 */
json_t *hdf5_describe_choices(const char *path);

/* Finds the format of a source that has its file set and is otherwise zeroed. */
easgd_status source_recognise(source *from, error *err);

/* Whether its rows are cells in columns, which the schema lists. */
bool source_is_table(const source *from);

/* Whether its file holds arrays by name, for --x and --y to pick: HDF5 of any kind, or .npz. */
bool source_names_arrays(const source *from);

/* Describes the .npy file that is the array's `file`. */
easgd_status npy_array_open(array *values, bool transposed, error *err);

void source_rest(source *from);

/* Also frees the file's path. */
void source_close(source *from);

easgd_status scan_add_chunk(scan_result *found, const chunk *part, error *err);

/* A chunk of text that starts there has the records that start before this offset. */
static inline int64_t scan_chunk_end(const reading *rules, int64_t start)
{
    int64_t step = (int64_t)rules->chunk_bytes;
    return (start / step + 1) * step;
}

/* Reads one record at the cursor, or several of the same chunk, and counts what they add to it. */
typedef void record_scanner(void *self, text_cursor *at, chunk *part, error *err);

/* Cuts the records from the cursor up to the offset `end` into chunks. A chunk starts with the first record
 * at or after a multiple of chunk_bytes, so the cuts do not depend on how ranks divide the file. */
easgd_status scan_text(text_cursor *at, int64_t end, const reading *rules, record_scanner *count, void *self,
                       scan_result *found, error *err);

/* Gives a row its label; false if that is to be refused. A class that the schema lacks is LABEL_UNSEEN in
 * prediction, and NaN in validation, which the losses count as wrong. */
bool find_label(const reading *rules, const raw_label *label, double *out);

/* Puts a weight after a row's labels; false if it is to be refused. A row that is kept without a label needs
 * none, and then gets 0. */
bool find_weight(const reading *rules, const raw_label *weight, double *labels);

/* Whether one of a row's labels is NaN. */
bool lacks_label(label_layout layout, const double *labels);

/* The rows of a chunk, for rows of this size that are stored as the array's are. */
int64_t array_chunk_rows(const array *values, size_t row_bytes, const reading *rules);

/* Whether the rows of arrays run along their last axis: by the option, or else as they did in training. */
bool reading_is_transposed(const reading *rules);

/* Whether weights are to be looked for, and what --weights names if they are; or NULL. */
bool reading_takes_weights(const reading *rules);
const char *reading_weight_option(const reading *rules);

/* That, or else what held the weights of a known schema; or NULL. */
const char *reading_weight_name(const reading *rules);

/* Whether --target says that there is no label. */
bool reading_has_no_target(const reading *rules);

/* Gives the source's rows the further axes of this array. */
void source_take_axes(source *from, const array *values);

/* The scan and the read of every format whose rows are `values`. */
easgd_status dense_array_adopt(source *from, const reading *rules, error *err);
easgd_status dense_array_scan(source *from, const reading *rules, int64_t start, int64_t end,
                              scan_result *found, error *err);
easgd_status dense_array_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                              error *err);

/* The same two jobs for labels that are apart from the rows. `out` has the schema's layout. */
easgd_status label_array_scan(array *labels, const reading *rules, scan_result *found, error *err);
easgd_status label_array_read(array *labels, const reading *rules, int64_t first, size_t count, double *out,
                              error *err);

/* For a choice that cannot wait for the scan. */
bool label_array_starts_one_hot(array *labels, error *err);

/* Refuses an array that is not a number for each of the rows of the file at `path`. Their count may be
 * negative, if it is not yet known. */
easgd_status weight_array_check(const array *weights, int64_t rows, const char *path, error *err);

/* And for weights, which go after `labels`. The last takes one that was read from that row, or refuses it. */
easgd_status weight_array_scan(array *weights, scan_result *found, error *err);
easgd_status weight_array_read(array *weights, const reading *rules, int64_t first, size_t count,
                               double *labels, error *err);
void weight_array_take(const array *weights, const reading *rules, int64_t row, double value, double *labels,
                       error *err);
