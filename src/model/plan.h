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

/* What an embedding must know of one value of a row. */
typedef struct input_value {
    size_t codes;  /* of a category; 0 for a number */
    bool is_trend; /* a number that new rows are expected to take past its range */
} input_value;

static inline input_value input_value_at(const input_value *values, size_t j)
{
    return values ? values[j] : (input_value){0};
}

/* An embedding puts out the waves of all numbers, one wave after another, then the numbers, then the trends,
 * and then a vector for each category. */
typedef struct embedding_sizes {
    size_t waves, numbers, trends, categories;
    size_t codes, vector_size; /* of all categories together, and of each code */
} embedding_sizes;

/* A number z is clipped to z / sqrt(1 + (z / this)^2). */
#define EMBEDDING_CLIP 3.0

enum { EMBEDDING_GATES, EMBEDDING_FREQUENCIES, EMBEDDING_PHASES, EMBEDDING_VECTORS }; /* its parameters */

typedef struct planned_layer {
    layer_kind kind;
    volume in, out;
    sliding_window window;
    sliding_window pool; /* of a convolution: the maximum pooling that follows it, or zeros */
    double rate;         /* of dropout */
    size_t partner;      /* the other end of a residual block */
    bool activates;      /* its output goes through the activation */
    embedding_sizes embedding;
    size_t first_parameter, parameter_count; /* of the first member */
} planned_layer;

/* What a network is asked for beside its layers. */
typedef struct network_request {
    volume image;        /* of a row */
    bool channels_first; /* in the rows; the layers have them last */
    size_t outputs;
    activation_kind activation;
    const input_value *values; /* one for each value of a row, borrowed; NULL if all are plain numbers */
    size_t members;            /* networks of these layers, whose scores are averaged; 0 stands for 1 */
} network_request;

typedef struct network_plan {
    network_request request;
    bool spatial; /* otherwise the first layer takes the rows as plain features */
    size_t count;
    planned_layer layers[MOST_PLANNED_LAYERS]; /* the last is the dense one that gives the scores */
    parameter_table parameters;                /* of one member after another */
    double products;                           /* multiplications in a row's way forward through one member */
    double values;                             /* that its layers put out */
} network_plan;

/* Refuses a layer that cannot work, with its sizes. */
easgd_status network_plan_make(const layer_list *list, const network_request *request, network_plan *out,
                               error *err);

static inline bool plan_has_hidden_layers(const network_plan *plan) { return plan->count > 1; }

static inline size_t plan_members(const network_plan *plan)
{
    return plan->request.members > 1 ? plan->request.members : 1;
}

static inline bool plan_embeds(const network_plan *plan) { return plan->layers->kind == LAYER_EMBEDDING; }

/* The first layer of that kind, or NULL. */
const planned_layer *plan_find(const network_plan *plan, layer_kind kind);

/* The last part of network_plan_make: fills in the parameters and the costs. */
void plan_list_parameters(network_plan *plan, error *err);
