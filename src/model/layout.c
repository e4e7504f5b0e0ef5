/* Lays out a network's parameters, fills them, and moves them to and from the order of files. */
#include "model/layout.h"

#include "base/memory.h"
#include "base/random.h"
#include <math.h>
#include <string.h>

static size_t round_up(size_t count, size_t multiple) { return (count + multiple - 1) / multiple * multiple; }

size_t layout_layers(const model_spec *spec, layer *layers)
{
    size_t line = LINE_BYTES / element_size(spec->type), place = 0;
    const parameter_table stored = model_spec_parameters(spec);
    for (size_t l = 0; l <= spec->hidden_count; l++) {
        layer *next = &layers[l];
        next->line = line;
        const parameter *weights = &stored.items[2 * l], *biases = weights + 1;
        next->inputs = weights->columns;
        next->outputs = weights->rows;
        next->stored_weights = weights->offset;
        next->stored_biases = biases->offset;
        next->padded_inputs = round_up(MAX(next->inputs, 1), line);
        next->padded_outputs = round_up(next->outputs, line);
        next->panels = next->outputs < line ? 0 : panel_count(next->padded_outputs, line);
        if (l == 0 && spec->sparse) /* a non-zero then touches one run of memory */
            next->panels = 1;
        next->weights = place;
        next->weight_count =
            next->panels ? next->inputs * next->padded_outputs : next->outputs * next->padded_inputs;
        next->biases = place + next->weight_count;
        place = next->biases + next->padded_outputs;
    }
    return place;
}

/* A matrix within a vector. */
typedef struct view {
    size_t first, output_stride, input_stride;
} view;

/* The weights of the outputs in `columns`, whose padding is left out. */
static view weights_of(const layer *current, size_t index, panel *columns)
{
    *columns = current->panels ? layer_panel(current, index) : (panel){.width = current->outputs};
    view place = current->panels ? (view){panel_place(current, *columns, 0), 1, columns->width}
                                 : (view){current->weights, current->padded_inputs, 1};
    columns->width = MIN(columns->width, current->outputs - columns->first);
    return place;
}

/* In strips of inputs, since one side or the other is usually walked across its rows. */
static void copy_matrix(element_type type, size_t outputs, size_t inputs, const void *from, view source,
                        void *to, view target)
{
    enum { STRIP = 32 };
    for (size_t strip = 0; strip < inputs; strip += STRIP)
        for (size_t j = 0; j < outputs; j++)
            for (size_t k = strip; k < MIN(strip + STRIP, inputs); k++) {
                size_t here = source.first + j * source.output_stride + k * source.input_stride;
                size_t there = target.first + j * target.output_stride + k * target.input_stride;
                scalar_set(type, to, there, scalar_get(type, from, here));
            }
}

static void reorder(const model *self, const layer *layers, bool storing, const void *from, void *to)
{
    for (const layer *current = layers; current <= &layers[self->spec.hidden_count]; current++) {
        for (size_t p = 0; p < MAX(current->panels, 1); p++) {
            panel columns;
            view memory = weights_of(current, p, &columns);
            view file = {current->stored_weights + columns.first * current->inputs, current->inputs, 1};
            copy_matrix(self->spec.type, columns.width, current->inputs, from, storing ? memory : file, to,
                        storing ? file : memory);
        }
        view memory = {current->biases, 0, 1}, file = {current->stored_biases, 0, 1};
        copy_matrix(self->spec.type, 1, current->outputs, from, storing ? memory : file, to,
                    storing ? file : memory);
    }
}

void layout_to_stored(const model *self, const layer *layers, const void *x, void *stored)
{
    reorder(self, layers, true, x, stored);
}

void layout_from_stored(const model *self, const layer *layers, const void *stored, void *x)
{
    memset(x, 0, self->size * element_size(self->spec.type));
    reorder(self, layers, false, stored, x);
}

/* A weight depends on its place in the stored order, so a seed gives the same network in every layout. */
static void draw_weights(element_type type, const layer *current, uint64_t key, double bound, void *x)
{
    for (size_t p = 0; p < MAX(current->panels, 1); p++) {
        panel columns;
        view memory = weights_of(current, p, &columns);
        for (size_t k = 0; k < current->inputs; k++)
            for (size_t j = 0; j < columns.width; j++) {
                uint64_t bits =
                    random_mix(key + ((columns.first + j) * current->inputs + k) * 0x9e3779b97f4a7c15U);
                double weight = bound * ((double)(int64_t)(bits >> 11) * 0x1p-52 - 1);
                size_t place = memory.first + j * memory.output_stride + k * memory.input_stride;
                scalar_set(type, x, place, weight);
            }
    }
}

/* Uniform weights of variance gain / inputs. A gain of 2 keeps the signal's size through a ReLU layer (He et
 * al. 2015), so depth does no harm. The first and last layers start smaller, which keeps the first scores
 * near zero. */
void layout_initialise(const model *self, const layer *layers, uint64_t seed, void *x)
{
    size_t last = self->spec.hidden_count;
    memset(x, 0, self->size * element_size(self->spec.type));
    for (size_t l = 0; last > 0 && l <= last; l++) {
        random_stream stream = random_start(seed, "weights", l);
        double gain = l == 0 || l == last ? 1.0 / 3 : 2;
        draw_weights(self->spec.type, &layers[l], random_bits(&stream),
                     sqrt(3 * gain / (double)layers[l].inputs), x);
    }
}
