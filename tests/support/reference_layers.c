/* Each kind of layer by its definition. */
#include "support/reference_layers.h"

#include "base/random.h"
#include <math.h>

enum { WEIGHTS, BIASES };
enum { SCALES, OFFSETS, MEANS, VARIANCES };

static size_t output_count(const reference_layer *self)
{
    return self->context->rows * volume_size(self->out.shape);
}

static void note_margin(const reference_layer *self, double gap)
{
    if (gap != 0)
        self->context->margin = fmin(self->context->margin, fabs(gap));
}

/* out[to] += gain x from[at] */
static void add_scaled(const reference_layer *self, bool backward, tensor from, size_t at, double gain,
                       size_t to)
{
    if (backward)
        from.derivatives[at] += gain * self->out.derivatives[to];
    else
        self->out.values[to] += gain * from.values[at];
}

/* out[to] += the sum over k < count of weights[first + k] x in[at + k] */
static void add_weighted(const reference_layer *self, bool backward, size_t count, size_t first, size_t at,
                         size_t to)
{
    const double *weights = self->parameters[WEIGHTS] + first, *in = self->in.values + at;
    double sum = 0, delta = self->out.derivatives[to];
    for (size_t k = 0; !backward && k < count; k++)
        sum += weights[k] * in[k];
    self->out.values[to] += sum;
    for (size_t k = 0; backward && k < count; k++) {
        self->gradients[WEIGHTS][first + k] += delta * in[k];
        self->in.derivatives[at + k] += delta * weights[k];
    }
}

static void add_biases(const reference_layer *self, bool backward)
{
    tensor biases = {.values = self->parameters[BIASES], .derivatives = self->gradients[BIASES]};
    for (size_t to = 0; biases.values && to < output_count(self); to++)
        add_scaled(self, backward, biases, to % self->out.shape.channels, 1, to);
}

void reference_dense(const reference_layer *self, bool backward)
{
    size_t inputs = volume_size(self->in.shape), outputs = self->out.shape.channels;
    for (size_t i = 0; i < self->context->rows; i++)
        for (size_t j = 0; j < outputs; j++)
            add_weighted(self, backward, inputs, j * inputs, i * inputs, i * outputs + j);
    add_biases(self, backward);
}

static const size_t OUTSIDE = SIZE_MAX;

/* The place in `in` of the first channel under place `k` of the window of pixel `pixel` of the whole batch.
 */
static size_t under_window(const reference_layer *self, size_t pixel, size_t k)
{
    const sliding_window *window = self->window;
    volume in = self->in.shape, out = self->out.shape;
    size_t row = pixel / volume_pixels(out);
    size_t down = pixel / out.width % out.height * window->stride[0] + k / window->size[1];
    size_t across = pixel % out.width * window->stride[1] + k % window->size[1];
    if (down < window->before[0] || down >= window->before[0] + in.height || across < window->before[1] ||
        across >= window->before[1] + in.width)
        return OUTSIDE;
    return ((row * in.height + down - window->before[0]) * in.width + across - window->before[1]) *
           in.channels;
}

/* The weights are outputs x kernel height x kernel width x inputs. */
void reference_convolution(const reference_layer *self, bool backward)
{
    size_t inputs = self->in.shape.channels, outputs = self->out.shape.channels,
           area = window_area(self->window);
    for (size_t pixel = 0; pixel < output_count(self) / outputs; pixel++)
        for (size_t k = 0; k < area; k++) {
            size_t at = under_window(self, pixel, k);
            for (size_t j = 0; at != OUTSIDE && j < outputs; j++)
                add_weighted(self, backward, inputs, (j * area + k) * inputs, at, pixel * outputs + j);
        }
    add_biases(self, backward);
}

void reference_max_pool(const reference_layer *self, bool backward)
{
    size_t channels = self->out.shape.channels;
    for (size_t to = 0; to < output_count(self); to++) {
        size_t best = under_window(self, to / channels, 0) + to % channels;
        for (size_t k = 1; k < window_area(self->window); k++) {
            size_t at = under_window(self, to / channels, k) + to % channels;
            note_margin(self, self->in.values[at] - self->in.values[best]);
            best = self->in.values[at] > self->in.values[best] ? at : best;
        }
        add_scaled(self, backward, self->in, best, 1, to);
    }
}

void reference_average_pool(const reference_layer *self, bool backward)
{
    size_t channels = self->out.shape.channels, area = window_area(self->window);
    for (size_t to = 0; to < output_count(self); to++)
        for (size_t k = 0; k < area; k++)
            add_scaled(self, backward, self->in, under_window(self, to / channels, k) + to % channels,
                       1 / (double)area, to);
}

/* The values that are normalised together: those at first, first + step... up to `end`. */
typedef struct group {
    size_t first, step, end;
    double count, mean, variance;
} group;

static group group_of(const reference_layer *self, size_t first, size_t step, size_t count)
{
    group made = {first, step, first + step * count, .count = (double)count};
    for (size_t at = first; at < made.end; at += step)
        made.mean += self->in.values[at];
    made.mean /= made.count;
    for (size_t at = first; at < made.end; at += step)
        made.variance += pow(self->in.values[at] - made.mean, 2) / made.count;
    return made;
}

/* out = scale n + offset, where n = (in - mean) / deviation. With u the derivative by n, that by `in` is
 * (u - mean(u) - n mean(u n)) / deviation. */
static void normalise(const reference_layer *self, bool backward, group of)
{
    size_t channels = self->out.shape.channels;
    const double *scales = self->parameters[SCALES], *deltas = self->out.derivatives;
    double deviation = sqrt(of.variance + 1e-5), mean_u = 0, mean_u_n = 0;
    for (size_t at = of.first; at < of.end; at += of.step) {
        size_t c = at % channels;
        double n = (self->in.values[at] - of.mean) / deviation;
        if (!backward) {
            self->out.values[at] = scales[c] * n + self->parameters[OFFSETS][c];
            continue;
        }
        self->gradients[SCALES][c] += deltas[at] * n;
        self->gradients[OFFSETS][c] += deltas[at];
        mean_u += deltas[at] * scales[c] / of.count;
        mean_u_n += deltas[at] * scales[c] * n / of.count;
    }
    for (size_t at = of.first; backward && at < of.end; at += of.step) {
        double n = (self->in.values[at] - of.mean) / deviation;
        self->in.derivatives[at] += (deltas[at] * scales[at % channels] - mean_u - n * mean_u_n) / deviation;
    }
}

void reference_batch_norm(const reference_layer *self, bool backward)
{
    size_t channels = self->out.shape.channels;
    for (size_t c = 0; c < channels; c++) {
        group channel = group_of(self, c, channels, output_count(self) / channels);
        if (self->context->pass == REFERENCE_MEASURING) {
            self->parameters[MEANS][c] = channel.mean;
            self->parameters[VARIANCES][c] = channel.variance;
        } else if (self->context->pass == REFERENCE_SCORING) {
            channel.mean = self->parameters[MEANS][c];
            channel.variance = self->parameters[VARIANCES][c];
        }
        normalise(self, backward, channel);
    }
}

void reference_layer_norm(const reference_layer *self, bool backward)
{
    for (size_t first = 0; first < output_count(self); first += self->out.shape.channels)
        normalise(self, backward, group_of(self, first, 1, self->out.shape.channels));
}

static double activate(activation_kind kind, double z, double *slope)
{
    if (kind == ACTIVATION_GELU) {
        double root = sqrt(2 / M_PI), t = tanh(root * (z + 0.044715 * z * z * z));
        *slope = (1 + t) / 2 + z / 2 * (1 - t * t) * root * (1 + 3 * 0.044715 * z * z);
        return z / 2 * (1 + t);
    }
    if (kind == ACTIVATION_SILU) {
        double gate = 1 / (1 + exp(-z));
        *slope = gate * (1 + z * (1 - gate));
        return z * gate;
    }
    if (kind == ACTIVATION_TANH) {
        *slope = pow(cosh(z), -2);
        return tanh(z);
    }
    *slope = z > 0;
    return fmax(z, 0);
}

void reference_activation(const reference_layer *self, bool backward)
{
    activation_kind kind = self->context->spec->plan->request.activation;
    for (size_t at = 0; at < output_count(self); at++) {
        double slope;
        self->out.values[at] = activate(kind, self->in.values[at], &slope);
        if (kind == ACTIVATION_RELU)
            note_margin(self, self->in.values[at]);
        if (backward)
            self->in.derivatives[at] += slope * self->out.derivatives[at];
    }
}

/* The draws have to be the model's own: 16 bits for each value, from a stream for the layer and the position.
 */
void reference_dropout(const reference_layer *self, bool backward)
{
    const reference_context *context = self->context;
    size_t width = volume_size(self->out.shape);
    double rate = context->pass == REFERENCE_TRAINING ? floor(self->plan->rate * 0x1p16) / 0x1p16 : 0;
    uint64_t seed = context->spec->seed + (uint64_t)(self->plan - context->spec->plan->layers), bits = 0;
    for (size_t i = 0; i < context->rows; i++) {
        random_stream stream = random_start(seed, "dropout", (uint64_t)context->position + i);
        for (size_t j = 0; j < width; j++) {
            bits = j % 4 ? bits >> 16 : random_bits(&stream);
            bool kept = (uint16_t)bits / 0x1p16 >= rate;
            add_scaled(self, backward, self->in, i * width + j, kept / (1 - rate), i * width + j);
        }
    }
}

void reference_join(const reference_layer *self, bool backward)
{
    for (size_t at = 0; at < output_count(self); at++) {
        add_scaled(self, backward, self->in, at, 1, at);
        add_scaled(self, backward, self->skipped, at, 1, at);
    }
}

/* One value of an embedding's output, before its gate. Backward, returns the derivative by that value. */
static double pass_gate(const reference_layer *self, bool backward, size_t row, size_t place, double value)
{
    size_t at = row * self->out.shape.channels + place;
    double gate = self->parameters[EMBEDDING_GATES][place];
    if (!backward) {
        self->out.values[at] = gate * value;
        return 0;
    }
    self->gradients[EMBEDDING_GATES][place] += self->out.derivatives[at] * value;
    return self->out.derivatives[at] * gate;
}

static void embed_number(const reference_layer *self, bool backward, size_t row, size_t number, double value)
{
    const embedding_sizes *sizes = &self->plan->embedding;
    double z = value / hypot(1, value / 3);
    size_t place = number;
    for (size_t wave = 0; wave < sizes->waves; wave++, place += sizes->numbers) {
        double angle =
            2 * M_PI *
            (self->parameters[EMBEDDING_FREQUENCIES][place] * z + self->parameters[EMBEDDING_PHASES][place]);
        double by_phase = pass_gate(self, backward, row, place, sin(angle)) * 2 * M_PI * cos(angle);
        self->gradients[EMBEDDING_PHASES][place] += by_phase;
        self->gradients[EMBEDDING_FREQUENCIES][place] += by_phase * z;
    }
    pass_gate(self, backward, row, place, z);
}

void reference_embedding(const reference_layer *self, bool backward)
{
    const embedding_sizes *sizes = &self->plan->embedding;
    size_t width = self->in.shape.channels, size = sizes->vector_size;
    for (size_t i = 0; i < self->context->rows; i++) {
        size_t number = 0, trend = (sizes->waves + 1) * sizes->numbers, place = trend + sizes->trends,
               first = 0;
        for (size_t j = 0; j < width; j++) {
            input_value kind = self->context->spec->plan->request.values[j];
            double value = self->in.values[i * width + j];
            for (size_t k = 0; kind.codes && k < size; k++) {
                size_t at = (first + (size_t)value) * size + k;
                self->gradients[EMBEDDING_VECTORS][at] +=
                    pass_gate(self, backward, i, place++, self->parameters[EMBEDDING_VECTORS][at]);
            }
            first += kind.codes;
            if (kind.is_trend)
                pass_gate(self, backward, i, trend++, value);
            else if (!kind.codes)
                embed_number(self, backward, i, number++, value);
        }
    }
}
