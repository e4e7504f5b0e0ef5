/* Takes a whole batch through the reference's layers, and back. */
#include "support/reference_layers.h"

#include "support/harness.h"
#include <math.h>
#include <stdlib.h>

typedef struct chain {
    reference_context context;
    tensor input, last;
    size_t count;
    reference_layer layers[3 * MOST_PLANNED_LAYERS];
} chain;

static tensor new_tensor(size_t rows, volume shape)
{
    double *values = test_zeros(2 * rows * volume_size(shape), sizeof *values);
    return (tensor){shape, values, values + rows * volume_size(shape)};
}

/* Standardised, with the channels last. */
static tensor read_rows(const model_spec *spec, const batch *rows)
{
    const row_block *block = rows->block;
    tensor input = new_tensor(rows->count, spec->plan->layers[0].in);
    size_t pixels = volume_pixels(input.shape);
    for (size_t i = 0; i < rows->count; i++) {
        size_t first = row_block_start(block, batch_row(rows, i));
        for (size_t entry = first; entry < row_block_start(block, batch_row(rows, i) + 1); entry++) {
            size_t j = block->starts ? (size_t)block->columns[entry] : entry - first;
            size_t place =
                spec->plan->request.channels_first ? j % pixels * input.shape.channels + j / pixels : j;
            double value = block->type == ELEMENT_U8 ? ((const uint8_t *)block->values)[entry]
                                                     : scalar_get(block->type, block->values, entry);
            input.values[i * block->width + place] =
                (value - (spec->scale.shift ? spec->scale.shift[j] : 0)) *
                (spec->scale.factor ? spec->scale.factor[j] : 1);
        }
    }
    return input;
}

static reference_layer *append(chain *all, void (*run)(const reference_layer *, bool), volume out,
                               const sliding_window *window)
{
    reference_layer *next = &all->layers[all->count++];
    *next = (reference_layer){run, &all->context, .window = window, .in = all->last};
    all->last = next->out = new_tensor(all->context.rows, out);
    return next;
}

static void append_layers(chain *all, double *stored, double *gradient)
{
    static void (*const kinds[LAYER_KINDS])(const reference_layer *, bool) = {
        [LAYER_DENSE] = reference_dense,           [LAYER_CONVOLUTION] = reference_convolution,
        [LAYER_MAX_POOL] = reference_max_pool,     [LAYER_AVERAGE_POOL] = reference_average_pool,
        [LAYER_BATCH_NORM] = reference_batch_norm, [LAYER_NORM] = reference_layer_norm,
        [LAYER_DROPOUT] = reference_dropout,       [LAYER_JOIN] = reference_join,
        [LAYER_EMBEDDING] = reference_embedding};
    const network_plan *plan = all->context.spec->plan;
    tensor skipped = {0};
    for (const planned_layer *each = plan->layers; each < plan->layers + plan->count; each++) {
        if (each->kind == LAYER_BRANCH) {
            skipped = all->last;
            continue;
        }
        bool pools = window_area(&each->pool) > 0;
        reference_layer *next =
            append(all, kinds[each->kind], pools ? each->window.out : each->out, &each->window);
        next->plan = each;
        next->skipped = skipped;
        for (size_t k = 0; k < each->parameter_count; k++) {
            size_t offset = plan->parameters.items[each->first_parameter + k].offset;
            next->parameters[k] = stored + offset;
            next->gradients[k] = gradient + offset;
        }
        if (pools)
            append(all, reference_max_pool, each->out, &each->pool);
        if (each->activates)
            append(all, reference_activation, each->out, NULL);
    }
}

reference_result reference_run(const model_spec *spec, reference_pass pass, const batch *rows,
                               int64_t position, double *stored)
{
    size_t outputs = spec->loss.outputs;
    reference_result result = {.predictions = test_zeros(rows->count * outputs, sizeof(double)),
                               .gradient = test_zeros((size_t)spec->plan->parameters.values, sizeof(double))};
    chain *all = test_zeros(1, sizeof *all);
    all->context = (reference_context){spec, pass, rows->count, position, INFINITY};
    all->input = all->last = read_rows(spec, rows);
    append_layers(all, stored, result.gradient);
    for (size_t l = 0; l < all->count; l++)
        all->layers[l].run(&all->layers[l], false);
    for (size_t i = 0; i < rows->count; i++)
        reference_loss(&spec->loss, rows->block, batch_row(rows, i), all->last.values + i * outputs,
                       result.predictions + i * outputs, all->last.derivatives + i * outputs, &result.sums);
    for (size_t k = 0; k < rows->count * outputs; k++)
        all->last.derivatives[k] /= (double)rows->count;
    for (size_t l = all->count; l-- > 0;) {
        if (pass == REFERENCE_TRAINING)
            all->layers[l].run(&all->layers[l], true);
        free(all->layers[l].out.values);
    }
    result.margin = all->context.margin;
    free(all->input.values);
    free(all);
    return result;
}

void reference_result_free(reference_result *result)
{
    free(result->predictions);
    free(result->gradient);
    *result = (reference_result){0};
}
