/* A network as a model: its scratch space, and batches of any size taken chunk by chunk. */
#include "model/network.h"

#include "base/memory.h"
#include "kernel/rule.h"
#include <math.h>
#include <string.h>

enum {
    CHUNK_ROWS = 256,         /* enough to repay reading the weights */
    NARROW_CHUNK_ROWS = 64,   /* if there are few weights, the rows themselves should stay in cache */
    SPARSE_CHUNK_ROWS = 8192, /* a batch of several chunks would touch every weight */
    CHUNK_BYTES = 64 << 20,
};

/* A shift of more standard deviations than this is never folded: it would cancel leading digits. */
static const double LARGEST_FOLDED_SHIFT = 4;

/* Takes the rows from `first` on, as many as fit, to their scores, and returns the job for their loss. */
static loss_job run_forward(network *net, const batch *rows, size_t first, size_t most, const void *x)
{
    const model_spec *spec = &net->base.spec;
    size_t count = MIN(rows->count - first, most);
    for (size_t i = 0; i < count; i++)
        net->row_numbers[i] = rows->rows ? rows->rows[first + i] : (int64_t)(first + i);
    for (size_t i = 0; rows->block->labels && i < count; i++)
        net->labels[i] = rows->block->labels[net->row_numbers[i]];
    net->chunk = (batch){.block = rows->block, .rows = net->row_numbers, .count = count};
    net->kernels->forward(net, x);
    return (loss_job){.kind = spec->loss,
                      .count = count,
                      .outputs = spec->outputs,
                      .scores = net->inputs[net->layer_count].values,
                      .stride = net->inputs[net->layer_count].stride,
                      .multiplier = 1 / (double)rows->count,
                      .labels = rows->block->labels ? net->labels : NULL,
                      .label_shift = spec->scale.label_shift,
                      .label_factor = spec->scale.label_factor != 0 ? spec->scale.label_factor : 1,
                      .class_weights = spec->class_weights};
}

static double forward_backward(model *self, const batch *rows, const void *x)
{
    network *net = (network *)self;
    double loss = 0;
    net->collected = rows->count > net->capacity;
    if (net->collected)
        memset(net->gradient, 0, self->size * element_size(self->spec.type));
    size_t chunks = (rows->count + net->capacity - 1) / net->capacity,
           even = (rows->count + chunks - 1) / chunks;
    for (size_t first = 0; first < rows->count; first += even) {
        loss_job job = run_forward(net, rows, first, even, x);
        loss_apply(self->spec.type, &job);
        loss += job.loss;
        net->kernels->backward(net, x);
        if (net->collected) {
            update collector = update_collector(self->spec.type, net->gradient);
            net->kernels->apply_gradient(net, &collector);
        }
    }
    return loss / (double)rows->count;
}

static void apply_gradient(model *self, update *step)
{
    network *net = (network *)self;
    if (!net->collected) {
        net->kernels->apply_gradient(net, step);
        return;
    }
    const char *gradient = net->gradient;
    size_t size = element_size(self->spec.type);
    for (const layer *current = net->layers; current < net->layers + net->layer_count; current++) {
        update_range(step, current->weights, current->weight_count, gradient + current->weights * size, true);
        update_range(step, current->biases, current->padded_outputs, gradient + current->biases * size,
                     false);
    }
}

static void score(model *self, const batch *rows, const void *x, model_score *sums, double *outputs)
{
    network *net = (network *)self;
    size_t most = MIN(net->capacity, CHUNK_ROWS);
    for (size_t first = 0; first < rows->count; first += most) {
        loss_job job = run_forward(net, rows, first, most, x);
        job.predictions = outputs ? outputs + first * self->spec.outputs : NULL;
        loss_apply(self->spec.type, &job);
        if (job.labels) {
            sums->loss += job.loss;
            sums->correct += job.correct;
        }
    }
}

static void initialise(const model *self, uint64_t seed, void *x)
{
    layout_initialise(self, ((const network *)self)->layers, seed, x);
}

static void to_stored(const model *self, const void *x, void *stored)
{
    layout_to_stored(self, ((const network *)self)->layers, x, stored);
}

static void from_stored(const model *self, const void *stored, void *x)
{
    layout_from_stored(self, ((const network *)self)->layers, stored, x);
}

static void free_network(model *self)
{
    network *net = (network *)self;
    for (size_t i = 0; i < net->owned_count; i++)
        free(net->owned[i]);
    free(net->owned);
    free(net);
}

static const model_operations operations = {.initialise = initialise,
                                            .forward_backward = forward_backward,
                                            .apply_gradient = apply_gradient,
                                            .score = score,
                                            .to_stored = to_stored,
                                            .from_stored = from_stored,
                                            .free = free_network};

/* Zeroed memory that is freed with the network. NULL after any failure. */
static void *own(network *net, size_t count, size_t size, error *err)
{
    if (failed(err) || !reserve(&net->owned, &net->owned_capacity, net->owned_count + 1, sizeof(void *), err))
        return NULL;
    return net->owned[net->owned_count++] = allocate(count, size, err);
}

static activations new_activations(network *net, size_t columns, error *err)
{
    size_t line = net->layers[0].line, stride = (columns / line | 1) * line;
    return (activations){.values =
                             own(net, net->capacity + 1, stride * element_size(net->base.spec.type), err),
                         .stride = stride,
                         .mask = own(net, net->capacity + 1, (columns + 63) / 64 * sizeof(uint64_t), err),
                         .density = 1};
}

/* With `centring`, moves the small shifts there. */
static standardiser new_standardiser(network *net, void *centring, error *err)
{
    const model_spec *spec = &net->base.spec;
    size_t count = net->layers[0].padded_inputs, size = element_size(spec->type);
    standardiser made = {own(net, count, size, err), own(net, count, size, err), own(net, count, size, err),
                         own(net, count, sizeof(double), err), own(net, count, sizeof(double), err)};
    for (size_t j = 0; j < spec->inputs && !failed(err); j++) {
        double shift = spec->scale.shift ? spec->scale.shift[j] : 0;
        double factor = spec->scale.factor ? spec->scale.factor[j] : 1;
        if (centring && fabs(shift * factor) <= LARGEST_FOLDED_SHIFT) {
            scalar_set(spec->type, centring, j, -shift * factor);
            shift = 0;
        }
        made.exact_shift[j] = shift;
        made.exact_factor[j] = factor;
        scalar_set(spec->type, made.shift, j, shift);
        scalar_set(spec->type, made.factor, j, factor);
        scalar_set(spec->type, made.offset, j,
                   spec->type == ELEMENT_F32 ? ((float)shift - shift) * factor : 0);
    }
    return made;
}

static void prepare_inputs(network *net, error *err)
{
    const model_spec *spec = &net->base.spec;
    size_t size = element_size(spec->type);
    if (spec->sparse) {
        net->queue = (column_queue){.waiting = own(net, spec->inputs / 64 + 1, sizeof(uint64_t), err),
                                    .heads = own(net, spec->inputs, sizeof(int32_t), err),
                                    .links = own(net, net->capacity, sizeof(int32_t), err),
                                    .cursors = own(net, net->capacity, sizeof(int64_t), err),
                                    .rows = own(net, net->capacity, sizeof(int32_t), err),
                                    .weights = own(net, net->capacity, size, err)};
        return;
    }
    net->inputs[0] = new_activations(net, net->layers[0].padded_inputs, err);
    net->plain = new_standardiser(net, NULL, err);
    if (spec->scale.shift && net->layers[0].panels) {
        net->centring = own(net, net->layers[0].padded_inputs, size, err);
        net->folded = new_standardiser(net, net->centring, err);
    }
}

/* Sets the rows in a chunk, and returns the most columns of any activations. */
static size_t take_sizes(network *net)
{
    const model_spec *spec = &net->base.spec;
    size_t values = spec->sparse ? 0 : net->layers[0].padded_inputs, widest = values;
    for (const layer *current = net->layers; current < net->layers + net->layer_count; current++) {
        values += 2 * current->padded_outputs;
        widest = MAX(widest, current->padded_outputs);
    }
    size_t size = element_size(spec->type), rows = CHUNK_ROWS;
    if (spec->sparse)
        rows = MAX(rows, MIN(spec->largest_batch, SPARSE_CHUNK_ROWS));
    else if (net->layer_count == 1 && !net->layers[0].panels)
        rows = NARROW_CHUNK_ROWS;
    net->capacity = MAX(1, MIN(rows, CHUNK_BYTES / (values * size)));
    return widest;
}

static void prepare_scratch(network *net, error *err)
{
    const model_spec *spec = &net->base.spec;
    size_t widest = take_sizes(net), size = element_size(spec->type), line = net->layers[0].line;
    prepare_inputs(net, err);
    for (size_t l = 0; l < net->layer_count; l++) {
        net->inputs[l + 1] = new_activations(net, net->layers[l].padded_outputs, err);
        if (spec->largest_batch > 0 && l + 1 < net->layer_count)
            net->deltas[l] = new_activations(net, net->layers[l].padded_outputs, err);
    }
    net->deltas[net->layer_count - 1] = net->inputs[net->layer_count];
    net->labels = own(net, net->capacity, sizeof *net->labels, err);
    net->row_numbers = own(net, net->capacity, sizeof *net->row_numbers, err);
    if (spec->largest_batch == 0)
        return;
    size_t side = WIDEST_PANEL_LINES * line;
    net->tile = own(net, MAX(MAX(side, 64) * (side + line), widest), size, err);
    net->strip = own(net, line * side, size, err);
    net->column_mask = own(net, (net->capacity + 63) / 64, (widest + 63) / 64 * 64 * sizeof(uint64_t), err);
    if (spec->largest_batch > net->capacity)
        net->gradient = own(net, net->base.size, size, err);
}

easgd_status network_create(const model_spec *spec, model **out, error *err)
{
    network *net = allocate(1, sizeof *net, err);
    *out = NULL;
    if (!net)
        return err->status;
    net->base = (model){
        .operations = &operations, .spec = *spec, .stored_size = (size_t)model_spec_parameters(spec).values};
    net->kernels = CHOOSE_VARIANT(network_passes, spec->type);
    net->layer_count = spec->hidden_count + 1;
    net->layers = own(net, net->layer_count, sizeof *net->layers, err);
    net->inputs = own(net, net->layer_count + 1, sizeof *net->inputs, err);
    net->deltas = own(net, net->layer_count, sizeof *net->deltas, err);
    if (net->layers && net->inputs && net->deltas) {
        net->base.size = layout_layers(spec, net->layers);
        prepare_scratch(net, err);
    }
    if (failed(err))
        free_network(&net->base);
    else
        *out = &net->base;
    return err->status;
}
