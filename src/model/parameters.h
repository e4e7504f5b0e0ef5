/* The table of a model's named parameters, and their places in the stored order: that of files. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MOST_PARAMETER_ARRAYS = 512, PARAMETER_NAME_SIZE = 32 };

enum {
    PARAMETER_WEIGHTS = 1 << 0,     /* a row for each of the layer's outputs, a column for each input */
    PARAMETER_BIASES = 1 << 1,      /* a row for each output, and one column */
    PARAMETER_PENALISED = 1 << 2,   /* by L2 and weight decay */
    PARAMETER_FIRST_LAYER = 1 << 3, /* of a dense layer whose inputs are the features */
    PARAMETER_LAST_LAYER = 1 << 4,  /* its outputs are the scores */
};

/* A row-major matrix within the stored parameters. */
typedef struct parameter {
    char name[PARAMETER_NAME_SIZE]; /* such as "dense1.weights" */
    size_t rows, columns, offset;
    unsigned flags;
    size_t kernel[2];   /* of a convolution, whose columns are these times its input's channels; else zeros */
    size_t vector_size; /* of a table of vectors, whose rows are all their values end to end; else zero */
    double start;       /* of weights, their variance times the columns; of the others, their mean */
    double spread;      /* and they start up to this far from it */
} parameter;

typedef struct parameter_table {
    size_t count;
    parameter items[MOST_PARAMETER_ARRAYS]; /* in the stored order, with no gaps */
    double values; /* in all of them. A double, since a request may be too large for the offsets */
} parameter_table;

#define FOR_EACH_PARAMETER(each, table)                                                                      \
    for (const parameter *each = (table)->items; each < (table)->items + (table)->count; each++)

/* Appends one, and gives it its offset. The table must have room. */
void parameter_table_add(parameter_table *table, parameter next);

/* The first that has all the flags, or NULL. */
const parameter *parameter_find(const parameter_table *table, unsigned flags);

#define FOR_EACH_PARAMETER_WITH(each, table, wanted)                                                         \
    FOR_EACH_PARAMETER (each, table)                                                                         \
        if ((each->flags & (wanted)) == (wanted))

static inline size_t parameter_size(const parameter *each) { return each->rows * each->columns; }

/* Multiplies the stored values of every parameter that has all the flags. */
void parameters_multiply(const parameter_table *table, unsigned flags, double factor, double *stored);
