/* What was decided about the training data, so that other files become the same features and labels. */
#pragma once

#include "base/text.h"
#include "data/dictionary.h"
#include "data/rows.h"
#include <jansson.h>

typedef enum label_kind {
    LABELS_AUTOMATIC, /* only in a request: decide by the values */
    LABELS_CLASSES,
    LABELS_TARGETS,
    LABELS_NONE,
} label_kind;

typedef enum column_role {
    COLUMN_NUMBER,
    COLUMN_CATEGORY,
    COLUMN_LABEL,
    COLUMN_WEIGHT,
    COLUMN_DROPPED
} column_role;

typedef struct schema_column {
    char *name;
    column_role role;
    size_t feature;       /* the first of its features */
    size_t target;        /* of a label: its place among the labels of a row */
    double fill;          /* of a number: stands in for a missing cell */
    dictionary levels;    /* of a category: a feature each, in sorted order; "" is that of missing cells */
    dictionary spellings; /* of those levels, for spelling_find; not stored */
} schema_column;

/* The further axes of an array whose rows were flattened, slowest first. A rank of 0 if there were none, or
 * over three, or if the files differ in them. */
typedef struct row_axes {
    size_t rank, sizes[3];
} row_axes;

/* Starts zeroed. */
typedef struct schema {
    size_t width; /* features in a row */
    bool sparse;  /* rows read under this schema are sparse, whatever their file is */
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
easgd_status schema_copy(const schema *from, schema *out, error *err);

/* Adds `width` names to an empty list: "age" and "island=Biscoe" for a table, otherwise "x1", "x2"... */
easgd_status schema_feature_names(const schema *data_schema, text_list *out, error *err);

/* Adds a column of numbers. NULL, with err set, when memory is short. */
schema_column *schema_add_column(schema *data_schema, const char *name, error *err);

/* The number of columns that have the role. */
size_t schema_count_columns(const schema *data_schema, column_role role);

/* Adds the names of the label columns to an empty list, in the order of a row's labels. */
easgd_status schema_label_column_names(const schema *data_schema, text_list *out, error *err);

/* A new array of their sizes. */
json_t *row_axes_to_json(const row_axes *axes);

/* Gives each column its first feature, and sets the width. */
void schema_number_features(schema *data_schema);

extern const char *const label_kind_names[], *const column_role_names[];

void schema_free(schema *data_schema);
