/* Draws a network's rows and parameters. */
#include "support/problem.h"

#include "base/memory.h"
#include "base/random.h"
#include "kernel/exchange.h"
#include "kernel/rule.h"
#include "model/ensemble.h"
#include "support/harness.h"
#include <math.h>
#include <string.h>

/* With targets on a log scale, some are zero. */
static void draw_labels(problem *p, label_layout layout, random_stream *stream)
{
    const trial *asked = p->asked;
    double *next = p->labels = test_zeros(asked->rows * label_width(layout), sizeof *p->labels);
    for (size_t i = 0; i < asked->rows; i++) {
        for (size_t k = 0; k < label_count(layout); k++)
            if (!loss_has_targets(asked->loss))
                *next++ = (double)random_below(stream, MAX(asked->outputs, 2));
            else if (asked->loss == LOSS_POISSON || asked->logarithmic)
                *next++ = (double)random_below(stream, 6);
            else
                *next++ = random_normal(stream);
        if (layout.weighted)
            *next++ = i % 5 == 4 ? 0 : 2 * random_uniform(stream);
    }
}

static void draw_rows(problem *p, random_stream *stream)
{
    const trial *asked = p->asked;
    size_t width = p->spec.inputs, entries = 0;
    double *kept = test_zeros(asked->rows * width, sizeof *kept);
    p->columns = test_zeros(asked->rows * width, sizeof *p->columns);
    p->starts = test_zeros(asked->rows + 1, sizeof *p->starts);
    p->order = test_zeros(asked->rows, sizeof *p->order);
    for (size_t i = 0; i < asked->rows; i++) {
        for (size_t j = 0; j < width; j++) {
            double value =
                random_uniform(stream) < asked->zeros ? 0 : (double)(1 + random_below(stream, 255));
            p->columns[entries] = (int32_t)j;
            kept[entries] = asked->rows_type == ELEMENT_U8 ? value : value / 129;
            if (p->inputs[j].codes)
                kept[entries] = (double)random_below(stream, p->inputs[j].codes);
            entries += !asked->sparse || value != 0;
        }
        p->starts[i + 1] = (int64_t)entries;
        p->order[i] = (int64_t)random_below(stream, asked->rows);
    }
    p->values = test_zeros(entries, element_size(asked->rows_type));
    elements_convert(entries, ELEMENT_F64, kept, asked->rows_type, p->values);
    free(kept);
    label_layout layout = {loss_has_targets(asked->loss) ? asked->outputs : 1, asked->row_weights};
    draw_labels(p, layout, stream);
    p->block = (row_block){
        asked->rows, width, asked->rows_type, p->values, asked->sparse ? p->starts : NULL, p->columns,
        p->labels,   layout};
    p->rows = (batch){&p->block, p->order, asked->rows};
}

/* Of plain features, a few have a shift too large to be folded. */
static scaling draw_scaling(problem *p, random_stream *stream)
{
    const trial *asked = p->asked;
    size_t width = volume_size(asked->image);
    double unit = asked->rows_type == ELEMENT_U8 ? 128 : 1;
    p->shift = test_zeros(width, sizeof *p->shift);
    p->factor = test_zeros(width, sizeof *p->factor);
    for (size_t j = 0; j < width; j++) {
        p->shift[j] = unit * (p->plan.spatial ? 0.5 + random_uniform(stream)
                              : j % 50 == 7   ? 9
                                              : random_uniform(stream));
        p->factor[j] = (0.5 + random_uniform(stream)) / unit;
        if (p->inputs[j].codes) {
            p->shift[j] = 0;
            p->factor[j] = 1;
        }
    }
    return (scaling){asked->unscaled || asked->sparse ? NULL : p->shift, asked->unscaled ? NULL : p->factor};
}

static loss_config draw_loss(problem *p, random_stream *stream)
{
    const trial *asked = p->asked;
    bool poisson = asked->loss == LOSS_POISSON;
    p->targets = test_zeros(asked->outputs, sizeof *p->targets);
    p->class_weights = test_zeros(asked->outputs + 1, sizeof *p->class_weights);
    for (size_t k = 0; k < asked->outputs; k++)
        p->targets[k] = (target_scaling){.shift = random_uniform(stream),
                                         .factor = poisson ? 1 : 1 + random_uniform(stream),
                                         .logarithmic = poisson || asked->logarithmic,
                                         .floor = asked->logarithmic || k % 2 ? 0.3 : 0,
                                         .huber_delta = 0.5 + random_uniform(stream)};
    for (size_t k = 0; k <= asked->outputs; k++)
        p->class_weights[k] = 2 * random_uniform(stream);
    return (loss_config){asked->loss, asked->outputs,
                         p->targets,  asked->class_weights ? p->class_weights : NULL,
                         1.3,         asked->smoothing};
}

static void draw_parameters(problem *p, random_stream *stream)
{
    p->stored_size = (size_t)p->plan.parameters.values;
    p->stored = test_zeros(p->stored_size, sizeof *p->stored);
    FOR_EACH_PARAMETER (each, &p->plan.parameters)
        for (size_t k = 0; k < parameter_size(each); k++) {
            double normal = random_normal(stream);
            double value = each->flags & PARAMETER_WEIGHTS ? normal * sqrt(2 / (double)each->columns)
                           : each->start == 1              ? exp(0.3 * normal)
                           : each->spread > 0              ? each->spread * normal
                                                           : p->asked->bias + 0.1 * normal;
            p->stored[each->offset + k] = (float)value;
        }
}

problem *problem_create(const trial *asked, uint64_t seed)
{
    problem *p = test_zeros(1, sizeof *p);
    random_stream stream = random_start(seed, "problem", asked->rows);
    layer_list list;
    error err = {0};
    p->inputs = test_zeros(volume_size(asked->image), sizeof *p->inputs);
    for (size_t j = 0; asked->codes && j < volume_size(asked->image); j++)
        p->inputs[j] = (input_value){j % 3 == 0 ? asked->codes + j % 2 : 0, j % 12 == 2};
    network_request request = {asked->image, asked->channels_first, asked->outputs, asked->activation,
                               p->inputs,    asked->members};
    if (layer_list_parse(asked->layers, &list, &err) == EASGD_OK)
        network_plan_make(&list, &request, &p->plan, &err);
    assert_ok(err);
    p->asked = asked;
    p->position = 1000;
    p->spec = (model_spec){.plan = &p->plan,
                           .inputs = volume_size(asked->image),
                           .sparse = asked->sparse,
                           .seed = 5,
                           .largest_batch = asked->rows};
    p->spec.scale = draw_scaling(p, &stream);
    p->spec.loss = draw_loss(p, &stream);
    draw_rows(p, &stream);
    draw_parameters(p, &stream);
    return p;
}

void problem_free(problem *p)
{
    void *arrays[] = {p->stored, p->shift,  p->factor,  p->class_weights, p->labels, p->targets,
                      p->order,  p->starts, p->columns, p->values,        p->inputs};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    free(p);
}

model *problem_model(const problem *p, element_type type)
{
    model_spec spec = p->spec;
    model *net;
    error err = {0};
    spec.type = type;
    (p->asked->members > 1 ? ensemble_create : network_create)(&spec, &net, &err);
    ck_assert_msg(!failed(&err), "%s: %s", p->asked->layers, err.message);
    return net;
}

void *problem_parameters(const problem *p, const model *net)
{
    size_t size = element_size(net->spec.type);
    void *x = test_zeros(net->size, size), *stored = test_zeros(p->stored_size, size);
    elements_convert(p->stored_size, ELEMENT_F64, p->stored, net->spec.type, stored);
    model_from_stored(net, stored, x);
    free(stored);
    return x;
}

double *stored_doubles(const model *net, const void *x)
{
    size_t size = element_size(net->spec.type);
    void *stored = test_zeros(net->stored_size, size), *again = test_zeros(net->size, size);
    double *doubles = test_zeros(net->stored_size, sizeof *doubles);
    model_to_stored(net, x, stored);
    model_from_stored(net, stored, again);
    ck_assert_msg(squared_distance(net->spec.type, net->size, again, x) == 0,
                  "the padding is not zero, or a value is not finite");
    elements_convert(net->stored_size, net->spec.type, stored, ELEMENT_F64, doubles);
    free(stored);
    free(again);
    return doubles;
}

/* x is spoilt between the halves, as an exchange would change it. */
double *problem_gradient(const problem *p, model *net, double *loss)
{
    size_t bytes = net->size * element_size(net->spec.type);
    void *x = problem_parameters(p, net), *collected = test_zeros(bytes, 1);
    update collector = update_collector(net->spec.type, collected);
    net->position = p->position;
    *loss = model_forward_backward(net, &p->rows, x);
    memset(x, 0xff, bytes);
    model_apply_gradient(net, &collector);
    double *gradient = stored_doubles(net, collected);
    free(x);
    free(collected);
    return gradient;
}

double relative_gap(size_t count, const double *found, const double *expected)
{
    double gap = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        gap += (found[i] - expected[i]) * (found[i] - expected[i]);
        size += expected[i] * expected[i];
    }
    return gap == 0 ? 0 : sqrt(gap / size);
}
