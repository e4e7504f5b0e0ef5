/* Batch normalisation (Ioffe and Szegedy, 2015): each channel by its mean and variance over all rows and
 * pixels. A step uses those of its batch, and scoring those in the parameters. */
#include "model/normalisation.h"

/* The loops run over strips of whole pixels and about so many values, with each channel's constants repeated
 * along them. So they fill the vectors for any number of channels. */
enum { STRIP_VALUES = 256 };

typedef struct batch_norm {
    size_t channels, strip;
    real *mean, *first, *second, *third; /* strip values each */
    double *inverse_deviation;           /* channels */
    real *gradient;
    double measured, *measured_sums, *measured_squares; /* values a channel; and its moments, times those */
} batch_norm;

static void setup(network *net, layer *self, error *err)
{
    batch_norm *norm = self->state = network_own(net, 1, sizeof *norm, err);
    if (!norm)
        return;
    size_t channels = norm->channels = self->plan->out.channels;
    norm->strip = channels * MIN(volume_pixels(self->plan->out), round_up(STRIP_VALUES / channels + 1, 4));
    real **strips[] = {&norm->mean, &norm->first, &norm->second, &norm->third};
    for (size_t k = 0; k < COUNT_OF(strips); k++)
        *strips[k] = network_own(net, norm->strip, sizeof(real), err);
    norm->inverse_deviation = network_own(net, channels, sizeof(double), err);
    norm->measured_sums = network_own(net, channels, sizeof(double), err);
    norm->measured_squares = network_own(net, channels, sizeof(double), err);
    norm->gradient = network_own(net, 2 * self->parameters->count, sizeof(real), err);
}

static void set_channel(const batch_norm *norm, real *strip, size_t channel, double value)
{
    for (size_t j = channel; j < norm->strip; j += norm->channels)
        strip[j] = (real)value;
}

static double sum_channel(const batch_norm *norm, const real *strip, size_t channel)
{
    double sum = 0;
    for (size_t j = channel; j < norm->strip; j += norm->channels)
        sum += strip[j];
    return sum;
}

#define FOR_EACH_STRIP(at, count, self, norm)                                                                \
    for (size_t at = 0, count, all = volume_size((self)->plan->out); (count = MIN(all - at, (norm)->strip)); \
         at += count)

/* sums += a; products += a (b - mean). With `centred`, a is b - mean too. */
INLINE void add_moments(bool centred, size_t count, const real *restrict a, const real *restrict b,
                        const real *restrict mean, real *restrict sums, real *restrict products)
{
    for (size_t j = 0; j < count; j++) {
        real offset = b[j] - mean[j], factor = centred ? offset : a[j];
        sums[j] += factor;
        products[j] += factor * offset;
    }
}

static void clear_moments(batch_norm *norm)
{
    memset(norm->first, 0, norm->strip * sizeof(real));
    memset(norm->second, 0, norm->strip * sizeof(real));
}

static double values_a_channel(const network *net, const layer *self)
{
    return (double)(net->chunk.count * volume_pixels(self->plan->out));
}

/* The sums are around the first pixel, so that a large mean cancels no digits. */
static void take_batch_moments(const network *net, layer *self)
{
    batch_norm *norm = self->state;
    double count = values_a_channel(net, self);
    for (size_t c = 0; c < norm->channels; c++)
        set_channel(norm, norm->mean, c, row_of(self->in, 0)[c]);
    clear_moments(norm);
    for (size_t i = 0; i < net->chunk.count; i++)
        FOR_EACH_STRIP (at, length, self, norm)
            add_moments(true, length, NULL, row_of(self->in, i) + at, norm->mean, norm->first, norm->second);
    for (size_t c = 0; c < norm->channels; c++) {
        double offset = sum_channel(norm, norm->first, c) / count, mean = norm->mean[c] + offset;
        double variance = sum_channel(norm, norm->second, c) / count - offset * offset;
        variance = variance < 0 ? 0 : variance;
        set_channel(norm, norm->mean, c, mean);
        norm->inverse_deviation[c] = 1 / sqrt(variance + NORM_EPSILON);
        if (net->pass == PASS_MEASURING) {
            norm->measured_sums[c] += count * mean;
            norm->measured_squares[c] += count * (variance + mean * mean);
        }
    }
    norm->measured += net->pass == PASS_MEASURING ? count : 0;
}

static void normalise(size_t count, const real *restrict in, const real *restrict mean,
                      const real *restrict gain, const real *restrict offset, real *restrict out)
{
    for (size_t j = 0; j < count; j++)
        out[j] = (in[j] - mean[j]) * gain[j] + offset[j];
}

static void forward(network *net, layer *self, const void *parameters)
{
    batch_norm *norm = self->state;
    const real *x = parameters;
    if (net->pass != PASS_SCORING)
        take_batch_moments(net, self);
    for (size_t c = 0; c < norm->channels; c++) {
        if (net->pass == PASS_SCORING) {
            set_channel(norm, norm->mean, c, x[self->parameters[NORM_MEANS].first + c]);
            norm->inverse_deviation[c] =
                1 / sqrt(fabs(x[self->parameters[NORM_VARIANCES].first + c]) + NORM_EPSILON);
        }
        set_channel(norm, norm->first, c,
                    x[self->parameters[NORM_SCALES].first + c] * norm->inverse_deviation[c]);
        set_channel(norm, norm->second, c, x[self->parameters[NORM_OFFSETS].first + c]);
    }
    for (size_t i = 0; i < net->chunk.count; i++) {
        FOR_EACH_STRIP (at, length, self, norm)
            normalise(length, row_of(self->in, i) + at, norm->mean, norm->first, norm->second,
                      row_of(self->out, i) + at);
        activate_row(net, self, i, NULL);
    }
}

/* back = first x (deltas - third) + second x (in - mean) */
static void propagate(size_t count, const batch_norm *norm, const real *restrict deltas,
                      const real *restrict in, real *restrict back)
{
    const real *restrict mean = norm->mean, *restrict first = norm->first, *restrict second = norm->second,
                         *restrict third = norm->third;
    for (size_t j = 0; j < count; j++)
        back[j] = first[j] * (deltas[j] - third[j]) + second[j] * (in[j] - mean[j]);
}

static void backward_input(network *net, layer *self, const void *parameters)
{
    batch_norm *norm = self->state;
    const real *scales = (const real *)parameters + self->parameters[NORM_SCALES].first;
    double count = values_a_channel(net, self);
    clear_moments(norm);
    for (size_t i = 0; i < net->chunk.count; i++) {
        deactivate_row(self, i);
        FOR_EACH_STRIP (at, length, self, norm)
            add_moments(false, length, row_of(self->deltas, i) + at, row_of(self->in, i) + at, norm->mean,
                        norm->first, norm->second);
    }
    for (size_t c = 0; c < norm->channels; c++) {
        double inverse = norm->inverse_deviation[c], gain = scales[c] * inverse;
        double by_offset = sum_channel(norm, norm->first, c),
               by_scale = sum_channel(norm, norm->second, c) * inverse;
        norm->gradient[c] = (real)by_scale;
        norm->gradient[self->parameters->count + c] = (real)by_offset;
        set_channel(norm, norm->first, c, gain);
        set_channel(norm, norm->second, c, -gain * inverse * by_scale / count);
        set_channel(norm, norm->third, c, by_offset / count);
    }
    for (size_t i = net->chunk.count; self->back && i-- > 0;) /* the last rows are still in cache */
        FOR_EACH_STRIP (at, length, self, norm)
            propagate(length, norm, row_of(self->deltas, i) + at, row_of(self->in, i) + at,
                      row_of(self->back, i) + at);
}

static void backward_parameters(network *net, layer *self, update *step)
{
    (void)net;
    give_norm_gradient(self, ((batch_norm *)self->state)->gradient, step);
}

static void finish_measuring(layer *self, void *parameters)
{
    batch_norm *norm = self->state;
    real *x = parameters;
    for (size_t c = 0; c < norm->channels; c++) {
        double mean = norm->measured_sums[c] / norm->measured;
        x[self->parameters[NORM_MEANS].first + c] = (real)mean;
        x[self->parameters[NORM_VARIANCES].first + c] =
            (real)fabs(norm->measured_squares[c] / norm->measured - mean * mean);
        norm->measured_sums[c] = norm->measured_squares[c] = 0;
    }
    norm->measured = 0;
}

const layer_operations VARIANT(batch_norm_layer) = {.setup = setup,
                                                    .forward = forward,
                                                    .backward_input = backward_input,
                                                    .backward_parameters = backward_parameters,
                                                    .finish_measuring = finish_measuring};
