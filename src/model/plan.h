/* A network worked out for its rows: every layer with its sizes, and the table of their parameters. */
#pragma once

#include "model/layer_list.h"
#include "model/parameters.h"

enum { MOST_PLANNED_LAYERS = MOST_PARAMETER_ARRAYS / 4 };

typedef enum activation_kind {
    ACTIVATION_RELU,
    ACTIVATION_GELU, /* x sigmoid(2 sqrt(2 / pi) (x + 0.044715 x^3)) */
    ACTIVATION_SILU,
    ACTIVATION_TANH,
    ACTIVATION_KINDS
} activation_kind;

extern const char *const activation_names[ACTIVATION_KINDS];

/* A row's values at one depth, channels last. Plain features are one pixel, and a signal is one line. */
typedef struct volume {
    size_t height, width, channels;
} volume;

static inline size_t volume_pixels(volume of) { return of.height * of.width; }
static inline size_t volume_size(volume of) { return volume_pixels(of) * of.channels; }

/* A window's way over an image. Each pair is down and across. */
typedef struct sliding_window {
    size_t size[2], stride[2];
    size_t before[2]; /* zeros ahead of the image */
    volume in, out;
} sliding_window;

static inline size_t window_area(const sliding_window *window) { return window->size[0] * window->size[1]; }

typedef struct planned_layer {
    layer_kind kind;
    volume in, out;
    sliding_window window;
    sliding_window pool; /* of a convolution: the maximum pooling that follows it, or zeros */
    double rate;         /* of dropout */
    size_t partner;      /* the other end of a residual block */
    bool activates;      /* its output goes through the activation */
    size_t first_parameter, parameter_count;
} planned_layer;

/* What a network is asked for beside its layers. */
typedef struct network_request {
    volume image;        /* of a row */
    bool channels_first; /* in the rows; the layers have them last */
    size_t outputs;
    activation_kind activation;
} network_request;

typedef struct network_plan {
    network_request request;
    bool spatial; /* otherwise the first layer takes the rows as plain features */
    size_t count;
    planned_layer layers[MOST_PLANNED_LAYERS]; /* the last is the dense one that gives the scores */
    parameter_table parameters;
    double products; /* multiplications in a row's way forward */
    double values;   /* that its layers put out */
} network_plan;

/* Refuses a layer that cannot work, with its sizes. */
easgd_status network_plan_make(const layer_list *list, const network_request *request, network_plan *out,
                               error *err);

static inline bool plan_has_hidden_layers(const network_plan *plan) { return plan->count > 1; }

/* The first layer of that kind, or NULL. */
const planned_layer *plan_find(const network_plan *plan, layer_kind kind);
