/* The two ends of a residual block: the branch passes its input on, and the join adds that to its own. */
#include "model/passes.h"

/* to = a + b, or a if there is no b. */
static void add_rows(const network *net, const layer *self, const activations *a, const activations *b,
                     const activations *to)
{
    size_t width = round_up(volume_size(self->plan->out), LINE);
    for (size_t i = 0; i < net->chunk.count; i++)
        for (size_t j = 0; j < width; j += LANES)
            store(row_of(to, i) + j, load(row_of(a, i) + j) + (b ? load(row_of(b, i) + j) : splat(0)));
}

static void branch_forward(network *net, layer *self, const void *x)
{
    (void)x;
    add_rows(net, self, self->in, NULL, self->out);
}

static void branch_backward(network *net, layer *self, const void *x)
{
    (void)x;
    add_rows(net, self, self->deltas, net->layers[self->plan->partner].deltas, self->back);
}

static void join_forward(network *net, layer *self, const void *x)
{
    (void)x;
    add_rows(net, self, self->in, net->layers[self->plan->partner].out, self->out);
}

static void join_backward(network *net, layer *self, const void *x)
{
    (void)x;
    add_rows(net, self, self->deltas, NULL, self->back);
}

const layer_operations VARIANT(branch_layer) = {.forward = branch_forward, .backward_input = branch_backward};
const layer_operations VARIANT(join_layer) = {.forward = join_forward, .backward_input = join_backward};
