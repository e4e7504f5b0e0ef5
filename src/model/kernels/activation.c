/* The activations, and their derivatives. Each is zero at zero, so padding stays zero. */
#include "kernel/exponential.h"
#include "model/passes.h"

/* ReLU lets NaN through. Its slope is read off its output. */
INLINE vector activated(activation_kind kind, vector z, vector *slope)
{
    if (kind == ACTIVATION_RELU)
        return keep(~(z <= 0), z);
    if (kind == ACTIVATION_TANH) {
        vector value = 2 * sigmoid(2 * z) - 1;
        *slope = 1 - value * value;
        return value;
    }
    const real linear = kind == ACTIVATION_GELU ? (real)1.5957691216057308 : 1;
    const real cubic = kind == ACTIVATION_GELU ? linear * (real)0.044715 : 0;
    vector square = z * z, gate = sigmoid(z * (linear + cubic * square)), value = z * gate;
    *slope = gate + value * (1 - gate) * (linear + 3 * cubic * square);
    return value;
}

INLINE void activate_all(activation_kind kind, size_t width, real *values, const real *biases, real *slopes)
{
    for (size_t j = 0; j < width; j += LANES) {
        vector slope = {0};
        store(values + j,
              activated(kind, biases ? load(values + j) + load(biases + j) : load(values + j), &slope));
        if (kind != ACTIVATION_RELU && slopes)
            store(slopes + j, slope);
    }
}

INLINE size_t padded_width(const layer *self) { return round_up(volume_size(self->plan->out), LINE); }

void activate_row(const network *net, layer *self, size_t row, const real *biases)
{
    size_t width = padded_width(self);
    real *values = row_of(self->out, row);
    real *slopes =
        self->slopes && net->pass == PASS_TRAINING ? (real *)self->slopes + row * self->out->stride : NULL;
    switch (self->plan->activates ? net->base.spec.plan->request.activation : ACTIVATION_KINDS) {
    case ACTIVATION_RELU:
        activate_all(ACTIVATION_RELU, width, values, biases, NULL);
        break;
    case ACTIVATION_GELU:
        activate_all(ACTIVATION_GELU, width, values, biases, slopes);
        break;
    case ACTIVATION_SILU:
        activate_all(ACTIVATION_SILU, width, values, biases, slopes);
        break;
    case ACTIVATION_TANH:
        activate_all(ACTIVATION_TANH, width, values, biases, slopes);
        break;
    default:
        for (size_t j = 0; biases && j < width; j += LANES)
            store(values + j, load(values + j) + load(biases + j));
    }
    if (self->out->mask)
        self->nonzeros += mask_row(net, self->out, row, width);
}

void deactivate_row(layer *self, size_t row)
{
    size_t width = self->plan->activates ? padded_width(self) : 0;
    real *deltas = row_of(self->deltas, row);
    if (self->slopes) {
        const real *slopes = (const real *)self->slopes + row * self->out->stride;
        /* Not every layer rewrites the padding of its `back`, so a slope of NaN must not get into it. */
        for (size_t j = 0; j < width; j += LANES)
            store(deltas + j, keep(load(deltas + j) != 0, load(deltas + j) * load(slopes + j)));
        return;
    }
    const real *values = row_of(self->out, row);
    for (size_t j = 0; j < width; j += LANES)
        store(deltas + j, keep(load(values + j) != 0, load(deltas + j)));
}
