/* The inside of a network: its layers, and the scratch space that they share. */
#pragma once

#include "model/layout.h"

/* A chunk's values at one depth, and which of them are not zero. */
typedef struct activations {
    void *values; /* (capacity + 1) x stride; the row after the chunk's last is spare */
    size_t stride;
    uint64_t *mask; /* NULL, or for each 64 columns a word for each of capacity + 1 rows */
    double density; /* the share of values that are not zero; 1 if the mask is not filled in */
} activations;

/* Feature j enters as (value - shift[j]) * factor[j] + offset[j]. The offset restores what rounding the shift
 * lost. Rows of float64 use exact_shift and exact_factor instead, before they are rounded. */
typedef struct standardiser {
    void *shift, *factor, *offset;
    double *exact_shift, *exact_factor;
} standardiser;

/* Sorts the entries of a chunk of CSR rows by column, with no memory for each entry: a row waits in the list
 * of its next column. */
typedef struct column_queue {
    uint64_t *waiting; /* a bit for each column whose list has rows */
    int32_t *heads;    /* for each such column, its first row */
    int32_t *links;    /* for each row, the next in its list, or -1 */
    int64_t *cursors;  /* for each row, its next entry */
    int32_t *rows;     /* one column's rows... */
    void *weights;     /* ...and their values */
} column_queue;

typedef struct network network;
typedef struct layer layer;

/* Each kind of layer is a file in model/kernels. Those that a kind has no use for are NULL. */
typedef struct layer_operations {
    void (*setup)(network *net, layer *self, error *err);
    void (*release)(layer *self);

    /* From `in` to `out`, through the activation if the layer has it. */
    void (*forward)(network *net, layer *self, const void *x);

    /* From `deltas`, which it may change, to `back` if there is one. It does all that reads x. */
    void (*backward_input)(network *net, layer *self, const void *x);
    void (*backward_parameters)(network *net, layer *self, update *step);

    /* After some passes of PASS_MEASURING: puts what they found into x. */
    void (*finish_measuring)(layer *self, void *x);
} layer_operations;

struct layer {
    const layer_operations *operations;
    const planned_layer *plan;
    const panel_matrix *parameters; /* in the order of the plan's table */
    activations *in, *out;
    activations *deltas, *back; /* the derivatives by `out` and by `in`; NULL where none is needed */
    void *slopes;               /* of a smooth activation, laid out like `out` */
    size_t nonzeros;            /* of `out`, so far */
    void *state;                /* of the kind */
};

typedef enum pass_kind { PASS_TRAINING, PASS_MEASURING, PASS_SCORING } pass_kind;

struct network {
    model base;
    const struct network_kernels *kernels;
    size_t layer_count;
    layer *layers;
    size_t member;                             /* its number in an ensemble */
    panel_matrix *parameters, *all_parameters; /* its own, and those of all members */
    size_t capacity;                           /* rows in a chunk; a larger batch is taken in several */

    batch chunk;
    int64_t position; /* of its first row */
    pass_kind pass;
    bool may_round, rounds_forward; /* products to bfloat16: in any pass, and in this one's way forward */

    /* Centring would turn every zero of the input into a number. `folded` leaves out the shifts that are
     * small enough to be added later without cancellation: they are `centring`, one more row for the first
     * layer. */
    standardiser plain, folded;
    void *centring;                   /* NULL if no shift is left out */
    bool folding;                     /* whether this chunk entered through `folded` */
    void *source_row, *unordered_row; /* one row: augmented, and before its channels are put last */

    column_queue queue;
    void *tile, *strip;    /* pieces of a gradient, or of weights that are transposed or rounded */
    uint64_t *column_mask; /* a nonzero mask, transposed */
    activations paired[2]; /* the factors of a dense product, rounded */
    void *gradient;        /* of a batch of several chunks */
    bool collected;        /* whether the last batch was one */
    int64_t *row_numbers;  /* the chunk's */

    void **owned; /* all the memory above */
    size_t owned_count, owned_capacity;
};

/* Zeroed memory that is freed with the network. NULL after any failure. */
void *network_own(network *net, size_t count, size_t size, error *err);

/* X(kind, name) is the layer_operations name_layer. */
#define EACH_LAYER_KIND(X)                                                                                   \
    X(LAYER_DENSE, dense)                                                                                    \
    X(LAYER_CONVOLUTION, convolution)                                                                        \
    X(LAYER_MAX_POOL, pooling)                                                                               \
    X(LAYER_AVERAGE_POOL, pooling)                                                                           \
    X(LAYER_BATCH_NORM, batch_norm)                                                                          \
    X(LAYER_NORM, layer_norm)                                                                                \
    X(LAYER_DROPOUT, dropout)                                                                                \
    X(LAYER_BRANCH, branch)                                                                                  \
    X(LAYER_JOIN, join)                                                                                      \
    X(LAYER_EMBEDDING, embedding)

typedef struct network_kernels {
    void (*read_rows)(network *net); /* dense ones, into the first layer's input */
} network_kernels;

DECLARE_VARIANTS(network_kernels, network_input);

/* One member of the spec's ensemble. It reads and updates its own part of the parameters, but initialises and
 * reorders them all. */
network *network_create_member(const model_spec *spec, size_t member, error *err);

/* Takes up to `capacity` rows to their scores, and returns the job for their loss. */
loss_job network_score_chunk(network *net, const batch *rows, const void *x);

/* The network's memory. */
easgd_status network_set_up(network *net, error *err);
