/* The words of --layers. */
#pragma once

#include "base/error.h"
#include <stddef.h>

enum { MOST_LISTED_LAYERS = 64, LAYER_WORD_SIZE = 32 };

typedef enum layer_kind {
    LAYER_DENSE,
    LAYER_CONVOLUTION,
    LAYER_MAX_POOL,
    LAYER_AVERAGE_POOL,
    LAYER_BATCH_NORM,
    LAYER_NORM,
    LAYER_DROPOUT,
    LAYER_BRANCH, /* where a residual block starts; in a list, the whole block */
    LAYER_JOIN,   /* where it ends */
    LAYER_EMBEDDING,
    LAYER_KINDS
} layer_kind;

/* A size of 0 was not given. */
typedef struct listed_layer {
    char word[LAYER_WORD_SIZE];
    layer_kind kind;
    size_t units;             /* or channels; of an embedding, the waves of each number */
    size_t window[2], stride; /* the window is down and across */
    bool global;              /* the window is the whole image */
    bool one_dimensional;
    double rate;
} listed_layer;

typedef struct layer_list {
    size_t count;
    listed_layer items[MOST_LISTED_LAYERS];
} layer_list;

/* An empty text has no layers. */
easgd_status layer_list_parse(const char *text, layer_list *out, error *err);

/* Whether any layer has a window, and so needs the rows' shape. */
bool layer_list_is_spatial(const layer_list *list);
