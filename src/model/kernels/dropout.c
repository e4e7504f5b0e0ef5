/* Dropout. A step zeroes a share of the values and scales up the rest; the draws go by the row's place in the
 * run, so they are the same on any worker and after a resume. */
#include "base/random.h"
#include "model/passes.h"

enum { DRAWS_TOGETHER = 64 }; /* of 16 bits each */

/* to = from x the row's multipliers */
static void drop(const network *net, const layer *self, size_t row, const real *restrict from,
                 real *restrict to)
{
    size_t width = volume_size(self->plan->out);
    uint16_t threshold = (uint16_t)(self->plan->rate * 0x1p16);
    real gain = (real)(1 / (1 - threshold * 0x1p-16));
    random_stream stream = random_start(net->base.spec.seed + (uint64_t)(self - net->layers), "dropout",
                                        (uint64_t)net->position + row);
    for (size_t first = 0; first < width; first += DRAWS_TOGETHER) {
        uint16_t draws[DRAWS_TOGETHER];
        for (size_t k = 0; k < DRAWS_TOGETHER; k += 4)
            memcpy(draws + k, &(uint64_t){random_bits(&stream)}, sizeof(uint64_t));
        for (size_t k = 0, count = MIN(width - first, DRAWS_TOGETHER); k < count; k++)
            to[first + k] = from[first + k] * (draws[k] < threshold ? 0 : gain);
    }
}

static void forward(network *net, layer *self, const void *x)
{
    (void)x;
    for (size_t i = 0; i < net->chunk.count; i++) {
        if (net->pass == PASS_TRAINING)
            drop(net, self, i, row_of(self->in, i), row_of(self->out, i));
        else
            memcpy(row_of(self->out, i), row_of(self->in, i), volume_size(self->plan->out) * sizeof(real));
        activate_row(net, self, i, NULL);
    }
}

static void backward_input(network *net, layer *self, const void *x)
{
    (void)x;
    for (size_t i = 0; i < net->chunk.count; i++)
        drop(net, self, i, row_of(self->deltas, i), row_of(self->back, i));
}

const layer_operations VARIANT(dropout_layer) = {.forward = forward, .backward_input = backward_input};
