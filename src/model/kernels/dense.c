/* A dense layer's way forward and back. Its products skip the zeros that ReLU or dropout leave. */
#include "model/passes.h"

/* With fewer rows, transposing the weights costs more than the product that it speeds up. */
enum { FEWEST_ROWS_TO_TRANSPOSE = 4 };

enum { ROUNDED_DEPTH = 4 * MASK_BITS }; /* inputs whose weights are rounded at a time */

/* The first rows of `from`, with neighbouring columns paired. */
static activations pair_along(const network *net, const activations *from, size_t rows, size_t columns)
{
    size_t pairs = round_up(columns / 2, LINE), nonzeros = 0;
    activations paired = paired_view(net, 0, pairs);
    bool masks = useful_mask(from, PANEL_LINES * LINE);
    for (size_t i = 0; i < rows; i++) {
        pair_columns(columns, row_of(from, i), row_of(&paired, i));
        nonzeros += masks ? mask_row(net, &paired, i, pairs) : 0;
    }
    paired.density = masks ? 2 * (double)nonzeros / (double)(rows * columns) : 1;
    return paired;
}

/* Pairs each two of so many rows, and returns the pairs' number. `to` may be `from`. */
static size_t pair_across(size_t rows, size_t width, const real *from, real *to)
{
    for (size_t k = 0; k < rows; k += 2)
        pair_rows(width, from + k * width, k + 1 < rows ? from + (k + 1) * width : NULL, to + k / 2 * width);
    return (rows + 1) / 2;
}

/* to[.][columns] (+)= from[.][first...] b, where b has `depth` rows as wide as the columns. */
static product block_product(const network *net, const activations *from, size_t first, size_t depth,
                             const real *b, const activations *to, panel columns)
{
    const uint64_t *mask = useful_mask(from, columns.width);
    return (product){.rows = net->chunk.count,
                     .depth = depth,
                     .columns = columns.width,
                     .a = row_of(from, 0) + first,
                     .a_row = from->stride,
                     .a_step = 1,
                     .mask = mask ? mask + first / MASK_BITS * mask_stride(net) : NULL,
                     .mask_stride = mask_stride(net),
                     .b = b,
                     .b_stride = columns.width,
                     .c = row_of(to, 0) + columns.first,
                     .c_stride = to->stride,
                     .accumulate = first > 0};
}

/* out = in W, for `rows` rows. */
static void apply_weights(const network *net, const layer *self, size_t rows, bool rounds, const real *x)
{
    const panel_matrix *weights = self->parameters;
    activations in = rounds ? pair_along(net, self->in, rows, weights->padded_inputs) : *self->in;
    size_t block = rounds ? ROUNDED_DEPTH : weights->inputs;
    for (size_t p = 0; p < weights->panels; p++) {
        panel columns = matrix_panel(weights, p);
        for (size_t first = 0; first < weights->inputs; first += block) {
            size_t depth = MIN(weights->inputs - first, block),
                   end = panel_place(weights, columns, first + depth);
            const real *b = x + panel_place(weights, columns, first);
            product job =
                rounds ? block_product(net, &in, first / 2, pair_across(depth, columns.width, b, net->tile),
                                       net->tile, self->out, columns)
                       : block_product(net, &in, 0, depth, b, self->out, columns);
            size_t ahead = (rounds ? ROUNDED_DEPTH : MASK_BITS) * columns.width;
            job.rows = rows;
            job.paired = rounds;
            job.next = (lookahead){{x + end}, MIN(net->base.size - end, ahead) * sizeof(real)};
            multiply(&job);
        }
    }
}

static void apply_narrow_weights(const layer *self, size_t rows, const real *x)
{
    const panel_matrix *weights = self->parameters;
    memset(self->out->values, 0, rows * self->out->stride * sizeof(real));
    add_dots(&(dots){.a_rows = rows,
                     .b_rows = weights->outputs,
                     .length = weights->padded_inputs,
                     .a = self->in->values,
                     .b = x + weights->first,
                     .c = self->out->values,
                     .a_stride = self->in->stride,
                     .b_stride = weights->padded_inputs,
                     .c_stride = self->out->stride});
}

static void forward(network *net, layer *self, const void *parameters)
{
    const real *x = parameters, *biases = x + self->parameters[1].first;
    bool first = self == net->layers, folding = first && net->folding;
    size_t rows = net->chunk.count;
    /* Features may differ by less than bfloat16 can tell, unless they are bytes. */
    bool rounds = net->rounds_forward && repays_rounding(net, self->parameters) &&
                  (!first || net->chunk.block->type == ELEMENT_U8);
    if (first && net->base.spec.sparse)
        sparse_first_layer(net, x);
    else if (self->parameters->panels)
        apply_weights(net, self, rows + folding, rounds, x);
    else
        apply_narrow_weights(self, rows, x);
    if (folding) {
        real *centred = row_of(self->out, rows);
        for (size_t j = 0; j < self->parameters->padded_outputs; j++)
            centred[j] += biases[j];
        biases = centred;
    }
    for (size_t i = 0; i < rows; i++)
        activate_row(net, self, i, biases);
}

/* back[.][inputs] = deltas W', through a tile that holds some rows of W' at a time. */
static void propagate_transposed(network *net, const layer *self, const activations *deltas, bool rounds,
                                 const real *x, panel inputs)
{
    const panel_matrix *weights = self->parameters;
    real *tile = net->tile;
    panel columns = {0};
    size_t block = rounds ? 2 * MASK_BITS : MASK_BITS;
    for (size_t first = 0, p = 0; first < weights->outputs; first += block) {
        size_t depth = MIN(weights->outputs - first, block);
        for (size_t j = first; j < first + depth; j += LINE) {
            if (j == columns.first + columns.width)
                columns = matrix_panel(weights, p++);
            transpose(MIN(inputs.width, weights->inputs - inputs.first),
                      x + panel_place(weights, columns, inputs.first) + (j - columns.first), columns.width,
                      tile + (j - first) * inputs.width, inputs.width);
        }
        product job = block_product(net, deltas, rounds ? first / 2 : first,
                                    rounds ? pair_across(depth, inputs.width, tile, tile) : depth, tile,
                                    self->back, inputs);
        job.paired = rounds;
        multiply(&job);
    }
}

/* back = deltas W' */
static void propagate(network *net, const layer *self, const real *x)
{
    const panel_matrix *weights = self->parameters;
    const activations *back = self->back;
    size_t rows = net->chunk.count;
    if (!weights->panels) {
        product job = block_product(net, self->deltas, 0, weights->outputs, x + weights->first, back,
                                    (panel){0, weights->padded_inputs});
        multiply(&job);
    } else if (rows >= FEWEST_ROWS_TO_TRANSPOSE) {
        bool rounds = repays_rounding(net, weights);
        activations deltas =
            rounds ? pair_along(net, self->deltas, rows, weights->padded_outputs) : *self->deltas;
        for (size_t p = 0, count = panel_count(weights->padded_inputs, LINE); p < count; p++)
            propagate_transposed(net, self, &deltas, rounds, x,
                                 panel_at(weights->padded_inputs, LINE, count, p));
    } else {
        memset(back->values, 0, rows * back->stride * sizeof(real));
        for (size_t p = 0; p < weights->panels; p++) {
            panel columns = matrix_panel(weights, p);
            add_dots(&(dots){.a_rows = rows,
                             .b_rows = weights->inputs,
                             .length = columns.width,
                             .a = row_of(self->deltas, 0) + columns.first,
                             .b = x + panel_place(weights, columns, 0),
                             .c = back->values,
                             .a_stride = self->deltas->stride,
                             .b_stride = columns.width,
                             .c_stride = back->stride});
        }
    }
}

static void backward_input(network *net, layer *self, const void *x)
{
    activations *deltas = self->deltas;
    size_t nonzeros = 0;
    for (size_t i = 0; i < net->chunk.count; i++) {
        deactivate_row(self, i);
        nonzeros += deltas->mask ? mask_row(net, deltas, i, self->parameters->padded_outputs) : 0;
    }
    if (deltas->mask)
        deltas->density = (double)nonzeros / (double)(net->chunk.count * self->parameters->outputs);
    if (self->back)
        propagate(net, self, x);
}

const layer_operations VARIANT(dense_layer) = {
    .forward = forward, .backward_input = backward_input, .backward_parameters = dense_gradient};
