/* Lays out a network's parameters, fills them, and moves them to and from the order of files. */
#include "model/layout.h"

#include "base/memory.h"
#include "base/random.h"
#include <math.h>
#include <string.h>

size_t layout_parameters(const model_spec *spec, panel_matrix *matrices)
{
    size_t line = LINE_BYTES / element_size(spec->type), place = 0;
    FOR_EACH_PARAMETER (each, &spec->plan->parameters) {
        panel_matrix *next = matrices++;
        *next = (panel_matrix){each->columns,
                               each->rows,
                               round_up(MAX(each->columns, 1), line),
                               round_up(each->rows, line),
                               .first = place,
                               .panels = 1,
                               .line = line};
        /* With one panel, a non-zero of a sparse row touches one run of memory. */
        bool sparse = spec->sparse && each->flags & PARAMETER_FIRST_LAYER;
        if (each->flags & PARAMETER_WEIGHTS && !each->kernel[0] && !sparse)
            next->panels = next->outputs < line ? 0 : panel_count(next->padded_outputs, line);
        next->count =
            next->panels ? next->inputs * next->padded_outputs : next->outputs * next->padded_inputs;
        place += next->count;
    }
    return place;
}

/* A matrix within a vector. */
typedef struct view {
    size_t first, output_stride, input_stride;
} view;

/* The weights of the outputs in `columns`, whose padding is left out. */
static view weights_of(const panel_matrix *current, size_t index, panel *columns)
{
    *columns = current->panels ? matrix_panel(current, index) : (panel){.width = current->outputs};
    view place = current->panels ? (view){panel_place(current, *columns, 0), 1, columns->width}
                                 : (view){current->first, current->padded_inputs, 1};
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

static void reorder(const model *self, const panel_matrix *matrices, bool storing, const void *from, void *to)
{
    FOR_EACH_PARAMETER (each, &self->spec.plan->parameters) {
        const panel_matrix *current = matrices++;
        for (size_t p = 0; p < MAX(current->panels, 1); p++) {
            panel columns;
            view memory = weights_of(current, p, &columns);
            view file = {each->offset + columns.first * current->inputs, current->inputs, 1};
            copy_matrix(self->spec.type, columns.width, current->inputs, from, storing ? memory : file, to,
                        storing ? file : memory);
        }
    }
}

void layout_to_stored(const model *self, const panel_matrix *matrices, const void *x, void *stored)
{
    reorder(self, matrices, true, x, stored);
}

void layout_from_stored(const model *self, const panel_matrix *matrices, const void *stored, void *x)
{
    memset(x, 0, self->size * element_size(self->spec.type));
    reorder(self, matrices, false, stored, x);
}

/* A weight depends on its place in the stored order, so a seed gives the same network in every layout. */
static void draw_weights(element_type type, const panel_matrix *current, uint64_t key, double bound, void *x)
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

void layout_initialise(const model *self, const panel_matrix *matrices, uint64_t seed, void *x)
{
    uint64_t drawn = 0;
    memset(x, 0, self->size * element_size(self->spec.type));
    FOR_EACH_PARAMETER (each, &self->spec.plan->parameters) {
        const panel_matrix *current = matrices++;
        random_stream offsets = random_start(seed, "offsets", each->offset);
        for (size_t j = 0; !(each->flags & PARAMETER_WEIGHTS) && j < current->outputs; j++)
            scalar_set(self->spec.type, x, current->first + j,
                       each->start + each->spread * (2 * random_uniform(&offsets) - 1));
        if (!(each->flags & PARAMETER_WEIGHTS) || each->start == 0)
            continue;
        random_stream stream = random_start(seed, "weights", drawn++);
        draw_weights(self->spec.type, current, random_bits(&stream),
                     sqrt(3 * each->start / (double)current->inputs), x);
    }
}
