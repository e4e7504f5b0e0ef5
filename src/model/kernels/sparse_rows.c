/* The first layer of a network on CSR rows, at a cost that follows their non-zeros. */
#include "model/passes.h"

INLINE real entry_at(const network *net, int64_t entry)
{
    const row_block *block = net->chunk.block;
    const double *factor = net->base.spec.scale.factor;
    double value = block->type == ELEMENT_F32 ? ((const float *)block->values)[entry]
                                              : ((const double *)block->values)[entry];
    return (real)(factor ? value * factor[block->columns[entry]] : value);
}

void sparse_first_layer(network *net, const real *x)
{
    enum { STAGE = 128 };
    const row_block *block = net->chunk.block;
    size_t width = net->parameters->padded_outputs;
    const real *weights = x + net->parameters->first;
    real *part = row_of(net->layers->out, net->chunk.count), values[STAGE];
    for (size_t i = 0; i < net->chunk.count; i++) {
        const int64_t *start = &block->starts[net->chunk.rows[i]];
        real *sums = memset(row_of(net->layers->out, i), 0, width * sizeof(real));
        for (int64_t entry = start[0]; entry < start[1]; entry += STAGE) {
            size_t count = (size_t)MIN(start[1] - entry, STAGE);
            for (size_t k = 0; k < count; k++)
                values[k] = entry_at(net, entry + (int64_t)k);
            combine_rows(count, block->columns + entry, values, weights, width, width, part);
            for (size_t j = 0; j < width; j++)
                sums[j] += part[j];
        }
    }
}

/* Puts a row in the list of the column of `entry`, unless the row has ended. */
static void enqueue(network *net, int32_t row, int64_t entry)
{
    const row_block *block = net->chunk.block;
    column_queue *queue = &net->queue;
    if (entry == block->starts[net->chunk.rows[row] + 1])
        return;
    size_t column = (size_t)block->columns[entry];
    uint64_t *word = &queue->waiting[column / 64], bit = (uint64_t)1 << column % 64;
    queue->cursors[row] = entry;
    queue->links[row] = *word & bit ? queue->heads[column] : -1;
    queue->heads[column] = row;
    *word |= bit;
}

static void hand_over_column(network *net, size_t column, update *step)
{
    column_queue *queue = &net->queue;
    const activations *deltas = net->layers->deltas;
    size_t width = net->parameters->padded_outputs, count = 0;
    real *values = queue->weights;
    for (int32_t row = queue->heads[column], next; row >= 0; row = next) {
        next = queue->links[row];
        queue->rows[count] = row;
        values[count++] = entry_at(net, queue->cursors[row]);
        enqueue(net, row, queue->cursors[row] + 1);
    }
    combine_rows(count, queue->rows, values, deltas->values, deltas->stride, width, net->tile);
    update_range(step, net->parameters->first + column * width, width, net->tile, false);
}

void sparse_first_gradient(network *net, update *step)
{
    const panel_matrix *current = net->parameters;
    uint64_t *waiting = net->queue.waiting;
    for (size_t i = 0; i < net->chunk.count; i++)
        enqueue(net, (int32_t)i, net->chunk.block->starts[net->chunk.rows[i]]);
    for (size_t word = 0; word <= current->inputs / 64; word++)
        for (; waiting[word]; waiting[word] &= waiting[word] - 1)
            hand_over_column(net, word * 64 + (size_t)__builtin_ctzll(waiting[word]), step);
    update_penalise_later(step, current->first, current->count);
}
