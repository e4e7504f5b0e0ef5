/* A parallel-beam scan of the Shepp-Logan phantom. An unknown is a pixel, row by row from the top. A row is a
 * ray, angle by angle over half a turn, and holds the length of its path through each pixel, whose side is 1.
 */
#include "base/memory.h"
#include "generate/synthetic.h"
#include <math.h>

enum { USUAL_SCAN_SIDE = 64, MOST_SAMPLED_RAYS = 20000 };

/* On the square from -1 to 1, with the higher contrasts that are usual for display. Angles are in degrees. */
static const struct phantom_ellipse {
    double density, half_width, half_height, x, y, angle;
} ellipses[] = {
    {1, 0.69, 0.92, 0, 0, 0},          {-0.8, 0.6624, 0.874, 0, -0.0184, 0},
    {-0.2, 0.11, 0.31, 0.22, 0, -18},  {-0.2, 0.16, 0.41, -0.22, 0, 18},
    {0.1, 0.21, 0.25, 0, 0.35, 0},     {0.1, 0.046, 0.046, 0, 0.1, 0},
    {0.1, 0.046, 0.046, 0, -0.1, 0},   {0.1, 0.046, 0.023, -0.08, -0.605, 0},
    {0.1, 0.023, 0.023, 0, -0.606, 0}, {0.1, 0.023, 0.046, 0.06, -0.605, 0},
};

static void draw_phantom(const struct scan_geometry *scan, double *pixels)
{
    for (const struct phantom_ellipse *e = ellipses; e < ellipses + COUNT_OF(ellipses); e++) {
        double cosine = cos(e->angle * M_PI / 180), sine = sin(e->angle * M_PI / 180);
        for (size_t i = 0; i < scan->height; i++)
            for (size_t j = 0; j < scan->width; j++) {
                double x = (double)(2 * j + 1) / (double)scan->width - 1 - e->x,
                       y = 1 - (double)(2 * i + 1) / (double)scan->height - e->y;
                double along = (x * cosine + y * sine) / e->half_width,
                       across = (y * cosine - x * sine) / e->half_height;
                double *pixel = &pixels[i * scan->width + j];
                if (along * along + across * across <= 1)
                    *pixel =
                        round(10 * (*pixel + e->density)) / 10 + 0.0; /* so that densities cancel exactly */
            }
    }
}

/* The interval of t in which start + t slope lies between `low` and low + 1. A ray along an edge counts for
 * the pixel after it. */
static void cross_strip(double start, double slope, double low, double t[2])
{
    if (fabs(slope) < 1e-12) {
        bool inside = start + 1e-9 >= low && start + 1e-9 < low + 1;
        t[0] = inside ? -1e9 : 0;
        t[1] = inside ? 1e9 : 0;
        return;
    }
    t[0] = (low + (slope < 0) - start) / slope;
    t[1] = (low + (slope > 0) - start) / slope;
}

/* Fills in the row, and returns its product with the phantom. Coordinates run right and down from the top
 * left corner. */
static double trace_ray(const synthetic *source, drawn_row *row)
{
    const struct scan_geometry *scan = &source->scan;
    size_t view = (size_t)row->number / scan->rays, ray = (size_t)row->number % scan->rays;
    double angle = M_PI * (double)view / (double)scan->angles,
           offset = (double)ray - (double)(scan->rays - 1) / 2, sum = 0;
    double x = (double)scan->width / 2 + offset * cos(angle),
           y = (double)scan->height / 2 - offset * sin(angle);
    double right = sin(angle), down = cos(angle), in_row[2], in_column[2];
    row->count = 0;
    for (size_t i = 0; i < scan->height; i++) {
        cross_strip(y, down, (double)i, in_row);
        double first = fmax(x + in_row[0] * right - 1e-6, 0),
               last = fmin(x + in_row[1] * right + 1e-6, (double)scan->width - 0.5);
        for (size_t j = (size_t)first; in_row[0] < in_row[1] && (double)j <= last; j++) {
            cross_strip(x, right, (double)j, in_column);
            double length = fmin(in_row[1], in_column[1]) - fmax(in_row[0], in_column[0]);
            if (length < 1e-9)
                continue;
            row->columns[row->count] = (int32_t)(i * scan->width + j);
            row->values[row->count++] = length;
            sum += length * source->coefficients[i * scan->width + j];
        }
    }
    return sum;
}

/* The noise is a share of the rays' root mean square, which in a large scan comes from a sample of them. */
static void measure_rays(synthetic *source, error *err)
{
    drawn_row row = {.values = allocate(source->draws, sizeof(double), err),
                     .columns = allocate(source->draws, sizeof(int32_t), err)};
    int64_t count = MIN(source->rows, MOST_SAMPLED_RAYS);
    shuffle order = shuffle_start((uint64_t)source->rows, 0, "rays", 0);
    double squares = 0;
    for (int64_t k = 0; k < count && !failed(err); k++) {
        row.number = (int64_t)shuffle_at(&order, (uint64_t)k);
        squares += pow(trace_ray(source, &row), 2);
    }
    source->scan.deviation = source->noise * sqrt(squares / (double)count);
    free(row.values);
    free(row.columns);
}

static void lay_out_scan(synthetic *source, const settings *s, error *err)
{
    count_list given = s->has.image_shape ? s->image_shape : (count_list){1, {USUAL_SCAN_SIDE}};
    if (given.count > 2) {
        fail(err, EASGD_ERR_INPUT, "--shape of a scan is a height and a width, such as 64,64");
        return;
    }
    struct scan_geometry *scan = &source->scan;
    scan->height = (size_t)given.items[0];
    scan->width = (size_t)given.items[given.count - 1];
    scan->angles = s->has.angles ? (size_t)s->angles : MAX(scan->height, scan->width);
    /* Rays are a pixel apart and cover the diagonal. At the first angle they run down the middles of the
     * columns. */
    scan->rays = (size_t)ceil(hypot((double)scan->height, (double)scan->width));
    scan->rays += (scan->rays + scan->width) % 2;
    source->rows = (int64_t)(scan->angles * scan->rays);
    source->width = scan->height * scan->width;
    source->draws = scan->height + scan->width;
    source->outputs = 1;
    source->coefficients = allocate(source->width, sizeof(double), err);
    source->intercept = allocate(1, sizeof(double), err);
    if (failed(err))
        return;
    draw_phantom(scan, source->coefficients);
    measure_rays(source, err);
}

static void draw_ray(const synthetic *source, random_stream *stream, drawn_row *row)
{
    *row->labels = trace_ray(source, row) + source->scan.deviation * random_normal(stream);
}

const synthetic_kind tomography_kind = {"tomography", .noise = 0.02, .lay_out = lay_out_scan,
                                        .draw_row = draw_ray};
