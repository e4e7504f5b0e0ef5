/* A network as a model: batches of any size, taken through its layers chunk by chunk. */
#include "model/network.h"

#include "base/memory.h"
#include "kernel/rule.h"
#include <math.h>
#include <string.h>

enum { MOST_SCORED_ROWS = 256, PROBED_ROWS = 8, FEWEST_ROUNDED_ROWS = 16 };

/* Rounding to bfloat16 moves a score by about a hundredth of a scaled target's deviation. That is lost in an
 * error of this size. */
static const double LEAST_ROUNDED_ERROR = 0.05;

/* Takes the rows from `first` on, as many as fit, to their scores, and returns the job for their loss. */
static loss_job run_forward(network *net, const batch *rows, size_t first, size_t most, const void *x)
{
    const model_spec *spec = &net->base.spec;
    size_t count = MIN(rows->count - first, most);
    for (size_t i = 0; i < count; i++)
        net->row_numbers[i] = (int64_t)batch_row(rows, first + i);
    net->chunk = (batch){.block = rows->block, .rows = net->row_numbers, .count = count};
    net->position = net->base.position + (int64_t)first;
    loss_fetch_labels(&net->chunk);
    if (!spec->sparse)
        net->kernels->read_rows(net);
    for (layer *each = net->layers; each < net->layers + net->layer_count; each++) {
        each->nonzeros = 0;
        each->operations->forward(net, each, x);
        if (each->out->mask)
            each->out->density = (double)each->nonzeros / (double)(count * volume_size(each->plan->out));
    }
    const activations *scores = net->layers[net->layer_count - 1].out;
    return (loss_job){.config = &spec->loss,
                      .rows = net->chunk,
                      .scores = scores->values,
                      .stride = scores->stride,
                      .multiplier = 1 / (double)rows->count,
                      .smoothing = spec->loss.smoothing};
}

/* The errors of a product's rounding are shares of it. So they never limit a gradient, but do limit how close
 * a score comes to its target. A few rows tell whether any is that close, with no state to be saved. */
static bool scores_bear_rounding(network *net, const batch *rows, const void *x)
{
    const model_spec *spec = &net->base.spec;
    if (!loss_has_targets(spec->loss.kind))
        return true;
    net->rounds_forward = false;
    loss_config squared = spec->loss;
    loss_job job = run_forward(net, rows, 0, MIN(PROBED_ROWS, net->capacity), x);
    squared.kind = squared.kind == LOSS_HUBER ? LOSS_SQUARED : squared.kind;
    job.config = &squared;
    job.multiplier = 1;
    loss_apply(spec->type, &job);
    for (size_t k = 0; k < squared.outputs; k++) {
        double squares = 0;
        for (size_t i = 0; i < job.rows.count; i++)
            squares += pow(scalar_get(spec->type, job.scores, i * job.stride + k), 2);
        if (squares < pow(LEAST_ROUNDED_ERROR, 2) * (double)job.rows.count)
            return false;
    }
    return true;
}

static void give_gradient(network *net, update *step)
{
    for (layer *each = net->layers + net->layer_count; each-- > net->layers;)
        if (each->operations->backward_parameters)
            each->operations->backward_parameters(net, each, step);
}

static size_t even_chunk(const network *net, size_t rows)
{
    size_t chunks = (rows + net->capacity - 1) / net->capacity;
    return (rows + chunks - 1) / chunks;
}

static double forward_backward(model *self, const batch *rows, const void *x)
{
    network *net = (network *)self;
    double loss = 0;
    net->pass = PASS_TRAINING;
    net->rounds_forward = net->may_round && scores_bear_rounding(net, rows, x);
    net->collected = rows->count > net->capacity;
    if (net->collected)
        memset(net->gradient, 0, self->size * element_size(self->spec.type));
    for (size_t first = 0, even = even_chunk(net, rows->count); first < rows->count; first += even) {
        loss_job job = run_forward(net, rows, first, even, x);
        loss_apply(self->spec.type, &job);
        loss += job.sums.loss;
        for (layer *each = net->layers + net->layer_count; each-- > net->layers && each->deltas;)
            each->operations->backward_input(net, each, x);
        if (net->collected) {
            update collector = update_collector(self->spec.type, net->gradient);
            give_gradient(net, &collector);
        }
    }
    return loss / (double)rows->count;
}

static void apply_gradient(model *self, update *step)
{
    network *net = (network *)self;
    if (!net->collected) {
        give_gradient(net, step);
        return;
    }
    const parameter_table *table = &self->spec.plan->parameters;
    for (size_t k = 0; k < table->count / plan_members(self->spec.plan); k++) {
        const panel_matrix *place = &net->parameters[k];
        update_range(step, place->first, place->count,
                     (const char *)net->gradient + place->first * element_size(self->spec.type),
                     table->items[k].flags & PARAMETER_PENALISED);
    }
}

loss_job network_score_chunk(network *net, const batch *rows, const void *x)
{
    net->pass = PASS_SCORING;
    net->rounds_forward = false;
    return run_forward(net, rows, 0, rows->count, x);
}

static void score(model *self, const batch *rows, const void *x, model_score *sums, double *outputs)
{
    network *net = (network *)self;
    size_t most = MIN(net->capacity, MOST_SCORED_ROWS);
    net->pass = PASS_SCORING;
    net->rounds_forward = false;
    for (size_t first = 0; first < rows->count; first += most) {
        loss_job job = run_forward(net, rows, first, most, x);
        job.predictions = outputs ? outputs + first * self->spec.loss.outputs : NULL;
        loss_apply(self->spec.type, &job);
        if (rows->block->labels)
            model_score_add(sums, job.sums);
    }
}

static void measure(model *self, const batch *rows, void *x)
{
    network *net = (network *)self;
    net->pass = PASS_MEASURING;
    net->rounds_forward = net->may_round && !loss_has_targets(self->spec.loss.kind);
    for (size_t first = 0, even = even_chunk(net, rows->count); first < rows->count; first += even)
        run_forward(net, rows, first, even, x);
    for (layer *each = net->layers; each < net->layers + net->layer_count; each++)
        if (each->operations->finish_measuring)
            each->operations->finish_measuring(each, x);
}

static void initialise(const model *self, uint64_t seed, void *x)
{
    layout_initialise(self, ((const network *)self)->all_parameters, seed, x);
}

static void to_stored(const model *self, const void *x, void *stored)
{
    layout_to_stored(self, ((const network *)self)->all_parameters, x, stored);
}

static void from_stored(const model *self, const void *stored, void *x)
{
    layout_from_stored(self, ((const network *)self)->all_parameters, stored, x);
}

static void free_network(model *self)
{
    network *net = (network *)self;
    for (layer *each = net->layers; each && each < net->layers + net->layer_count; each++)
        if (each->operations && each->operations->release)
            each->operations->release(each);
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
                                            .free = free_network,
                                            .measure = measure};

network *network_create_member(const model_spec *spec, size_t member, error *err)
{
    network *net = allocate(1, sizeof *net, err);
    if (!net)
        return NULL;
    net->base = (model){
        .operations = &operations, .spec = *spec, .stored_size = (size_t)spec->plan->parameters.values};
    net->member = member;
    net->may_round =
        spec->rounds && spec->type == ELEMENT_F32 && isa_has_bfloat16() &&
        (spec->plan->spatial ? spec->largest_batch > 0 : spec->largest_batch >= FEWEST_ROUNDED_ROWS);
    if (network_set_up(net, err) == EASGD_OK)
        return net;
    free_network(&net->base);
    return NULL;
}

easgd_status network_create(const model_spec *spec, model **out, error *err)
{
    *out = (model *)network_create_member(spec, 0, err);
    return err->status;
}
