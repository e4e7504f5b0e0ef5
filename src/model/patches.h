/* A convolution as matrix products over patches: the values under its kernel, a row for each place.
 *
 * It gives every convolution's gradient, for which oneDNN is slower and cannot skip zeros. It also takes the
 * derivatives back in float32 where pooling has left most of them zero, and does all where oneDNN has too few
 * channels to be fast, and in float64. */
#pragma once

#include "model/passes.h"

#define patches_start VARIANT(patches_start)
#define patches_take_images VARIANT(patches_take_images)
#define patches_forward VARIANT(patches_forward)
#define patches_turn_weights VARIANT(patches_turn_weights)
#define patches_backward VARIANT(patches_backward)
#define patches_add_gradient VARIANT(patches_add_gradient)
#define patches_finish_gradient VARIANT(patches_finish_gradient)

typedef struct patch_matrix {
    sliding_window window;
    const panel_matrix *weights;
    volume padded;  /* an image with its border of zeros */
    real *images;   /* a group of those */
    real *block;    /* some patches */
    size_t stride;  /* between them */
    bool by_output; /* the sums have a row for each output channel, and not for each of a patch's values */
    real *sums;     /* of the gradient so far */
    bool has_sums;  /* any */
    uint64_t *masks;
    real *turned;      /* the weights, with a row for each output channel */
    real *back_images; /* the derivatives by `images` */
} patch_matrix;

void patches_start(network *net, const layer *self, size_t group, bool propagates, patch_matrix *out,
                   error *err);

/* Takes rows of `from` as the group's images. With `paired`, each two of them become one image of pairs. */
void patches_take_images(patch_matrix *self, const activations *from, size_t first, size_t count,
                         bool paired);

/* `outputs` and `deltas` have the pixels of so many images, each of weights->padded_outputs values. */
void patches_forward(patch_matrix *self, size_t images, const real *x, bool masked, real *outputs);

/* For the calls of patches_backward that follow. */
void patches_turn_weights(patch_matrix *self, const real *x);

/* Writes the derivatives by so many images to the rows of `back` from `first_row` on. With `masked`, it skips
 * the deltas that are zero. */
void patches_backward(patch_matrix *self, size_t images, const real *deltas, bool masked,
                      const activations *back, size_t first_row);

/* `density` is the share of the deltas that is not zero. */
void patches_add_gradient(patch_matrix *self, size_t images, const real *deltas, bool paired, double density);

/* Writes the gradient that has been added up, as the weights are laid out, and starts another. */
void patches_finish_gradient(patch_matrix *self, real *gradient);
