/* Gathers a convolution's patches a block at a time, and multiplies them. */
#include "model/patches.h"

enum { BLOCK_PATCHES = 2 * MASK_BITS, FEWEST_VALUES_BY_OUTPUT = 4 * LINE };

void patches_start(network *net, const layer *self, size_t group, bool propagates, patch_matrix *out,
                   error *err)
{
    const sliding_window *window = &self->plan->window;
    const panel_matrix *weights = self->parameters;
    *out = (patch_matrix){.window = *window,
                          .weights = weights,
                          .padded = {window->in.height + window->size[0] - 1,
                                     window->in.width + window->size[1] - 1, window->in.channels},
                          .stride = spread_stride(weights->inputs, LINE),
                          .by_output = weights->inputs >= FEWEST_VALUES_BY_OUTPUT};
    /* Whole vectors are copied, so both have room for one more. */
    out->images = network_own(net, group * volume_size(out->padded) + LANES, sizeof(real), err);
    out->block = network_own(net, BLOCK_PATCHES * out->stride + LANES, sizeof(real), err);
    out->masks = network_own(net, round_up(MAX(weights->padded_inputs, weights->padded_outputs), MASK_BITS),
                             BLOCK_PATCHES / MASK_BITS * sizeof(uint64_t), err);
    if (!self->deltas)
        return;
    out->sums = network_own(net, weights->padded_outputs, out->stride * sizeof(real), err);
    if (!propagates)
        return;
    out->turned = network_own(net, weights->padded_outputs, out->stride * sizeof(real), err);
    out->back_images = network_own(net, group * volume_size(out->padded), sizeof(real), err);
}

/* Where a line of an image starts within its border. */
static real *inner_line(const patch_matrix *self, real *images, size_t image, size_t line)
{
    const volume *padded = &self->padded;
    return images + image * volume_size(*padded) +
           ((line + self->window.before[0]) * padded->width + self->window.before[1]) * padded->channels;
}

void patches_take_images(patch_matrix *self, const activations *from, size_t first, size_t count, bool paired)
{
    size_t length = self->window.in.width * self->window.in.channels;
    for (size_t i = 0; i < count; i += paired ? 2 : 1)
        for (size_t line = 0; line < self->window.in.height; line++) {
            const real *values = row_of(from, first + i) + line * length;
            if (paired)
                pair_rows(length, values, i + 1 < count ? values + from->stride : NULL,
                          inner_line(self, self->images, i / 2, line));
            else
                memcpy(inner_line(self, self->images, i, line), values, length * sizeof(real));
        }
}

/* Copies patches into the block, from the group's `first` on; or, on the way back, adds the block to them. A
 * copy runs past the end of each line of the kernel, into what the next one overwrites or no product reads.
 */
INLINE void move_patches(bool back, const patch_matrix *self, size_t first, size_t count)
{
    const sliding_window window = self->window;
    size_t run = window.size[1] * window.in.channels, line_length = self->padded.width * window.in.channels;
    size_t pixels = volume_pixels(window.out), step = window.stride[1] * window.in.channels,
           stride = self->stride;
    real *patch = self->block;
    for (size_t p = first, end = first + count; p < end;) {
        size_t down = p % pixels / window.out.width, across = p % window.out.width;
        real *corner = (back ? self->back_images : self->images) + p / pixels * volume_size(self->padded) +
                       down * window.stride[0] * line_length + across * step;
        for (; across < window.out.width && p < end; across++, p++, corner += step, patch += stride)
            for (size_t i = 0; i < window.size[0]; i++) {
                real *line = corner + i * line_length, *part = patch + i * run;
                if (back) {
                    size_t j = 0;
                    for (; j + LANES <= run; j += LANES)
                        store(line + j, load(line + j) + load(part + j));
                    for (; j < run; j++)
                        line[j] += part[j];
                } else if (run <= LANES) {
                    store(part, load(line));
                } else {
                    for (size_t j = 0; j < run; j += LANES)
                        store(part + j, load(line + j));
                }
            }
    }
}

static void gather(const patch_matrix *self, size_t first, size_t count)
{
    move_patches(false, self, first, count);
}

/* For a product whose rows are these, with a stride of BLOCK_PATCHES. */
static const uint64_t *mask_rows(const patch_matrix *self, size_t count, const real *rows, size_t width,
                                 size_t stride)
{
    for (size_t p = 0; p < count; p++)
        for (size_t column = 0; column < width; column += MASK_BITS)
            self->masks[column / MASK_BITS * BLOCK_PATCHES + p] =
                mask_word(rows + p * stride + column, width - column);
    return self->masks;
}

void patches_forward(patch_matrix *self, size_t images, const real *x, bool masked, real *outputs)
{
    size_t total = images * volume_pixels(self->window.out), width = self->weights->padded_outputs;
    for (size_t first = 0; first < total; first += BLOCK_PATCHES) {
        size_t count = MIN(total - first, BLOCK_PATCHES);
        gather(self, first, count);
        multiply(&(product){
            .rows = count,
            .depth = self->weights->inputs,
            .columns = width,
            .a = self->block,
            .a_row = self->stride,
            .a_step = 1,
            .mask = masked ? mask_rows(self, count, self->block, self->weights->inputs, self->stride) : NULL,
            .mask_stride = BLOCK_PATCHES,
            .b = x + self->weights->first,
            .b_stride = width,
            .c = outputs + first * width,
            .c_stride = width});
    }
}

void patches_turn_weights(patch_matrix *self, const real *x)
{
    const panel_matrix *weights = self->weights;
    for (size_t j = 0; j < weights->padded_outputs; j += LINE)
        transpose(weights->inputs, x + weights->first + j, weights->padded_outputs,
                  self->turned + j * self->stride, self->stride);
}

void patches_backward(patch_matrix *self, size_t images, const real *deltas, bool masked,
                      const activations *back, size_t first_row)
{
    size_t total = images * volume_pixels(self->window.out), width = self->weights->padded_outputs;
    size_t length = self->window.in.width * self->window.in.channels;
    memset(self->back_images, 0, images * volume_size(self->padded) * sizeof(real));
    for (size_t first = 0; first < total; first += BLOCK_PATCHES, deltas += BLOCK_PATCHES * width) {
        size_t count = MIN(total - first, BLOCK_PATCHES);
        multiply(&(product){.rows = count,
                            .depth = self->weights->outputs,
                            .columns = self->weights->padded_inputs,
                            .a = deltas,
                            .a_row = width,
                            .a_step = 1,
                            .mask = masked ? mask_rows(self, count, deltas, width, width) : NULL,
                            .mask_stride = BLOCK_PATCHES,
                            .b = self->turned,
                            .b_stride = self->stride,
                            .c = self->block,
                            .c_stride = self->stride});
        move_patches(true, self, first, count);
    }
    for (size_t i = 0; i < images; i++)
        for (size_t line = 0; line < self->window.in.height; line++)
            memcpy(row_of(back, first_row + i) + line * length, inner_line(self, self->back_images, i, line),
                   length * sizeof(real));
}

/* For each output channel and each MASK_BITS pixels, a word of those whose delta is not zero. Returns the
 * stride. */
static size_t mask_deltas(const patch_matrix *self, size_t count, const real *deltas)
{
    size_t width = self->weights->padded_outputs, stride = round_up(width, MASK_BITS);
    for (size_t first = 0; first < count; first += MASK_BITS)
        for (size_t column = 0; column < width; column += MASK_BITS) {
            uint64_t words[MASK_BITS];
            size_t pixels = MIN(count - first, MASK_BITS);
            for (size_t p = 0; p < pixels; p++)
                words[p] = mask_word(deltas + (first + p) * width + column, width - column);
            transpose_mask(pixels, words, self->masks + first / MASK_BITS * stride + column);
        }
    return stride;
}

void patches_add_gradient(patch_matrix *self, size_t images, const real *deltas, bool paired, double density)
{
    const panel_matrix *weights = self->weights;
    size_t total = images * volume_pixels(self->window.out), width = weights->padded_outputs;
    bool masked = self->by_output && product_cost(density, weights->padded_inputs) < 1;
    for (size_t first = 0; first < total; first += BLOCK_PATCHES, deltas += BLOCK_PATCHES * width) {
        size_t count = MIN(total - first, BLOCK_PATCHES);
        gather(self, first, count);
        product job = {.rows = weights->inputs,
                       .depth = count,
                       .columns = width,
                       .a = self->block,
                       .a_row = 1,
                       .a_step = self->stride,
                       .b = deltas,
                       .b_stride = width,
                       .c = self->sums,
                       .c_stride = width,
                       .accumulate = self->has_sums,
                       .paired = paired};
        if (self->by_output) {
            job.rows = weights->outputs;
            job.columns = weights->padded_inputs;
            job.a = deltas;
            job.a_step = width;
            job.mask = masked ? self->masks : NULL;
            job.mask_stride = masked ? mask_deltas(self, count, deltas) : 0;
            job.b = self->block;
            job.b_stride = job.c_stride = self->stride;
        }
        multiply(&job);
        self->has_sums = true;
    }
}

void patches_finish_gradient(patch_matrix *self, real *gradient)
{
    const panel_matrix *weights = self->weights;
    size_t width = weights->padded_outputs;
    if (!self->by_output)
        memcpy(gradient, self->sums, weights->count * sizeof(real));
    for (size_t k = 0; self->by_output && k < weights->inputs; k += LINE)
        transpose(weights->outputs, self->sums + k, self->stride, gradient + k * width, width);
    self->has_sums = false;
}
