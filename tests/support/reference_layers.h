/* The layers of the reference. Pooling and activation are always layers of their own here. */
#pragma once

#include "support/reference.h"

/* A batch at one depth, and the derivatives of the loss by it. Both are rows x shape, and start at zero. */
typedef struct tensor {
    volume shape;
    double *values, *derivatives;
} tensor;

/* What the layers of one pass share. */
typedef struct reference_context {
    const model_spec *spec;
    reference_pass pass;
    size_t rows;
    int64_t position;
    double margin;
} reference_context;

typedef struct reference_layer {
    void (*run)(const struct reference_layer *self, bool backward);
    reference_context *context;
    const planned_layer *plan;
    const sliding_window *window;
    tensor in, out;
    tensor skipped;                       /* the input of the residual block that this ends */
    double *parameters[4], *gradients[4]; /* in the order of the plan's table, then NULL */
} reference_layer;

/* Forward, each writes the values of `out`. Backward, it adds to the derivatives of `in` and to the
 * gradients. */
void reference_dense(const reference_layer *self, bool backward);
void reference_convolution(const reference_layer *self, bool backward);
void reference_max_pool(const reference_layer *self, bool backward);
void reference_average_pool(const reference_layer *self, bool backward);
void reference_batch_norm(const reference_layer *self, bool backward);
void reference_layer_norm(const reference_layer *self, bool backward);
void reference_activation(const reference_layer *self, bool backward);
void reference_dropout(const reference_layer *self, bool backward);
void reference_join(const reference_layer *self, bool backward);
void reference_embedding(const reference_layer *self, bool backward);
