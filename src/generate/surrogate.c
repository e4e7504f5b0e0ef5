/* A stand-in for a simulation: eight parameters give a smooth profile at 64 points. */
#include "generate/synthetic.h"
#include <math.h>

enum { PARAMETERS = 8, POINTS = 64 };

static void lay_out_profile(synthetic *source, const settings *s, error *err)
{
    (void)s, (void)err;
    source->layout.targets = POINTS;
}

/* p is uniform on [0, 1]^8, and the points z are even on [0, 1]. */
static void draw_profile(const synthetic *source, random_stream *stream, drawn_row *row)
{
    double *p = row->values;
    for (size_t j = 0; j < PARAMETERS; j++)
        p[j] = random_uniform(stream);
    for (size_t k = 0; k < POINTS; k++) {
        double z = (double)k / (POINTS - 1);
        double peak = (0.5 + p[0]) * exp(-(z - p[1]) * (z - p[1]) / (0.01 + 0.05 * p[2]));
        double wave = 0.3 * p[3] * sin(2 * M_PI * ((1 + 2 * p[4]) * z + p[5]));
        double ramp = p[6] * pow(z, 1 + p[7]);
        row->labels[k] = peak + wave + ramp + (source->noise > 0 ? source->noise * random_normal(stream) : 0);
    }
}

const synthetic_kind surrogate_kind = {"surrogate", .features = PARAMETERS, .lay_out = lay_out_profile,
                                       .draw_row = draw_profile};
