/* The gradient of a dense layer, inputs' x deltas, handed to the update a tile at a time. It is never whole
 * in memory, and skips the zeros of whichever factor has more of them. */
#include "model/passes.h"

#include "kernel/rule.h"
#include <stdlib.h>

/* Transposing a tile takes as long as this many rows of its product. */
static const double TRANSPOSE_ROWS = 2;

/* One layer's gradient. `sums` is that of its biases; with folded centring, centring x sums is added. */
typedef struct factors {
    const panel_matrix *current;
    const activations *inputs, *deltas;
    const real *centring, *sums;
    size_t rows;
    bool paired;
} factors;

/* The parameters and state that the update is about to touch. */
static lookahead update_ahead(const update *step, size_t first, size_t count)
{
    lookahead next = {{(const real *)step->x + first}, count * sizeof(real)};
    size_t used = 1;
    if (step->m)
        next.starts[used++] = (const real *)step->m + first;
    if (step->v)
        next.starts[used] = (const real *)step->v + first;
    return next;
}

/* Fills column_mask with a word for each column and each MASK_BITS rows, and returns its stride. */
static size_t mask_columns(const network *net, const activations *values, size_t rows, size_t columns)
{
    size_t words = (columns + MASK_BITS - 1) / MASK_BITS;
    for (size_t first = 0; first < rows; first += MASK_BITS)
        for (size_t word = 0; word < words; word++)
            transpose_mask(MIN(rows - first, MASK_BITS), values->mask + word * mask_stride(net) + first,
                           net->column_mask + first * words + word * MASK_BITS);
    return words * MASK_BITS;
}

static void narrow_gradient(const network *net, const factors *of, update *step)
{
    const panel_matrix *current = of->current;
    real *tile = net->tile;
    size_t most = WIDEST_PANEL_LINES * PANEL_LINES * LINE;
    for (size_t first = 0; first < current->padded_inputs; first += most) {
        size_t width = MIN(current->padded_inputs - first, most);
        multiply(&(product){.rows = current->outputs,
                            .depth = of->rows,
                            .columns = width,
                            .a = of->deltas->values,
                            .a_row = 1,
                            .a_step = of->deltas->stride,
                            .b = row_of(of->inputs, 0) + first,
                            .b_stride = of->inputs->stride,
                            .c = tile,
                            .c_stride = width});
        for (size_t j = 0; j < current->outputs; j++)
            update_range(step, current->first + j * current->padded_inputs + first, width, tile + j * width,
                         true);
    }
}

/* A row of the tile for each input, as the panels have them. */
static void gradient_by_input(const network *net, const factors *of, bool masked, update *step)
{
    const panel_matrix *current = of->current;
    size_t stride = masked ? mask_columns(net, of->inputs, of->rows, current->inputs) : 0;
    size_t height = of->rows <= MASK_BITS && !BLAS_IS_FASTER ? 12 : 60;
    for (size_t p = 0; p < current->panels; p++) {
        panel columns = matrix_panel(current, p);
        for (size_t first = 0; first < current->inputs; first += height) {
            size_t rows = MIN(current->inputs - first, height), place = panel_place(current, columns, first);
            multiply(&(product){.rows = rows,
                                .depth = of->rows,
                                .columns = columns.width,
                                .a = row_of(of->inputs, 0) + first,
                                .a_row = 1,
                                .a_step = of->inputs->stride,
                                .mask = masked ? net->column_mask + first : NULL,
                                .mask_stride = stride,
                                .b = row_of(of->deltas, 0) + columns.first,
                                .b_stride = of->deltas->stride,
                                .c = net->tile,
                                .c_stride = columns.width,
                                .left = of->centring ? of->centring + first : NULL,
                                .right = of->sums + columns.first,
                                .paired = of->paired,
                                .next = update_ahead(step, place, of->rows < 8 ? 0 : rows * columns.width)});
            update_range(step, place, rows * columns.width, net->tile, true);
        }
    }
}

/* A row of the tile for each output, which lets the zeros of the deltas be skipped; then it is transposed. */
static void gradient_by_output(const network *net, const factors *of, update *step)
{
    const panel_matrix *current = of->current;
    real *tile = net->tile;
    size_t stride = mask_columns(net, of->deltas, of->rows, current->outputs);
    for (size_t g = 0, groups = panel_count(current->padded_inputs, LINE); g < groups; g++) {
        panel inputs = panel_at(current->padded_inputs, LINE, groups, g);
        size_t count = MIN(inputs.width, current->inputs - inputs.first), tile_stride = inputs.width | LINE;
        for (size_t p = 0; p < current->panels; p++) {
            panel columns = matrix_panel(current, p);
            size_t place = panel_place(current, columns, inputs.first);
            multiply(&(product){.rows = columns.width,
                                .depth = of->rows,
                                .columns = inputs.width,
                                .a = row_of(of->deltas, 0) + columns.first,
                                .a_row = 1,
                                .a_step = of->deltas->stride,
                                .mask = net->column_mask + columns.first,
                                .mask_stride = stride,
                                .b = row_of(of->inputs, 0) + inputs.first,
                                .b_stride = of->inputs->stride,
                                .c = tile,
                                .c_stride = tile_stride,
                                .left = of->centring ? of->sums + columns.first : NULL,
                                .right = of->centring ? of->centring + inputs.first : NULL,
                                .paired = of->paired,
                                .next = update_ahead(step, place, count * columns.width)});
            for (size_t k = 0; k < count; k += LINE) {
                transpose(columns.width, tile + k, tile_stride, net->strip, columns.width);
                update_range(step, place + k * columns.width, MIN(count - k, LINE) * columns.width,
                             net->strip, true);
            }
        }
    }
}

static void weight_gradient(const network *net, const factors *of, update *step)
{
    const panel_matrix *current = of->current;
    double by_input = product_cost(of->inputs->density, current->padded_outputs);
    double by_output =
        product_cost(of->deltas->density, current->padded_inputs) + TRANSPOSE_ROWS / (double)of->rows;
    if (!current->panels)
        narrow_gradient(net, of, step);
    else if (by_output < fmin(by_input, 1))
        gradient_by_output(net, of, step);
    else
        gradient_by_input(net, of, by_input < 1, step);
}

/* Into the spare row. */
static const real *sum_rows(const activations *values, size_t rows, size_t columns)
{
    real *sums = row_of(values, rows);
    for (size_t j = 0; j < columns; j += LANES) {
        vector sum = {0};
        for (size_t i = 0; i < rows; i++)
            sum += load(row_of(values, i) + j);
        store(sums + j, sum);
    }
    return sums;
}

/* The chunk's rows of `from`, each two of them paired. */
static activations pair_across(const network *net, size_t index, const activations *from, size_t columns)
{
    activations paired = paired_view(net, index, columns);
    size_t rows = net->chunk.count, nonzeros = 0;
    bool masks = useful_mask(from, PANEL_LINES * LINE);
    for (size_t i = 0; i < rows; i += 2) {
        pair_rows(columns, row_of(from, i), i + 1 < rows ? row_of(from, i + 1) : NULL,
                  row_of(&paired, i / 2));
        nonzeros += masks ? mask_row(net, &paired, i / 2, columns) : 0;
    }
    paired.density = masks ? 2 * (double)nonzeros / (double)(rows * columns) : 1;
    return paired;
}

void dense_gradient(network *net, layer *self, update *step)
{
    const panel_matrix *weights = self->parameters, *biases = weights + 1;
    bool first = self == net->layers;
    factors of = {.current = weights,
                  .inputs = self->in,
                  .deltas = self->deltas,
                  .centring = first && net->folding ? net->centring : NULL,
                  .sums = sum_rows(self->deltas, net->chunk.count, weights->padded_outputs),
                  .rows = net->chunk.count};
    update_range(step, biases->first, biases->count, of.sums, false);
    if (first && net->base.spec.sparse) {
        sparse_first_gradient(net, step);
    } else if (repays_rounding(net, weights)) {
        activations inputs = pair_across(net, 0, self->in, weights->padded_inputs),
                    deltas = pair_across(net, 1, self->deltas, weights->padded_outputs);
        weight_gradient(
            net, &(factors){weights, &inputs, &deltas, of.centring, of.sums, (of.rows + 1) / 2, true}, step);
    } else {
        weight_gradient(net, &of, step);
    }
}
