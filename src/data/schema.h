/* What was decided about the training data, so that other files become the same features and labels. */
#pragma once

#include "base/text.h"
#include "data/dates/date_coding.h"
#include "data/dictionary.h"
#include "data/rows.h"
#include <jansson.h>
#include <stdatomic.h>

/* The stored format that has codes, pooled levels, dates and indicators of missing numbers. */
enum { CODED_SCHEMA_VERSION = 3 };

typedef enum label_kind {
    LABELS_AUTOMATIC, /* only in a request: decide by the values */
    LABELS_CLASSES,
    LABELS_TARGETS,
    LABELS_NONE,
} label_kind;

typedef enum column_role {
    COLUMN_NUMBER,
    COLUMN_DATE,
    COLUMN_CATEGORY,
    COLUMN_LABEL,
    COLUMN_WEIGHT,
    COLUMN_DROPPED
} column_role;

typedef struct schema_column {
    char *name;
    column_role role;
    size_t feature;       /* the place of its first value in a row */
    size_t target;        /* of a label: its place among the labels of a row */
    double fill;          /* of a number: stands in for a missing cell */
    bool marks_missing;   /* of a number or a date: its last value is 1 for a missing cell, and otherwise 0 */
    bool pooled;          /* of a category: training had rare levels, which are not among `levels` */
    dictionary levels;    /* of a category, in sorted order; "" is that of missing cells */
    dictionary spellings; /* of those levels, for spelling_find; not stored */
    atomic_size_t *owners; /* of those two, which copies of a schema share; see schema_column_seal */
    date_coding date;      /* of a date */
} schema_column;

/* A level's code is its number. The last code stands for all other levels, pooled or unseen. */
static inline size_t schema_column_codes(const schema_column *column) { return column->levels.count + 1; }

/* A feature of sparse rows that is held as its distance from `centre`. */
typedef struct centred_feature {
    size_t feature;
    double centre;
} centred_feature;

/* The further axes of an array whose rows were flattened, slowest first. A rank of 0 if there were none, or
 * over three, or if the files differ in them. */
typedef struct row_axes {
    size_t rank, sizes[3];
} row_axes;

/* Starts zeroed. */
typedef struct schema {
    size_t width; /* values in a row */
    /* A category is one value of a dense row: its code. Otherwise it has an indicator feature for each level,
     * and a last one for the others if it is pooled. Never true without a category. */
    bool coded;
    bool sparse; /* rows read under this schema are sparse, whatever their file is */
    /* A model cannot shift sparse rows, so those of a table come with their numbers centred. In rising order.
     */
    centred_feature *centres;
    size_t centre_count;
    row_axes axes;

    label_kind labels;
    char *label_name; /* of the column or dataset; may be NULL */
    label_layout layout;
    text_list target_names; /* one for each target, if there are several */
    text_list label_paths;  /* the datasets that held them in HDF5 files, if there were several */
    char *weight_name;      /* of the column or dataset of the rows' weights; may be NULL */
    dictionary classes;     /* their names, sorted: classes.count of them, read with dictionary_text */
    bool numeric_classes;   /* every name is a number, and they are sorted by value */

    char *feature_path;    /* the dataset that held the features in HDF5 files; may be NULL */
    text_list table_paths; /* all that held them, if they were read as a table */
    bool transposed;       /* the rows of arrays ran along their last axis */
    bool unpacked;  /* scale_factor and add_offset were applied, as a schema without this flag did not */
    bool indexed;   /* the data came from LIBSVM files... */
    int index_base; /* ...whose first feature has this index: 0 or 1 */
    size_t column_count, column_capacity; /* zero unless the data came from a table */
    schema_column *columns;               /* in the order of that table */
    bool named_columns;                   /* it had a header */
    bool decimal_comma;                   /* it wrote 1,5 for 1.5 */
    text_list missing;                    /* the user's own words for a missing cell */
    text_list not_missing;                /* usual words for a missing cell, which the user gave as names */
} schema;

/* A new object. The caller may add members of its own, such as the scaling: schema_from_json skips them. */
json_t *schema_to_json(const schema *data_schema, error *err);
easgd_status schema_from_json(json_t *stored, schema *out, error *err);

/* Takes no time or memory for the levels, which are shared. */
easgd_status schema_copy(const schema *from, schema *out, error *err);

/* Gives `to` the rows of `from`, which it keeps its labels beside: the columns, their coding and the width.
 */
easgd_status schema_take_rows(schema *to, const schema *from, error *err);

/* The earliest stored format that can hold it. */
int schema_version(const schema *data_schema);

/* Whether stored schemas have the same columns and levels; true if either has no columns. The second also
 * asks that their rows hold them in the same way. Either schema may be NULL. */
bool schema_json_same_columns(json_t *one, json_t *other);
bool schema_json_same_rows(json_t *one, json_t *other);

/* A new object that shares all else with it. */
json_t *schema_json_without_levels(json_t *stored);

/* Adds `width` names to an empty list: "x1", "x2"... or, for a table, "age", "age is missing", and "island"
 * for a code or else "island=Biscoe" and "island is other". */
easgd_status schema_feature_names(const schema *data_schema, text_list *out, error *err);

/* Adds a column of numbers. NULL, with err set, when memory is short. */
schema_column *schema_add_column(schema *data_schema, const char *name, error *err);

/* The number of columns that have the role. */
size_t schema_count_columns(const schema *data_schema, column_role role);

/* Adds the names of the label columns to an empty list, in the order of a row's labels. */
easgd_status schema_label_column_names(const schema *data_schema, text_list *out, error *err);

/* A new array of their sizes. */
json_t *row_axes_to_json(const row_axes *axes);

/* Call it once a category's levels are complete and sorted. They cannot change afterwards. */
easgd_status schema_column_seal(schema_column *column, error *err);

/* The values that a column has in a row. */
size_t schema_column_width(const schema_column *column, bool coded);

/* Turns the first value of each row, a number or a date's seconds or NaN for a missing cell, into all the
 * column's values. The rows are `width` apart. */
void schema_column_expand(const schema_column *column, date_memo *days, size_t count, double *values,
                          size_t width);

/* The width that a row has with indicator features for its categories. */
size_t schema_indicator_width(const schema *data_schema);

/* For each of the `width` values: its number of codes, or 0 for a number. */
void schema_count_codes(const schema *data_schema, size_t *out);

/* For each of them: whether it is a date's trend. Later rows lie beyond those of training there, so a model
 * must not clip it. */
void schema_mark_trends(const schema *data_schema, bool *out);

/* Gives each column its first feature, and sets the width. */
void schema_number_features(schema *data_schema);

/* Makes the rows of a table with categories dense, and coded or not. Any other schema is only numbered. */
void schema_set_coded(schema *data_schema, bool coded);

/* Has each date read as one value: its seconds, or NaN. */
void schema_bare_dates(schema *data_schema);

extern const char *const label_kind_names[], *const column_role_names[];

void schema_free(schema *data_schema);
