/* Layer normalisation (Ba, Kiros and Hinton, 2016): each pixel by the mean and variance of its channels. */
#include "model/normalisation.h"

static void setup(network *net, layer *self, error *err)
{
    self->state = network_own(net, 2 * self->parameters->count, sizeof(real), err); /* the gradient */
}

typedef struct pixel_moments {
    real mean, inverse_deviation;
} pixel_moments;

/* Zero beyond the lanes. */
INLINE vector standardised(const real *in, size_t lanes, pixel_moments of)
{
    return keep(lane_numbers() < (real_bits)lanes, (load_first(in, lanes) - of.mean) * of.inverse_deviation);
}

INLINE pixel_moments moments_of(size_t channels, const real *in)
{
    vector sum = {0}, squares = {0};
    FOR_EACH_VECTOR (j, lanes, channels)
        sum += load_first(in + j, lanes);
    pixel_moments found = {sum_lanes(sum) / (real)channels, 1};
    FOR_EACH_VECTOR (j, lanes, channels) {
        vector offset = standardised(in + j, lanes, found);
        squares += offset * offset;
    }
    found.inverse_deviation = (real)(1 / sqrt(sum_lanes(squares) / (double)channels + NORM_EPSILON));
    return found;
}

static void forward(network *net, layer *self, const void *x)
{
    size_t channels = self->plan->out.channels, size = volume_size(self->plan->out);
    const real *scales = (const real *)x + self->parameters[NORM_SCALES].first,
               *offsets = (const real *)x + self->parameters[NORM_OFFSETS].first;
    for (size_t i = 0; i < net->chunk.count; i++) {
        for (size_t at = 0; at < size; at += channels) {
            const real *in = row_of(self->in, i) + at;
            pixel_moments of = moments_of(channels, in);
            FOR_EACH_VECTOR (j, lanes, channels)
                store_first(row_of(self->out, i) + at + j,
                            standardised(in + j, lanes, of) * load(scales + j) + load(offsets + j), lanes);
        }
        activate_row(net, self, i, NULL);
    }
}

/* With u = scale x delta and n the standardised input: back = (u - mean(u) - n mean(u n)) / deviation. */
static void propagate_pixel(const layer *self, const real *scales, const real *in, const real *deltas,
                            real *back)
{
    size_t channels = self->plan->out.channels;
    real *by_scale = self->state, *by_offset = by_scale + self->parameters->count;
    pixel_moments of = moments_of(channels, in);
    vector sum = {0}, products = {0};
    FOR_EACH_VECTOR (j, lanes, channels) {
        vector n = standardised(in + j, lanes, of), delta = load_first(deltas + j, lanes);
        store(by_scale + j, load(by_scale + j) + delta * n);
        store(by_offset + j, load(by_offset + j) + delta);
        sum += delta * load(scales + j);
        products += delta * load(scales + j) * n;
    }
    real mean = sum_lanes(sum) / (real)channels, slope = sum_lanes(products) / (real)channels;
    FOR_EACH_VECTOR (j, lanes, back ? channels : 0) {
        vector u = load_first(deltas + j, lanes) * load(scales + j);
        store_first(back + j, (u - mean - standardised(in + j, lanes, of) * slope) * of.inverse_deviation,
                    lanes);
    }
}

static void backward_input(network *net, layer *self, const void *x)
{
    memset(self->state, 0, 2 * self->parameters->count * sizeof(real));
    for (size_t i = 0; i < net->chunk.count; i++) {
        deactivate_row(self, i);
        for (size_t at = 0; at < volume_size(self->plan->out); at += self->plan->out.channels)
            propagate_pixel(self, (const real *)x + self->parameters[NORM_SCALES].first,
                            row_of(self->in, i) + at, row_of(self->deltas, i) + at,
                            self->back ? row_of(self->back, i) + at : NULL);
    }
}

static void backward_parameters(network *net, layer *self, update *step)
{
    (void)net;
    give_norm_gradient(self, self->state, step);
}

const layer_operations VARIANT(layer_norm_layer) = {.setup = setup,
                                                    .forward = forward,
                                                    .backward_input = backward_input,
                                                    .backward_parameters = backward_parameters};
