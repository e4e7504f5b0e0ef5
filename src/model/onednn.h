/* A convolution's products by oneDNN, on the calling thread. */
#pragma once

#include "model/plan.h"

typedef struct onednn_convolution onednn_convolution;

/* Each takes one group of images, channels last. Their weights are float32, and so is what they put out. */
typedef enum convolution_product {
    PRODUCT_FORWARD,
    PRODUCT_ROUNDED_FORWARD, /* from bfloat16 */
    PRODUCT_BACKWARD,        /* from the derivatives by the output to those by the input */
    PRODUCT_ROUNDED_BACKWARD,
    CONVOLUTION_PRODUCTS
} convolution_product;

/* NULL after a failure. `wanted` says which products will be taken. */
onednn_convolution *onednn_create(const sliding_window *window, size_t images,
                                  const bool wanted[CONVOLUTION_PRODUCTS], error *err);

/* NULL is allowed. */
void onednn_free(onednn_convolution *self);

/* Copies the weights, kernel height x width x input channels x output channels, for the calls that follow. */
void onednn_set_weights(onednn_convolution *self, convolution_product which, const void *weights);

void onednn_multiply(onednn_convolution *self, convolution_product which, const void *from, void *to);
