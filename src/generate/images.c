/* Images of one figure each, of any size and place. It is as often darker as lighter than its background, so
 * all classes have the same mean image, and a linear model can do little better than guess. */
#include "base/memory.h"
#include "generate/synthetic.h"
#include <math.h>
#include <string.h>

enum {
    CELLS = 5,
    MOST_CHANNELS = 16,
    USUAL_SIDE = 32,
    USUAL_CHANNELS = 3,
    NOISE_BLOCK = 256,
    MOST_NOISE = 128
};

/* In grey levels, chosen so that a figure is within 0 to 255. */
enum { DARKEST_BACKGROUND = 96, BACKGROUNDS = 64, LEAST_CONTRAST = 48, CONTRASTS = 48 };

/* Each is its own mirror image, so that a flip from left to right keeps the class. */
static const char figures[][CELLS][CELLS + 1] = {
    {"#####", "#...#", "#...#", "#...#", "#####"}, /* frame */
    {"..#..", "..#..", "#####", "..#..", "..#.."}, /* plus */
    {"#...#", ".#.#.", "..#..", ".#.#.", "#...#"}, /* cross */
    {"#####", ".....", "#####", ".....", "#####"}, /* bars */
    {"#.#.#", "#.#.#", "#.#.#", "#.#.#", "#.#.#"}, /* posts */
    {"..#..", ".#.#.", "#...#", ".#.#.", "..#.."}, /* diamond */
    {"#####", "..#..", "..#..", "..#..", "..#.."}, /* T */
    {"#...#", "#...#", "#####", "#...#", "#...#"}, /* H */
    {"#...#", "#...#", "#...#", "#...#", "#####"}, /* U */
    {"..#..", "..#..", ".###.", ".###.", "#####"}, /* triangle */
};

static void lay_out_image(synthetic *source, const settings *s, error *err)
{
    count_list given =
        s->has.image_shape ? s->image_shape : (count_list){3, {USUAL_SIDE, USUAL_SIDE, USUAL_CHANNELS}};
    size_t height = (size_t)given.items[0], width = (size_t)given.items[1];
    size_t channels = given.count > 2 ? (size_t)given.items[2] : 1;
    if (given.count < 2 || given.count > 3 || MIN(height, width) < CELLS || channels > MOST_CHANNELS)
        fail(err, EASGD_ERR_INPUT,
             "--shape takes a height and a width of at least %d, and perhaps up to %d channels, such as "
             "32,32,3",
             CELLS, MOST_CHANNELS);
    if (source->classes > COUNT_OF(figures))
        fail(err, EASGD_ERR_INPUT, "images have at most %zu classes, not %zu", COUNT_OF(figures),
             source->classes);
    if (source->noise > MOST_NOISE)
        fail(err, EASGD_ERR_INPUT, "the noise of images is in grey levels, and at most %d", MOST_NOISE);
    source->axes = (row_axes){3, {height, width, channels}};
    source->width = height * width * channels;
    source->type = ELEMENT_U8;
}

/* Repeats the first `unit` bytes up to `size`. */
static void repeat(uint8_t *bytes, size_t unit, size_t size)
{
    for (size_t done = unit; done < size; done *= 2)
        memcpy(bytes + done, bytes, MIN(done, size - done));
}

/* Its side is from 0.4 to 0.6 of the image's shorter one. */
static void paint_figure(const row_axes *axes, size_t label, const uint8_t *colour, random_stream *stream,
                         uint8_t *pixels)
{
    size_t height = axes->sizes[0], width = axes->sizes[1], channels = axes->sizes[2],
           room = MIN(height, width);
    size_t drawn = 2 * room / 5 + random_below(stream, room / 5 + 1), side = MAX(drawn, CELLS);
    size_t top = random_below(stream, height - side + 1), left = random_below(stream, width - side + 1);
    for (size_t i = 0; i < side; i++) {
        const char *cells = figures[label][(2 * i + 1) * CELLS / (2 * side)];
        uint8_t *pixel = pixels + ((top + i) * width + left) * channels;
        for (size_t j = 0, cell = 0; j < side; j++, pixel += channels) {
            cell += (2 * j + 1) * CELLS >= 2 * side * (cell + 1);
            for (size_t c = 0; cells[cell] == '#' && c < channels; c++)
                pixel[c] = colour[c];
        }
    }
}

/* Uniform noise, of which a byte of random bits is enough for a pixel. */
static void add_noise(double deviation, random_stream *stream, size_t count, uint8_t *pixels)
{
    int16_t reach = (int16_t)lround(sqrt(3) * deviation);
    uint8_t bytes[NOISE_BLOCK];
    for (size_t first = 0; reach && first < count; first += NOISE_BLOCK) {
        size_t some = MIN(NOISE_BLOCK, count - first);
        for (size_t i = 0; i < some; i += sizeof(uint64_t))
            memcpy(bytes + i, &(uint64_t){random_bits(stream)}, sizeof(uint64_t));
        for (size_t i = 0; i < some; i++) {
            int16_t offset = (int16_t)((int16_t)((bytes[i] - 128) * reach + 64) >> 7);
            int16_t value = (int16_t)(pixels[first + i] + offset);
            pixels[first + i] = (uint8_t)MIN(MAX(value, 0), UINT8_MAX);
        }
    }
}

static void draw_image(const synthetic *source, random_stream *stream, drawn_row *row)
{
    size_t label = random_below(stream, source->classes), channels = source->axes.sizes[2];
    bool lighter = random_below(stream, 2);
    uint8_t colour[MOST_CHANNELS] = {0};
    for (size_t c = 0; c < channels; c++) {
        uint64_t background = DARKEST_BACKGROUND + random_below(stream, BACKGROUNDS);
        uint64_t contrast = LEAST_CONTRAST + random_below(stream, CONTRASTS);
        row->pixels[c] = (uint8_t)background;
        colour[c] = (uint8_t)(lighter ? background + contrast : background - contrast);
    }
    repeat(row->pixels, channels, row->count);
    paint_figure(&source->axes, label, colour, stream, row->pixels);
    add_noise(source->noise, stream, row->count, row->pixels);
    *row->labels = (double)label;
}

const synthetic_kind images_kind = {"images", .classes = COUNT_OF(figures), .noise = 16,
                                    .lay_out = lay_out_image, .draw_row = draw_image};
