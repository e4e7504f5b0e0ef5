/* A chunk's way forward through the layers, and its derivatives' way back. */
#include "model/passes.h"

/* With fewer rows, transposing the weights costs more than the product that it speeds up. */
enum { FEWEST_ROWS_TO_TRANSPOSE = 4 };

/* out = in W, for `rows` rows. */
static void apply_weights(const network *net, size_t l, size_t rows, const real *x)
{
    const layer *current = &net->layers[l];
    const activations *in = &net->inputs[l], *out = &net->inputs[l + 1];
    if (!current->panels) {
        memset(out->values, 0, rows * out->stride * sizeof(real));
        add_dots(&(dots){.a_rows = rows,
                         .b_rows = current->outputs,
                         .length = current->padded_inputs,
                         .a = in->values,
                         .b = x + current->weights,
                         .c = out->values,
                         .a_stride = in->stride,
                         .b_stride = current->padded_inputs,
                         .c_stride = out->stride});
    }
    for (size_t p = 0; p < current->panels; p++) {
        panel columns = layer_panel(current, p);
        size_t end = panel_place(current, columns, current->inputs);
        multiply(&(product){
            .rows = rows,
            .depth = current->inputs,
            .columns = columns.width,
            .a = in->values,
            .a_row = in->stride,
            .a_step = 1,
            .mask = useful_mask(in, columns.width),
            .mask_stride = mask_stride(net),
            .b = x + panel_place(current, columns, 0),
            .b_stride = columns.width,
            .c = row_of(out, 0) + columns.first,
            .c_stride = out->stride,
            .next = {{x + end}, MIN(net->base.size - end, MASK_BITS * columns.width) * sizeof(real)}});
    }
}

/* Adds the biases and, below the last layer, applies ReLU, which lets NaN through. */
static void activate(network *net, size_t l, const real *biases)
{
    activations *out = &net->inputs[l + 1];
    size_t width = net->layers[l].padded_outputs, nonzeros = 0;
    bool hidden = l + 1 < net->layer_count;
    for (size_t i = 0; i < net->chunk.count; i++) {
        real *row = row_of(out, i);
        for (size_t j = 0; j < width; j += LANES) {
            vector sum = load(row + j) + load(biases + j);
            store(row + j, hidden ? keep(~(sum <= 0), sum) : sum);
        }
        nonzeros += hidden ? mask_row(net, out, i, width) : 0;
    }
    out->density = (double)nonzeros / (double)(net->chunk.count * net->layers[l].outputs);
}

static void forward(network *net, const void *parameters)
{
    const real *x = parameters;
    size_t rows = net->chunk.count;
    for (size_t l = 0; l < net->layer_count; l++) {
        const real *biases = x + net->layers[l].biases;
        if (l == 0 && net->base.spec.sparse) {
            sparse_first_layer(net, x);
        } else if (l == 0) {
            read_dense_rows(net);
            apply_weights(net, 0, rows + net->folding, x);
        } else {
            apply_weights(net, l, rows, x);
        }
        if (l == 0 && net->folding) {
            real *centred = row_of(&net->inputs[1], rows);
            for (size_t j = 0; j < net->layers[0].padded_outputs; j++)
                centred[j] += biases[j];
            biases = centred;
        }
        activate(net, l, biases);
    }
}

/* back[.][inputs] = deltas W', through a tile that holds MASK_BITS rows of W' at a time. */
static void propagate_transposed(network *net, size_t l, const real *x, panel inputs)
{
    const layer *current = &net->layers[l];
    const activations *deltas = &net->deltas[l], *back = &net->deltas[l - 1];
    const uint64_t *mask = useful_mask(deltas, inputs.width);
    real *tile = net->tile;
    panel columns = {0};
    for (size_t first = 0, p = 0; first < current->outputs; first += MASK_BITS) {
        size_t depth = MIN(current->outputs - first, MASK_BITS);
        for (size_t j = first; j < first + depth; j += LINE) {
            if (j == columns.first + columns.width)
                columns = layer_panel(current, p++);
            transpose(MIN(inputs.width, current->inputs - inputs.first),
                      x + panel_place(current, columns, inputs.first) + (j - columns.first), columns.width,
                      tile + (j - first) * inputs.width, inputs.width);
        }
        multiply(&(product){.rows = net->chunk.count,
                            .depth = depth,
                            .columns = inputs.width,
                            .a = row_of(deltas, 0) + first,
                            .a_row = deltas->stride,
                            .a_step = 1,
                            .mask = mask ? mask + first / MASK_BITS * mask_stride(net) : NULL,
                            .b = tile,
                            .b_stride = inputs.width,
                            .c = row_of(back, 0) + inputs.first,
                            .c_stride = back->stride,
                            .accumulate = first > 0});
    }
}

/* deltas[l - 1] = deltas[l] W', before ReLU's derivative. */
static void propagate(network *net, size_t l, const real *x)
{
    const layer *current = &net->layers[l];
    const activations *deltas = &net->deltas[l], *back = &net->deltas[l - 1];
    size_t rows = net->chunk.count;
    if (!current->panels) {
        multiply(&(product){.rows = rows,
                            .depth = current->outputs,
                            .columns = current->padded_inputs,
                            .a = deltas->values,
                            .a_row = deltas->stride,
                            .a_step = 1,
                            .b = x + current->weights,
                            .b_stride = current->padded_inputs,
                            .c = back->values,
                            .c_stride = back->stride});
    } else if (rows >= FEWEST_ROWS_TO_TRANSPOSE) {
        for (size_t p = 0, count = panel_count(current->padded_inputs, LINE); p < count; p++)
            propagate_transposed(net, l, x, panel_at(current->padded_inputs, LINE, count, p));
    } else {
        memset(back->values, 0, rows * back->stride * sizeof(real));
        for (size_t p = 0; p < current->panels; p++) {
            panel columns = layer_panel(current, p);
            add_dots(&(dots){.a_rows = rows,
                             .b_rows = current->inputs,
                             .length = columns.width,
                             .a = row_of(deltas, 0) + columns.first,
                             .b = x + panel_place(current, columns, 0),
                             .c = back->values,
                             .a_stride = deltas->stride,
                             .b_stride = columns.width,
                             .c_stride = back->stride});
        }
    }
}

static void backward(network *net, const void *x)
{
    for (size_t l = net->layer_count - 1; l > 0; l--) {
        activations *back = &net->deltas[l - 1];
        size_t width = net->layers[l].padded_inputs, nonzeros = 0;
        propagate(net, l, x);
        for (size_t i = 0; i < net->chunk.count; i++) {
            real *row = row_of(back, i);
            const real *input = row_of(&net->inputs[l], i);
            for (size_t j = 0; j < width; j += LANES)
                store(row + j, keep(load(input + j) != 0, load(row + j)));
            nonzeros += mask_row(net, back, i, width);
        }
        back->density = (double)nonzeros / (double)(net->chunk.count * net->layers[l].inputs);
    }
}

const network_kernels VARIANT(network_passes) = {
    .forward = forward, .backward = backward, .apply_gradient = apply_network_gradient};
