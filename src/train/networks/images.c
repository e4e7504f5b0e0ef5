/* Reads a row's axes as an image, and builds the network of --model cnn. */
#include "train/networks/images.h"

#include "base/memory.h"
#include <stdio.h>

/* An axis this short, beside one several times as long, holds channels. */
enum { MOST_COLOURS = 4, MOST_SIGNAL_CHANNELS = 16, LENGTH_PER_CHANNEL = 4 };

static bool is_signal(size_t length, size_t channels)
{
    return channels <= MOST_SIGNAL_CHANNELS && length >= LENGTH_PER_CHANNEL * channels;
}

/* Two axes are an image, unless the layers or the sizes say that one of them is channels. */
static void read_axes(row_axes axes, bool given, bool one_dimensional, bool guesses, network_request *request)
{
    const size_t *sizes = axes.sizes;
    if (axes.rank == 1) {
        request->image = (volume){1, sizes[0], 1};
    } else if (axes.rank == 3) {
        request->channels_first =
            !given && sizes[0] <= MOST_COLOURS && sizes[2] > MOST_COLOURS && sizes[0] < sizes[1];
        request->image = request->channels_first ? (volume){sizes[1], sizes[2], sizes[0]}
                                                 : (volume){sizes[0], sizes[1], sizes[2]};
    } else if (!given && (one_dimensional || guesses) && is_signal(sizes[1], sizes[0])) {
        request->channels_first = true;
        request->image = (volume){1, sizes[1], sizes[0]};
    } else if (one_dimensional || (guesses && !given && is_signal(sizes[0], sizes[1]))) {
        request->image = sizes[0] > 1 ? (volume){1, sizes[0], sizes[1]} : (volume){1, sizes[1], 1};
    } else {
        request->image = (volume){sizes[0], sizes[1], 1};
    }
}

easgd_status images_find_shape(const count_list *given, const schema *columns, const layer_list *list,
                               bool convolves, network_request *request, error *err)
{
    row_axes axes = columns->axes;
    double size = 1;
    bool one_dimensional = false;
    for (size_t i = 0; i < list->count; i++)
        one_dimensional |= list->items[i].one_dimensional;
    if (given && given->count > COUNT_OF(axes.sizes))
        return fail(err, EASGD_ERR_INPUT, "--shape has %zu sizes, but takes H,W,C, or H,W, or a length",
                    given->count);
    for (size_t i = 0; given && i < given->count; i++) {
        size *= (double)(axes.sizes[i] = (size_t)given->items[i]);
        axes.rank = i + 1;
    }
    if (given && size != (double)columns->width)
        return fail(err, EASGD_ERR_INPUT, "--shape makes %.0f values, but a row has %zu", size,
                    columns->width);
    if (axes.rank < 2 && !given && !one_dimensional && (convolves || layer_list_is_spatial(list)))
        return fail(err, EASGD_ERR_INPUT,
                    "the rows are %zu values with no shape; give --shape H,W[,C] for images, or --shape %zu "
                    "for signals",
                    columns->width, columns->width);
    read_axes(axes.rank > 0 ? axes : (row_axes){1, {columns->width}}, given, one_dimensional,
              list->count == 0, request);
    return EASGD_OK;
}

/* Each stage shrinks the image to a quarter of its pixels and doubles the channels, so that all cost alike.
 */
enum { WIDEST_STAGE = 128, LAST_PIXELS = 16, LARGEST_STEM = 48 * 48, MANY_ROWS = 10000 };

void images_choose_layers(volume image, int64_t rows, bool has_targets, char *out, size_t size)
{
    bool signal = image.height == 1 || image.width == 1;
    size_t channels = rows >= MANY_ROWS ? 32 : 16, used = 0, shrink = signal ? 4 : 2;
    /* A resumed run has only the layers to tell it that the second axis is channels. */
    const char *conv = image.height == 1 ? "conv1d" : "conv";
    const char *kernel = signal && volume_pixels(image) >= LAST_PIXELS ? "k7" : "",
               *pool = signal ? "pool4" : "pool";
    for (bool first = true; first || volume_pixels(image) > LAST_PIXELS; first = false) {
        size_t shortest = signal ? volume_pixels(image) : MIN(image.height, image.width);
        if (shortest < 2 * shrink && !first)
            break;
        bool pools = shortest >= 2 * shrink, large = volume_pixels(image) > LARGEST_STEM;
        used +=
            (size_t)snprintf(out + used, size - used, "%s%zu%s,%s%snorm,", conv,
                             large ? channels / 2 : channels, kernel, pools ? pool : "", pools ? "," : "");
        if (!large)
            used += (size_t)snprintf(out + used, size - used, "%s%zu%s,norm,", conv, channels, kernel);
        image.height = pools ? MAX(image.height / shrink, 1) : image.height;
        image.width = pools ? MAX(image.width / shrink, 1) : image.width;
        channels = large ? channels : MIN(2 * channels, WIDEST_STAGE);
    }
    /* Where a thing is may be what has to be told, so the last pixels are not pooled into one. */
    if (has_targets)
        snprintf(out + used, size - used, "dense128");
    else
        out[used - 1] = 0;
}
