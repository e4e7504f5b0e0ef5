/* From a list of layers to their sizes and their activations. */
#include "model/plan.h"

#include "base/memory.h"

const char *const activation_names[ACTIVATION_KINDS] = {"relu", "gelu", "silu", "tanh"};

enum { USUAL_KERNEL = 3, USUAL_POOL = 2, LARGEST_POOL_AREA = UINT16_MAX };
static const double MOST_VALUES = 1e9; /* of one row at one depth */

typedef struct planner {
    network_plan *plan;
    volume now;
    const listed_layer *listed; /* and its number, for messages */
    size_t number;
    bool activation_due;
    error *err;
} planner;

static void refuse(const planner *at, const char *why)
{
    fail(at->err, EASGD_ERR_INPUT, "layer %zu, '%s', cannot take %zu x %zu x %zu values: %s", at->number,
         at->listed->word, at->now.height, at->now.width, at->now.channels, why);
}

static planned_layer *last_layer(const planner *at) { return &at->plan->layers[at->plan->count - 1]; }

/* The activation follows a product together with its pooling and normalisation. */
static void place_activation(planner *at)
{
    if (at->activation_due)
        last_layer(at)->activates = true;
    at->activation_due = false;
}

static planned_layer *append(planner *at, layer_kind kind, volume out)
{
    if (at->plan->count == MOST_PLANNED_LAYERS)
        fail(at->err, EASGD_ERR_INPUT, "with its residual blocks written out, the network has over %d layers",
             MOST_PLANNED_LAYERS);
    else
        at->plan->count++;
    if ((double)out.height * (double)out.width * (double)out.channels > MOST_VALUES)
        refuse(at, "it would put out over a billion for each row");
    *last_layer(at) = (planned_layer){kind, at->now, out, .rate = 0};
    at->now = out;
    return last_layer(at);
}

/* A window of one size is square, but for an axis that has no length. */
static sliding_window start_window(const planner *at, const listed_layer *listed, size_t usual)
{
    size_t lengths[2] = {at->now.height, at->now.width}, size = listed->window[0] ? listed->window[0] : usual;
    sliding_window window = {.in = at->now, .out = at->now};
    for (size_t axis = 0; axis < 2; axis++)
        window.size[axis] = listed->global      ? lengths[axis]
                            : listed->window[1] ? listed->window[axis]
                            : lengths[axis] > 1 ? size
                                                : 1;
    return window;
}

/* The image is padded with zeros, so that only the stride shrinks it. */
static void add_convolution(planner *at, const listed_layer *listed)
{
    if (plan_find(at->plan, LAYER_DENSE))
        refuse(at, "a dense layer has left no image");
    if (listed->one_dimensional && at->now.height > 1 && at->now.width > 1)
        refuse(at, "they have two axes; give --shape 1,LENGTH,CHANNELS");
    sliding_window window = start_window(at, listed, USUAL_KERNEL);
    size_t stride = MAX(listed->stride, 1);
    for (size_t axis = 0; axis < 2; axis++) {
        window.stride[axis] = stride;
        window.before[axis] = (window.size[axis] - 1) / 2;
    }
    if (window.before[0] >= at->now.height + 1 || window.before[1] >= at->now.width + 1)
        refuse(at, "its kernel is over twice their size");
    window.out = (volume){(at->now.height - 1) / stride + 1, (at->now.width - 1) / stride + 1, listed->units};
    append(at, LAYER_CONVOLUTION, window.out)->window = window;
}

/* What does not fill a window at the far edges is left out. */
static void add_pooling(planner *at, const listed_layer *listed)
{
    sliding_window window = start_window(at, listed, USUAL_POOL);
    if (volume_pixels(at->now) == 1 && !listed->global)
        refuse(at, "there is no image left to pool");
    else if (window.size[0] > at->now.height || window.size[1] > at->now.width)
        refuse(at, "its window is larger");
    else if (listed->kind == LAYER_MAX_POOL && window_area(&window) > LARGEST_POOL_AREA)
        refuse(at, "its window has over 65,535 pixels; pool before it");
    if (failed(at->err))
        return;
    for (size_t axis = 0; axis < 2; axis++)
        window.stride[axis] = listed->stride ? listed->stride : window.size[axis];
    window.out.height = (at->now.height - window.size[0]) / window.stride[0] + 1;
    window.out.width = (at->now.width - window.size[1]) / window.stride[1] + 1;
    planned_layer *before = at->plan->count > 0 ? last_layer(at) : NULL;
    if (listed->kind == LAYER_MAX_POOL && at->activation_due && before && before->kind == LAYER_CONVOLUTION &&
        window_area(&before->pool) == 0) {
        before->pool = window;
        at->now = before->out = window.out;
    } else {
        append(at, listed->kind, window.out)->window = window;
    }
}

static void add_product(planner *at, const listed_layer *listed)
{
    if (listed->kind == LAYER_DENSE)
        append(at, LAYER_DENSE, (volume){1, 1, listed->units});
    else
        add_convolution(at, listed);
}

/* x + f(f(x)), where f is a normalised convolution, or a dense layer, with its activation. To change the
 * channels, x is first projected. */
static void add_residual_block(planner *at, size_t units)
{
    bool spatial = volume_pixels(at->now) > 1;
    listed_layer product = {.kind = spatial ? LAYER_CONVOLUTION : LAYER_DENSE, .units = units, .window = {1}};
    if (units > 0 && units != at->now.channels)
        add_product(at, &product);
    product.units = at->now.channels;
    product.window[0] = 0;
    size_t branch = (size_t)(append(at, LAYER_BRANCH, at->now) - at->plan->layers);
    for (int twice = 0; twice < 2; twice++) {
        add_product(at, &product);
        if (spatial)
            append(at, LAYER_BATCH_NORM, at->now);
        last_layer(at)->activates = true;
    }
    append(at, LAYER_JOIN, at->now)->partner = branch;
    at->plan->layers[branch].partner = at->plan->count - 1;
}

/* A few levels can be told apart in fewer dimensions. */
static void add_embedding(planner *at, size_t waves)
{
    enum { FEW_CODES = 8, SHORT_VECTOR = 4, LONG_VECTOR = 8 };
    const input_value *values = at->plan->request.values;
    embedding_sizes sizes = {.waves = waves, .vector_size = SHORT_VECTOR};
    if (at->plan->count > 0 || at->plan->spatial)
        refuse(at, "it takes the columns of a table, as the first layer of a network without windows");
    for (size_t j = 0; j < at->now.channels && !failed(at->err); j++) {
        input_value value = input_value_at(values, j);
        ++*(value.codes ? &sizes.categories : value.is_trend ? &sizes.trends : &sizes.numbers);
        sizes.codes += value.codes;
        sizes.vector_size = value.codes > FEW_CODES ? LONG_VECTOR : sizes.vector_size;
    }
    size_t width = (waves + 1) * sizes.numbers + sizes.trends + sizes.categories * sizes.vector_size;
    append(at, LAYER_EMBEDDING, (volume){1, 1, width})->embedding = sizes;
}

static void add_listed(planner *at, const listed_layer *listed)
{
    bool normalises = listed->kind == LAYER_BATCH_NORM || listed->kind == LAYER_NORM;
    if (!normalises && (listed->kind != LAYER_MAX_POOL || listed->global))
        place_activation(at);
    if (listed->kind == LAYER_NORM && at->now.channels < 2)
        refuse(at, "it normalises over the channels, and there is one");
    if (listed->kind == LAYER_DENSE || listed->kind == LAYER_CONVOLUTION) {
        add_product(at, listed);
        at->activation_due = true;
    } else if (listed->kind == LAYER_MAX_POOL || listed->kind == LAYER_AVERAGE_POOL) {
        add_pooling(at, listed);
    } else if (listed->kind == LAYER_BRANCH) {
        add_residual_block(at, listed->units);
    } else if (listed->kind == LAYER_EMBEDDING) {
        add_embedding(at, listed->units);
    } else {
        append(at, listed->kind, at->now)->rate = listed->rate;
    }
}

easgd_status network_plan_make(const layer_list *list, const network_request *request, network_plan *out,
                               error *err)
{
    *out = (network_plan){.request = *request, .spatial = layer_list_is_spatial(list)};
    planner at = {out, out->spatial ? request->image : (volume){1, 1, volume_size(request->image)},
                  .err = err};
    for (; at.number < list->count && !failed(err);) {
        at.listed = &list->items[at.number++];
        add_listed(&at, at.listed);
    }
    if (failed(err))
        return err->status;
    place_activation(&at);
    at.listed = &(listed_layer){.word = "the output"};
    append(&at, LAYER_DENSE, (volume){1, 1, request->outputs});
    if (!failed(err))
        plan_list_parameters(out, err);
    return err->status;
}

const planned_layer *plan_find(const network_plan *plan, layer_kind kind)
{
    for (const planned_layer *each = plan->layers; each < plan->layers + plan->count; each++)
        if (each->kind == kind)
            return each;
    return NULL;
}
