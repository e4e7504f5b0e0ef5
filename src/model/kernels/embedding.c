/* The columns of a table as a network's input. A number is clipped softly and also put through sine waves of
 * learned frequency and phase (Gorishniy and others, 2022), and a category is looked up in a table of
 * vectors. Each result is multiplied by a gate, which an L1 penalty closes unless it helps. */
#include "model/passes.h"

typedef struct embedding {
    size_t waves, clipped, plain; /* where these end in a row of the output */
    size_t *sources;     /* in a row of the input: the numbers, then the trends, then the categories */
    size_t *first_codes; /* of each category, and the end of the last */
    real *ungated, *arguments, *slopes; /* laid out like the output; the last two serve the waves */
    real *gradients[EMBEDDING_VECTORS];

    /* The gradient of the vectors that the chunk uses. */
    size_t *codes;   /* rows x categories */
    uint32_t *slots; /* for each code, one more than its place in `used`, or 0 */
    size_t *used, used_count;
    real *used_gradients;
} embedding;

static void setup(network *net, layer *self, error *err)
{
    const embedding_sizes *sizes = &self->plan->embedding;
    const input_value *values = net->base.spec.plan->request.values;
    size_t inputs = self->plan->in.channels, cells = net->capacity * sizes->categories,
           all = (net->capacity + 1) * self->out->stride, waves = sizes->waves * sizes->numbers;
    embedding *state = self->state = network_own(net, 1, sizeof *state, err);
    if (!state)
        return;
    *state = (embedding){.waves = waves,
                         .clipped = waves + sizes->numbers,
                         .plain = waves + sizes->numbers + sizes->trends,
                         .sources = network_own(net, inputs, sizeof(size_t), err),
                         .first_codes = network_own(net, sizes->categories + 1, sizeof(size_t), err),
                         .ungated = network_own(net, all, sizeof(real), err),
                         .arguments = network_own(net, all, sizeof(real), err),
                         .slopes = network_own(net, all, sizeof(real), err),
                         .codes = network_own(net, cells, sizeof(size_t), err)};
    if (self->deltas) {
        for (size_t k = 0; k < COUNT_OF(state->gradients); k++)
            state->gradients[k] = network_own(net, self->out->stride, sizeof(real), err);
        state->slots = network_own(net, sizes->codes, sizeof *state->slots, err);
        state->used = network_own(net, cells, sizeof *state->used, err);
        state->used_gradients = network_own(net, cells * sizes->vector_size, sizeof(real), err);
    }
    size_t number = 0, trend = sizes->numbers, category = 0;
    for (size_t j = 0; j < inputs && !failed(err); j++) {
        input_value value = input_value_at(values, j);
        if (value.codes) {
            state->sources[sizes->numbers + sizes->trends + category] = j;
            state->first_codes[category + 1] = state->first_codes[category] + value.codes;
            category++;
        } else {
            state->sources[value.is_trend ? trend++ : number++] = j;
        }
    }
}

/* sin(2 pi t) and its derivative, from the series of half that angle. */
INLINE vector sine_of_turns(vector t, vector *slope)
{
    const real rounder = BY_PRECISION(0x1.8p23F, 0x1.8p52);
    vector half = (t - ((t + rounder) - rounder)) * (real)M_PI, square = half * half;
    vector sine = splat(1), cosine = splat(1);
    UNROLL
    for (int term = BY_PRECISION(6, 11); term > 0; term--) {
        sine = 1 - sine * (square * (1 / (real)(2 * term * (2 * term + 1))));
        cosine = 1 - cosine * (square * (1 / (real)(2 * term * (2 * term - 1))));
    }
    sine *= half;
    *slope = (real)(2 * M_PI) * (cosine * cosine - sine * sine);
    return 2 * sine * cosine;
}

/* The square of a huge number would overflow. */
INLINE vector clip_softly(vector z)
{
    const real huge = (real)1e9;
    z = choose(z > huge, splat(huge), choose(z < -huge, splat(-huge), z));
    return z / square_root(1 + z * z * (real)(1 / (EMBEDDING_CLIP * EMBEDDING_CLIP)));
}

/* Fills in the chunk's arguments, which are the clipped numbers once for each wave and once more. */
static void read_numbers(const network *net, const layer *self)
{
    const embedding *state = self->state;
    size_t numbers = self->plan->embedding.numbers, stride = self->out->stride;
    bool in_order = numbers == self->plan->in.channels;
    for (size_t i = 0; !in_order && i < net->chunk.count; i++)
        for (size_t j = 0; j < numbers; j++)
            state->ungated[i * stride + j] = row_of(self->in, i)[state->sources[j]];
    for (size_t i = 0; i < net->chunk.count; i++) {
        const real *from = in_order ? row_of(self->in, i) : state->ungated + i * stride;
        /* Backwards, so that what runs past the end of one copy lands where the next is yet to be. */
        for (size_t j = round_up(numbers, LANES); j > 0; j -= LANES) {
            vector z = clip_softly(load(from + j - LANES));
            for (size_t first = 0; first < state->clipped; first += numbers)
                store(state->arguments + i * stride + first + j - LANES, z);
        }
    }
}

/* Any value that is no code of its category counts as the last. */
static void look_up(const network *net, const layer *self, const real *vectors)
{
    const embedding *state = self->state;
    const embedding_sizes *sizes = &self->plan->embedding;
    const size_t *sources = state->sources + sizes->numbers + sizes->trends;
    for (size_t i = 0; i < net->chunk.count; i++)
        for (size_t c = 0; c < sizes->categories; c++) {
            real value = row_of(self->in, i)[sources[c]];
            size_t first = state->first_codes[c], last = state->first_codes[c + 1] - 1;
            size_t code = value >= 0 && value < (real)(last - first) ? first + (size_t)(int32_t)value : last;
            state->codes[i * sizes->categories + c] = code;
            __builtin_prefetch(vectors + code * sizes->vector_size);
        }
    for (size_t i = 0; i < net->chunk.count; i++) {
        real *to = state->ungated + i * self->out->stride + state->plain;
        for (size_t c = 0; c < sizes->categories; c++)
            for (size_t k = 0; k < sizes->vector_size; k += 4, to += 4)
                memcpy(to, vectors + state->codes[i * sizes->categories + c] * sizes->vector_size + k,
                       4 * sizeof(real));
    }
}

static void forward(network *net, layer *self, const void *parameters)
{
    const embedding *state = self->state;
    const embedding_sizes *sizes = &self->plan->embedding;
    const real *x = parameters, *gates = x + self->parameters[EMBEDDING_GATES].first,
               *frequencies = x + self->parameters[EMBEDDING_FREQUENCIES].first,
               *phases = x + self->parameters[EMBEDDING_PHASES].first;
    size_t stride = self->out->stride, rows = net->chunk.count;
    read_numbers(net, self);
    for (size_t j = 0; j < state->clipped; j += LANES) {
        lane_bits is_wave = lane_numbers() + (real_bits)j < (real_bits)state->waves,
                  is_number = lane_numbers() + (real_bits)j < (real_bits)state->clipped;
        for (size_t place = j; place < rows * stride; place += stride) {
            vector z = load(state->arguments + place), slope;
            if (j < state->waves) {
                z = choose(is_wave, sine_of_turns(load(frequencies + j) * z + load(phases + j), &slope), z);
                store(state->slopes + place, keep(is_wave, slope));
            }
            store(state->ungated + place, keep(is_number, z));
        }
    }
    for (size_t t = 0; t < sizes->trends; t++)
        for (size_t i = 0; i < rows; i++)
            state->ungated[i * stride + state->clipped + t] =
                row_of(self->in, i)[state->sources[sizes->numbers + t]];
    look_up(net, self, x + self->parameters[EMBEDDING_VECTORS].first);
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < self->plan->out.channels; j += LANES)
            store(row_of(self->out, i) + j, load(gates + j) * load(state->ungated + i * stride + j));
}

/* The root mean square of the derivatives of a row's loss by its scores. A penalty in proportion to it, as in
 * the square-root lasso, suits any level of noise, and fades where the labels can be fitted exactly. */
static double size_of_errors(const network *net)
{
    const activations *errors = net->layers[net->layer_count - 1].deltas;
    size_t outputs = net->base.spec.loss.outputs;
    double squares = 0;
    for (size_t i = 0; i < net->chunk.count; i++)
        for (size_t k = 0; k < outputs; k++)
            squares += (double)row_of(errors, i)[k] * (double)row_of(errors, i)[k];
    return sqrt(squares * (double)net->chunk.count);
}

static void collect_vectors(const network *net, const layer *self, const real *gates)
{
    embedding *state = self->state;
    size_t categories = self->plan->embedding.categories, size = self->plan->embedding.vector_size;
    while (state->used_count > 0)
        state->slots[state->used[--state->used_count]] = 0;
    for (size_t i = 0; i < net->chunk.count; i++)
        for (size_t c = 0, place = state->plain; c < categories; c++, place += size) {
            size_t code = state->codes[i * categories + c];
            if (!state->slots[code]) {
                memset(state->used_gradients + state->used_count * size, 0, size * sizeof(real));
                state->used[state->used_count++] = code;
                state->slots[code] = (uint32_t)state->used_count;
            }
            real *restrict sum = state->used_gradients + (state->slots[code] - 1) * size;
            const real *deltas = row_of(self->deltas, i) + place;
            for (size_t k = 0; k < size; k++)
                sum[k] += deltas[k] * gates[place + k];
        }
}

static void backward_input(network *net, layer *self, const void *parameters)
{
    const embedding *state = self->state;
    const real *gates = (const real *)parameters + self->parameters[EMBEDDING_GATES].first,
               *deltas = self->deltas->values;
    size_t stride = self->out->stride, end = net->chunk.count * stride, width = self->plan->out.channels;
    real penalty = (real)(net->base.spec.gate_l1 * size_of_errors(net));
    for (size_t j = 0; j < width; j += LANES) {
        vector gate = load(gates + j), by_gate = {0}, by_frequency = {0}, by_phase = {0};
        for (size_t place = j; place < end; place += stride)
            by_gate += load(deltas + place) * load(state->ungated + place);
        for (size_t place = j; j < state->waves && place < end; place += stride) {
            vector change = load(deltas + place) * load(state->slopes + place);
            by_phase += change;
            by_frequency += change * load(state->arguments + place);
        }
        store(state->gradients[EMBEDDING_GATES] + j,
              by_gate + keep(gate > 0, splat(penalty)) - keep(gate < 0, splat(penalty)));
        store(state->gradients[EMBEDDING_FREQUENCIES] + j, by_frequency * gate);
        store(state->gradients[EMBEDDING_PHASES] + j, by_phase * gate);
    }
    collect_vectors(net, self, gates);
}

static void backward_parameters(network *net, layer *self, update *step)
{
    (void)net;
    const embedding *state = self->state;
    size_t size = self->plan->embedding.vector_size;
    for (size_t k = 0; k < COUNT_OF(state->gradients); k++)
        update_range(step, self->parameters[k].first, self->parameters[k].outputs, state->gradients[k],
                     false);
    for (size_t k = 0; k < state->used_count; k++)
        update_range(step, self->parameters[EMBEDDING_VECTORS].first + state->used[k] * size, size,
                     state->used_gradients + k * size, false);
}

const layer_operations VARIANT(embedding_layer) = {.setup = setup,
                                                   .forward = forward,
                                                   .backward_input = backward_input,
                                                   .backward_parameters = backward_parameters};
