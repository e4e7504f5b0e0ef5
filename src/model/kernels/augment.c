/* Flips and shifts an image before it is standardised. The draws go by the row's place in the run, so they
 * are the same on any worker and after a resume. */
#include "base/random.h"
#include "model/passes.h"

enum { SIDE_PER_SHIFT = 14 }; /* an image moves by up to this part of its side: 2 pixels of 28 or 32 */

static ptrdiff_t draw_shift(size_t side, random_stream *stream)
{
    size_t most = side > 1 ? MAX(side / SIDE_PER_SHIFT, 1) : 0;
    return (ptrdiff_t)random_below(stream, 2 * most + 1) - (ptrdiff_t)most;
}

/* Beyond its edge, an image is mirrored. */
INLINE size_t reflected(ptrdiff_t place, size_t side)
{
    return place < 0 ? (size_t)-place : (size_t)place < side ? (size_t)place : 2 * (side - 1) - (size_t)place;
}

INLINE void copy_line(size_t pixel_bytes, size_t width, ptrdiff_t across, bool flipped, const char *from,
                      char *to)
{
    for (size_t j = 0; j < width; j++)
        memcpy(to + (flipped ? width - 1 - j : j) * pixel_bytes,
               from + reflected((ptrdiff_t)j + across, width) * pixel_bytes, pixel_bytes);
}

/* Flips that alternate by epoch show each row both ways soonest (Jordan, 2024). */
static bool is_flipped(const network *net, size_t row)
{
    const model_spec *spec = &net->base.spec;
    uint64_t epoch = (uint64_t)((net->position + (int64_t)row) / MAX(spec->augment.epoch_rows, 1));
    return spec->augment.flips && (random_mix(spec->seed + (uint64_t)net->chunk.rows[row]) + epoch) % 2;
}

const char *augment_row(const network *net, size_t row, const char *source)
{
    const model_spec *spec = &net->base.spec;
    volume image = spec->plan->request.image;
    size_t planes = spec->plan->request.channels_first ? image.channels : 1;
    size_t pixel_bytes = image.channels / planes * element_size(net->chunk.block->type);
    size_t line_bytes = image.width * pixel_bytes;
    random_stream stream = random_start(spec->seed, "shift", (uint64_t)net->position + row);
    ptrdiff_t down = spec->augment.shifts ? draw_shift(image.height, &stream) : 0;
    ptrdiff_t across = spec->augment.shifts ? draw_shift(image.width, &stream) : 0;
    bool flipped = is_flipped(net, row);
    char *to = net->source_row;
    for (size_t plane = 0; plane < planes; plane++)
        for (size_t i = 0; i < image.height; i++, to += line_bytes) {
            const char *from =
                source + (plane * image.height + reflected((ptrdiff_t)i + down, image.height)) * line_bytes;
            if (pixel_bytes == 1) /* constant sizes spare a call for each pixel */
                copy_line(1, image.width, across, flipped, from, to);
            else if (pixel_bytes == 3)
                copy_line(3, image.width, across, flipped, from, to);
            else if (pixel_bytes == 4)
                copy_line(4, image.width, across, flipped, from, to);
            else
                copy_line(pixel_bytes, image.width, across, flipped, from, to);
        }
    return net->source_row;
}
