/* A convolution, with the maximum pooling that follows it. It takes a few images at a time, so that what it
 * puts out before pooling never leaves the cache. */
#include "model/onednn.h"
#include "model/patches.h"
#include "model/pooling.h"

enum { GROUP_PIXELS = 768, LARGEST_GROUP = 32, FEWEST_ONEDNN_CHANNELS = 8 };

/* The most that a product with skipped zeros may cost, as a share of a full one, to make up for its patches.
 */
static const double DEAREST_SKIPPING = 0.6;

typedef struct convolution {
    size_t group;
    size_t image_values; /* of one image in `outputs` */
    bool pools;
    bool onednn_propagates; /* and not the patches */
    patch_matrix patches;
    onednn_convolution *onednn; /* NULL where the patches do it all */
    real *inputs;               /* a group's, or the derivatives by them, end to end for oneDNN */
    real *outputs; /* a group's before pooling, or the derivatives by them; channels are padded */
    real *rounded_deltas;
    uint16_t *choices; /* of the pooling, for a whole chunk */
    real *gradient, *bias_gradient;
} convolution;

/* oneDNN has no emulation. */
INLINE bool onednn_rounds(const network *net) { return NATIVE_PAIRS && net->may_round; }

/* The share of the derivatives by a convolution's own outputs that its pooling leaves zero. */
static double zeros_of(const planned_layer *plan)
{
    return 1 - (double)volume_pixels(plan->out) / (double)volume_pixels(plan->window.out);
}

static bool skips_zeros(const layer *self)
{
    return product_cost(1 - zeros_of(self->plan), self->parameters->padded_inputs) < DEAREST_SKIPPING;
}

/* ReLU leaves about this share of its values. */
static bool skips_inputs(const network *net, const layer *self)
{
    const double density = 0.4;
    return self > net->layers && self[-1].plan->activates &&
           net->base.spec.plan->request.activation == ACTIVATION_RELU &&
           product_cost(density, self->parameters->padded_outputs) < DEAREST_SKIPPING;
}

static void setup(network *net, layer *self, error *err)
{
    convolution *conv = self->state = network_own(net, 1, sizeof *conv, err);
    if (!conv)
        return;
    const panel_matrix *weights = self->parameters;
    sliding_window padded = self->plan->window;
    padded.out.channels = weights->padded_outputs;
    conv->group = 2; /* a power of two, as batches mostly are */
    while (2 * conv->group * volume_pixels(padded.out) <= GROUP_PIXELS + GROUP_PIXELS / 8 &&
           conv->group < LARGEST_GROUP)
        conv->group *= 2;
    conv->image_values = volume_size(padded.out);
    conv->pools = window_area(&self->plan->pool) > 0;
    conv->outputs = network_own(net, conv->group, conv->image_values * sizeof(real), err);
    conv->choices = network_own(net, net->capacity, choice_count(&self->plan->pool) * sizeof(uint16_t), err);
    conv->gradient = network_own(net, weights->padded_inputs, weights->padded_outputs * sizeof(real), err);
    conv->bias_gradient = network_own(net, weights->padded_outputs, sizeof(real), err);
    bool by_onednn = REAL_TYPE == ELEMENT_F32 && padded.in.channels >= FEWEST_ONEDNN_CHANNELS;
    conv->onednn_propagates = self->back && by_onednn && (onednn_rounds(net) || !skips_zeros(self));
    patches_start(net, self, conv->group, self->back && !conv->onednn_propagates, &conv->patches, err);
    if (!by_onednn || failed(err))
        return;
    conv->inputs = network_own(net, conv->group * volume_size(padded.in) + 2 * LANES, sizeof(real), err);
    conv->rounded_deltas = network_own(net, conv->group * conv->image_values / 2 + LANES, sizeof(real), err);
    const bool wanted[] = {[PRODUCT_FORWARD] = !skips_inputs(net, self),
                           [PRODUCT_ROUNDED_FORWARD] = onednn_rounds(net),
                           [PRODUCT_BACKWARD] = conv->onednn_propagates && !onednn_rounds(net),
                           [PRODUCT_ROUNDED_BACKWARD] = conv->onednn_propagates && onednn_rounds(net)};
    conv->onednn = failed(err) ? NULL : onednn_create(&padded, conv->group, wanted, err);
}

static void release(layer *self)
{
    if (self->state)
        onednn_free(((convolution *)self->state)->onednn);
}

static bool has_biases(const layer *self) { return self->plan->parameter_count > 1; }

static uint16_t *choices_of(const layer *self, size_t row)
{
    return ((convolution *)self->state)->choices + row * choice_count(&self->plan->pool);
}

/* to = from + biases for each pixel; the biases may be NULL. */
static void copy_pixels(volume image, const real *from, size_t from_stride, const real *biases, real *to,
                        size_t to_stride)
{
    if (!biases && from_stride == image.channels && to_stride == image.channels) {
        memcpy(to, from, volume_size(image) * sizeof(real));
        return;
    }
    for (size_t p = 0; p < volume_pixels(image); p++, from += from_stride, to += to_stride)
        FOR_EACH_VECTOR (c, lanes, image.channels)
            store_first(to + c, load_first(from + c, lanes) + (biases ? load(biases + c) : splat(0)), lanes);
}

/* The images that a short group lacks are left over from another, and their results are not read. */
static void convolve_by_onednn(const layer *self, convolution_product which, size_t first, size_t count)
{
    convolution *conv = self->state;
    size_t size = volume_size(self->plan->in);
    for (size_t i = 0; i < count; i++)
        if (which == PRODUCT_FORWARD)
            memcpy(conv->inputs + i * size, row_of(self->in, first + i), size * sizeof(real));
        else
            pair_columns(size, row_of(self->in, first + i), (uint16_t *)conv->inputs + i * size);
    onednn_multiply(conv->onednn, which, conv->inputs, conv->outputs);
}

static void forward(network *net, layer *self, const void *parameters)
{
    convolution *conv = self->state;
    const real *x = parameters, *biases = has_biases(self) ? x + self->parameters[1].first : NULL;
    volume out = self->plan->out;
    size_t stride = self->parameters->padded_outputs;
    convolution_product which =
        onednn_rounds(net) && net->rounds_forward ? PRODUCT_ROUNDED_FORWARD : PRODUCT_FORWARD;
    bool masked = which == PRODUCT_FORWARD && skips_inputs(net, self), by_onednn = conv->onednn && !masked;
    if (by_onednn)
        onednn_set_weights(conv->onednn, which, x + self->parameters->first);
    for (size_t first = 0; first < net->chunk.count; first += conv->group) {
        size_t count = MIN(net->chunk.count - first, conv->group);
        if (by_onednn) {
            convolve_by_onednn(self, which, first, count);
        } else {
            patches_take_images(&conv->patches, self->in, first, count, false);
            patches_forward(&conv->patches, count, x, masked, conv->outputs);
        }
        for (size_t i = 0; i < count; i++) {
            const real *image = conv->outputs + i * conv->image_values;
            real *row = row_of(self->out, first + i);
            if (conv->pools)
                pool_maximum(&self->plan->pool, image, stride, row, choices_of(self, first + i));
            if (!conv->pools || biases)
                copy_pixels(out, conv->pools ? row : image, conv->pools ? out.channels : stride, biases, row,
                            out.channels);
            activate_row(net, self, first + i, NULL);
        }
    }
}

/* Into the group's outputs, as they were before pooling; and adds to the gradient of the biases. */
static void take_deltas(layer *self, size_t row, real *image)
{
    convolution *conv = self->state;
    volume out = self->plan->out;
    size_t stride = self->parameters->padded_outputs;
    const real *deltas = row_of(self->deltas, row);
    deactivate_row(self, row);
    for (size_t p = 0; has_biases(self) && p < volume_pixels(out); p++)
        FOR_EACH_VECTOR (c, lanes, out.channels)
            store(conv->bias_gradient + c,
                  load(conv->bias_gradient + c) + load_first(deltas + p * out.channels + c, lanes));
    if (conv->pools) {
        unpool_maximum(&self->plan->pool, deltas, choices_of(self, row), image, stride);
        return;
    }
    if (stride > out.channels)
        memset(image, 0, conv->image_values * sizeof(real));
    copy_pixels(out, deltas, out.channels, NULL, image, stride);
}

static void propagate_by_onednn(const network *net, layer *self, size_t first, size_t count)
{
    convolution *conv = self->state;
    size_t size = volume_size(self->plan->in);
    if (onednn_rounds(net)) {
        pair_columns(count * conv->image_values, conv->outputs, conv->rounded_deltas);
        onednn_multiply(conv->onednn, PRODUCT_ROUNDED_BACKWARD, conv->rounded_deltas, conv->inputs);
    } else {
        onednn_multiply(conv->onednn, PRODUCT_BACKWARD, conv->outputs, conv->inputs);
    }
    for (size_t i = 0; i < count; i++)
        memcpy(row_of(self->back, first + i), conv->inputs + i * size, size * sizeof(real));
}

/* The gradient is a sum over the images, so two of them can make the pairs of a rounded product. */
static void add_gradient(const network *net, layer *self, size_t first, size_t count)
{
    convolution *conv = self->state;
    bool paired = HAS_PAIRS && net->may_round;
    size_t size = conv->image_values;
    double zeros = zeros_of(self->plan);
    patches_take_images(&conv->patches, self->in, first, count, paired);
    for (size_t i = 0; paired && i < count; i += 2)
        pair_rows(size, conv->outputs + i * size, i + 1 < count ? conv->outputs + (i + 1) * size : NULL,
                  conv->outputs + i / 2 * size);
    patches_add_gradient(&conv->patches, paired ? (count + 1) / 2 : count, conv->outputs, paired,
                         1 - (paired ? zeros * zeros : zeros));
}

/* The gradient is taken here too, while the deltas before pooling are at hand. */
static void backward_input(network *net, layer *self, const void *parameters)
{
    convolution *conv = self->state;
    const real *x = parameters;
    if (conv->onednn_propagates)
        onednn_set_weights(conv->onednn, onednn_rounds(net) ? PRODUCT_ROUNDED_BACKWARD : PRODUCT_BACKWARD,
                           x + self->parameters->first);
    else if (self->back)
        patches_turn_weights(&conv->patches, x);
    memset(conv->bias_gradient, 0, self->parameters->padded_outputs * sizeof(real));
    for (size_t first = 0; first < net->chunk.count; first += conv->group) {
        size_t count = MIN(net->chunk.count - first, conv->group);
        for (size_t i = 0; i < count; i++)
            take_deltas(self, first + i, conv->outputs + i * conv->image_values);
        if (conv->onednn_propagates)
            propagate_by_onednn(net, self, first, count);
        else if (self->back)
            patches_backward(&conv->patches, count, conv->outputs, skips_zeros(self), self->back, first);
        add_gradient(net, self, first, count);
    }
    patches_finish_gradient(&conv->patches, conv->gradient);
}

static void backward_parameters(network *net, layer *self, update *step)
{
    (void)net;
    convolution *conv = self->state;
    update_range(step, self->parameters->first, self->parameters->count, conv->gradient, true);
    if (has_biases(self))
        update_range(step, self->parameters[1].first, self->parameters[1].count, conv->bias_gradient, false);
}

const layer_operations VARIANT(convolution_layer) = {.setup = setup,
                                                     .release = release,
                                                     .forward = forward,
                                                     .backward_input = backward_input,
                                                     .backward_parameters = backward_parameters};
