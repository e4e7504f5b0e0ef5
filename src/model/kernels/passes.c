/* A chunk's way forward through the layers, and its derivatives' way back. */
#include "model/passes.h"

/* With fewer rows, transposing the weights costs more than the product that it speeds up. */
enum { FEWEST_ROWS_TO_TRANSPOSE = 4 };

/* out = in W, for `rows` rows. */
static void apply_weights(const network *net, size_t l, size_t rows, const real *x)
{
    const layer *shape = &net->layers[l];
    const sheet *in = &net->signals[l], *out = &net->signals[l + 1];
    if (!shape->panels) {
        memset(out->values, 0, rows * out->stride * sizeof(real));
        add_dots(&(dots){.a_rows = rows,
                         .b_rows = shape->outputs,
                         .length = shape->padded_inputs,
                         .a = in->values,
                         .b = x + shape->weights,
                         .c = out->values,
                         .a_stride = in->stride,
                         .b_stride = shape->padded_inputs,
                         .c_stride = out->stride});
    }
    for (size_t p = 0; p < shape->panels; p++) {
        panel columns = layer_panel(shape, p);
        size_t end = panel_place(shape, columns, shape->inputs);
        multiply(
            &(product){.rows = rows,
                       .depth = shape->inputs,
                       .columns = columns.width,
                       .a = in->values,
                       .a_row = in->stride,
                       .a_step = 1,
                       .marks = useful_marks(in, columns.width),
                       .marks_stride = marks_stride(net),
                       .b = x + panel_place(shape, columns, 0),
                       .b_stride = columns.width,
                       .c = row_of(out, 0) + columns.first,
                       .c_stride = out->stride,
                       .next = {{x + end}, MIN(net->base.size - end, MARKS * columns.width) * sizeof(real)}});
    }
}

/* Adds the biases and, below the last layer, applies ReLU, which lets NaN through. */
static void activate(network *net, size_t l, const real *biases)
{
    sheet *out = &net->signals[l + 1];
    size_t width = net->layers[l].padded_outputs, marked = 0;
    bool hidden = l + 1 < net->layer_count;
    for (size_t i = 0; i < net->chunk.count; i++) {
        real *row = row_of(out, i);
        for (size_t j = 0; j < width; j += LANES) {
            vector sum = load(row + j) + load(biases + j);
            store(row + j, hidden ? keep(~(sum <= 0), sum) : sum);
        }
        marked += hidden ? mark_row(net, out, i, width) : 0;
    }
    out->density = (double)marked / (double)(net->chunk.count * net->layers[l].outputs);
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
            real *centred = row_of(&net->signals[1], rows);
            for (size_t j = 0; j < net->layers[0].padded_outputs; j++)
                centred[j] += biases[j];
            biases = centred;
        }
        activate(net, l, biases);
    }
}

/* back[.][inputs] = deltas W', through a tile that holds MARKS rows of W' at a time. */
static void propagate_transposed(network *net, size_t l, const real *x, panel inputs)
{
    const layer *shape = &net->layers[l];
    const sheet *deltas = &net->deltas[l], *back = &net->deltas[l - 1];
    const uint64_t *marks = useful_marks(deltas, inputs.width);
    real *tile = net->tile;
    panel columns = {0};
    for (size_t first = 0, p = 0; first < shape->outputs; first += MARKS) {
        size_t depth = MIN(shape->outputs - first, MARKS);
        for (size_t j = first; j < first + depth; j += LINE) {
            if (j == columns.first + columns.width)
                columns = layer_panel(shape, p++);
            transpose(MIN(inputs.width, shape->inputs - inputs.first),
                      x + panel_place(shape, columns, inputs.first) + (j - columns.first), columns.width,
                      tile + (j - first) * inputs.width, inputs.width);
        }
        multiply(&(product){.rows = net->chunk.count,
                            .depth = depth,
                            .columns = inputs.width,
                            .a = row_of(deltas, 0) + first,
                            .a_row = deltas->stride,
                            .a_step = 1,
                            .marks = marks ? marks + first / MARKS * marks_stride(net) : NULL,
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
    const layer *shape = &net->layers[l];
    const sheet *deltas = &net->deltas[l], *back = &net->deltas[l - 1];
    size_t rows = net->chunk.count;
    if (!shape->panels) {
        multiply(&(product){.rows = rows,
                            .depth = shape->outputs,
                            .columns = shape->padded_inputs,
                            .a = deltas->values,
                            .a_row = deltas->stride,
                            .a_step = 1,
                            .b = x + shape->weights,
                            .b_stride = shape->padded_inputs,
                            .c = back->values,
                            .c_stride = back->stride});
    } else if (rows >= FEWEST_ROWS_TO_TRANSPOSE) {
        for (size_t p = 0, count = panel_count(shape->padded_inputs, LINE); p < count; p++)
            propagate_transposed(net, l, x, panel_at(shape->padded_inputs, LINE, count, p));
    } else {
        memset(back->values, 0, rows * back->stride * sizeof(real));
        for (size_t p = 0; p < shape->panels; p++) {
            panel columns = layer_panel(shape, p);
            add_dots(&(dots){.a_rows = rows,
                             .b_rows = shape->inputs,
                             .length = columns.width,
                             .a = row_of(deltas, 0) + columns.first,
                             .b = x + panel_place(shape, columns, 0),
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
        sheet *back = &net->deltas[l - 1];
        size_t width = net->layers[l].padded_inputs, marked = 0;
        propagate(net, l, x);
        for (size_t i = 0; i < net->chunk.count; i++) {
            real *row = row_of(back, i);
            const real *signal = row_of(&net->signals[l], i);
            for (size_t j = 0; j < width; j += LANES)
                store(row + j, keep(load(signal + j) != 0, load(row + j)));
            marked += mark_row(net, back, i, width);
        }
        back->density = (double)marked / (double)(net->chunk.count * net->layers[l].inputs);
    }
}

const network_kernels VARIANT(network_passes) = {
    .forward = forward, .backward = backward, .apply_gradient = hand_over_gradient};
