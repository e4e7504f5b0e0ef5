/* Makes a network's layers, and the memory that they work in. */
#include "model/network.h"

#include "base/memory.h"
#include <math.h>

enum {
    CHUNK_ROWS = 256,         /* enough to repay reading the weights */
    LONG_CHUNK_ROWS = 1024,   /* a batch of up to this many is one chunk */
    NARROW_CHUNK_ROWS = 64,   /* if there are few weights, the rows themselves should stay in cache */
    SPARSE_CHUNK_ROWS = 8192, /* a batch of several chunks would touch every weight */
    CHUNK_BYTES = 64 << 20,
    TILE_ROWS = 256,
};

/* A shift of more standard deviations than this is never folded: it would cancel leading digits. */
static const double LARGEST_FOLDED_SHIFT = 4;

#define DECLARE_LAYER(kind, name) DECLARE_VARIANTS(layer_operations, name##_layer);
EACH_LAYER_KIND(DECLARE_LAYER) // NOLINT(readability-redundant-declaration): two kinds share a file

static const layer_operations *operations_of(layer_kind wanted, element_type type)
{
#define LIST_LAYER(kind, name) [kind] = CHOOSE_VARIANT(name##_layer, type),
    const layer_operations *all[] = {EACH_LAYER_KIND(LIST_LAYER)};
    return all[wanted];
}

void *network_own(network *net, size_t count, size_t size, error *err)
{
    if (failed(err) || !reserve(&net->owned, &net->owned_capacity, net->owned_count + 1, sizeof(void *), err))
        return NULL;
    return net->owned[net->owned_count++] = allocate(count, size, err);
}

static size_t value_size(const network *net) { return element_size(net->base.spec.type); }

static activations make_activations(network *net, size_t columns, bool masked, error *err)
{
    size_t stride = spread_stride(columns, LINE_BYTES / value_size(net)), words = (stride + 63) / 64;
    return (activations){.values = network_own(net, net->capacity + 1, stride * value_size(net), err),
                         .stride = stride,
                         .mask = masked ? network_own(net, net->capacity + 1, words * sizeof(uint64_t), err)
                                        : NULL,
                         .density = 1};
}

static activations *new_activations(network *net, volume shape, bool masked, error *err)
{
    activations *made = network_own(net, 1, sizeof *made, err);
    if (made)
        *made = make_activations(net, volume_size(shape), masked, err);
    return made;
}

/* With `centring`, moves the small shifts there. */
static standardiser new_standardiser(network *net, size_t count, void *centring, error *err)
{
    const model_spec *spec = &net->base.spec;
    size_t size = value_size(net);
    standardiser made = {network_own(net, count, size, err), network_own(net, count, size, err),
                         network_own(net, count, size, err), network_own(net, count, sizeof(double), err),
                         network_own(net, count, sizeof(double), err)};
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

/* Returns the first layer's input. */
static activations *prepare_input(network *net, error *err)
{
    const model_spec *spec = &net->base.spec;
    const planned_layer *first = spec->plan->layers;
    size_t size = value_size(net), padded = round_up(MAX(spec->inputs, 1), LINE_BYTES / size);
    if (spec->sparse) {
        net->queue = (column_queue){.waiting = network_own(net, spec->inputs / 64 + 1, sizeof(uint64_t), err),
                                    .heads = network_own(net, spec->inputs, sizeof(int32_t), err),
                                    .links = network_own(net, net->capacity, sizeof(int32_t), err),
                                    .cursors = network_own(net, net->capacity, sizeof(int64_t), err),
                                    .rows = network_own(net, net->capacity, sizeof(int32_t), err),
                                    .weights = network_own(net, net->capacity, size, err)};
        return NULL;
    }
    bool skips_zeros = first->kind == LAYER_DENSE && !spec->plan->spatial && net->parameters->panels;
    net->plain = new_standardiser(net, padded, NULL, err);
    if (spec->scale.shift && skips_zeros) {
        net->centring = network_own(net, padded, size, err);
        net->folded = new_standardiser(net, padded, net->centring, err);
    }
    if (spec->augment.flips || spec->augment.shifts)
        net->source_row = network_own(net, padded, sizeof(double), err);
    if (spec->plan->spatial && spec->plan->request.channels_first)
        net->unordered_row = network_own(net, padded, size, err);
    return new_activations(net, first->in, skips_zeros, err);
}

/* Batch normalisation needs a whole batch at once. */
static size_t choose_capacity(const network *net)
{
    const model_spec *spec = &net->base.spec;
    const network_plan *plan = spec->plan;
    double values = (spec->sparse ? 0 : (double)spec->inputs) + 2 * plan->values + 16 * (double)plan->count;
    size_t rows =
        MAX(CHUNK_ROWS, MIN(spec->largest_batch, spec->sparse ? SPARSE_CHUNK_ROWS : LONG_CHUNK_ROWS));
    if (plan->spatial)
        rows = MAX(NARROW_CHUNK_ROWS, MIN(spec->largest_batch, CHUNK_ROWS));
    else if (!spec->sparse && plan->count == 1 && !net->parameters->panels)
        rows = NARROW_CHUNK_ROWS;
    rows = (size_t)fmax(1, fmin((double)rows, CHUNK_BYTES / (values * (double)value_size(net))));
    return plan_find(plan, LAYER_BATCH_NORM) ? MAX(rows, spec->largest_batch) : rows;
}

static void connect_layers(network *net, error *err)
{
    const model_spec *spec = &net->base.spec;
    bool relu = spec->plan->request.activation == ACTIVATION_RELU, trained_before = false;
    activations *in = prepare_input(net, err), *back = NULL;
    for (size_t l = 0; l < net->layer_count && !failed(err); l++) {
        const planned_layer *plan = &spec->plan->layers[l];
        bool last = l + 1 == net->layer_count, dense = plan->kind == LAYER_DENSE;
        bool has_zeros = (relu && plan->activates) || plan->kind == LAYER_DROPOUT;
        layer *next = &net->layers[l];
        *next =
            (layer){operations_of(plan->kind, spec->type),
                    plan,
                    net->parameters + plan->first_parameter,
                    in,
                    new_activations(net, plan->out, !last && has_zeros && plan[1].kind == LAYER_DENSE, err),
                    .back = back};
        trained_before |= plan->parameter_count > 0;
        if (spec->largest_batch > 0 && trained_before)
            next->deltas = last ? next->out : new_activations(net, plan->out, dense && has_zeros, err);
        if (next->deltas && plan->activates && !relu)
            next->slopes = make_activations(net, volume_size(plan->out), false, err).values;
        in = next->out;
        back = next->deltas;
    }
}

static void prepare_training(network *net, error *err)
{
    const model_spec *spec = &net->base.spec;
    size_t size = value_size(net), line = LINE_BYTES / size, side = WIDEST_PANEL_LINES * line, widest = line;
    panel_matrix *whole = network_own(net, net->layer_count, sizeof *whole, err);
    net->base.matrices = whole;
    for (size_t l = 0; l < net->layer_count && !failed(err); l++) {
        panel_matrix weights = net->parameters[spec->plan->layers[l].first_parameter];
        layer_kind kind = spec->plan->layers[l].kind;
        bool sparse = l == 0 && spec->sparse;
        if (kind == LAYER_DENSE)
            widest = MAX(widest, MAX(sparse ? 0 : weights.padded_inputs, weights.padded_outputs));
        if (!weights.panels) /* its transpose is one panel */
            weights = (panel_matrix){weights.outputs,
                                     weights.inputs,
                                     weights.padded_outputs,
                                     weights.padded_inputs,
                                     weights.first,
                                     weights.count,
                                     1,
                                     line};
        if ((kind == LAYER_DENSE && !sparse) || kind == LAYER_CONVOLUTION)
            whole[net->base.matrix_count++] = weights;
    }
    net->tile = network_own(net, MAX(TILE_ROWS * (side + line), widest), size, err);
    net->strip = network_own(net, line * side, size, err);
    net->column_mask =
        network_own(net, (net->capacity + 63) / 64, round_up(widest, 64) * sizeof(uint64_t), err);
    for (size_t k = 0; net->may_round && k < COUNT_OF(net->paired); k++)
        net->paired[k] = make_activations(net, widest + line, true, err);
    if (spec->largest_batch > net->capacity)
        net->gradient = network_own(net, net->base.size, size, err);
}

easgd_status network_set_up(network *net, error *err)
{
    const model_spec *spec = &net->base.spec;
    net->kernels = CHOOSE_VARIANT(network_input, spec->type);
    net->layer_count = spec->plan->count;
    net->layers = network_own(net, net->layer_count, sizeof *net->layers, err);
    net->all_parameters = network_own(net, spec->plan->parameters.count, sizeof *net->parameters, err);
    if (failed(err))
        return err->status;
    net->base.size = layout_parameters(spec, net->all_parameters);
    net->parameters =
        net->all_parameters + spec->plan->parameters.count / plan_members(spec->plan) * net->member;
    net->capacity = choose_capacity(net);
    net->row_numbers = network_own(net, net->capacity, sizeof *net->row_numbers, err);
    connect_layers(net, err);
    if (spec->largest_batch > 0)
        prepare_training(net, err);
    for (layer *each = net->layers; each < net->layers + net->layer_count && !failed(err); each++)
        if (each->operations->setup)
            each->operations->setup(net, each, err);
    return err->status;
}
