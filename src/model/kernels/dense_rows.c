/* Reads a chunk of dense rows: converts them, standardises them and masks what is not zero. */
#include "model/passes.h"

enum { ROWS_AHEAD = 4, FEWEST_ROWS_TO_FOLD = 8, SAMPLED_VALUES = 256 };

INLINE double value_at(element_type type, const void *row, size_t j)
{
    if (type == ELEMENT_U8)
        return ((const uint8_t *)row)[j];
    return type == ELEMENT_F32 ? ((const float *)row)[j] : ((const double *)row)[j];
}

INLINE const char *source_row(const batch *chunk, size_t i, size_t bytes)
{
    return (const char *)chunk->block->values + (size_t)chunk->rows[i] * bytes;
}

/* Judges from values spread over the chunk whether enough are zero to pay for the extra row. */
static bool worth_folding(const network *net)
{
    const batch *chunk = &net->chunk;
    if (!net->centring || chunk->count < FEWEST_ROWS_TO_FOLD || chunk->block->width < 2 * LINE)
        return false;
    size_t width = chunk->block->width, bytes = width * element_size(chunk->block->type), nonzero = 0;
    for (size_t k = 0; k < SAMPLED_VALUES; k++) {
        size_t j = k * width / SAMPLED_VALUES;
        nonzero += value_at(chunk->block->type, source_row(chunk, k % ROWS_AHEAD, bytes), j) !=
                   net->folded.exact_shift[j];
    }
    return product_cost((double)nonzero / SAMPLED_VALUES, net->parameters->padded_outputs) < 1;
}

INLINE void standardise(element_type type, const standardiser *scale, size_t width, const void *from,
                        real *restrict to)
{
    if ((type != ELEMENT_U8 && type != REAL_TYPE) || (type == ELEMENT_U8 && width < LANES)) {
        for (size_t j = 0; j < width; j++)
            to[j] = (real)((value_at(type, from, j) - scale->exact_shift[j]) * scale->exact_factor[j]);
        return;
    }
    const real *shift = scale->shift, *factor = scale->factor, *offset = scale->offset;
    for (size_t next = 0; next < width; next += LANES) {
        size_t j = width < LANES ? 0 : MIN(next, width - LANES); /* the last vector overlaps the one before */
        vector value = type == ELEMENT_U8 ? load_bytes((const uint8_t *)from + j)
                       : width < LANES    ? load_first(from, width)
                                          : load((const real *)from + j);
        store(to + j, (value - load(shift + j)) * load(factor + j) + load(offset + j));
    }
}

INLINE void fetch_row(const char *row, size_t bytes)
{
    for (size_t at = 0; at < MIN(bytes + 63, 4096); at += 64)
        __builtin_prefetch(row + MIN(at, bytes - 1));
}

static void put_channels_last(volume image, const real *from, real *to)
{
    size_t pixels = volume_pixels(image);
    for (size_t c = 0; c < image.channels; c++)
        for (size_t p = 0; p < pixels; p++)
            to[p * image.channels + c] = from[c * pixels + p];
}

INLINE void read_rows(element_type type, network *net, bool masking)
{
    const batch *chunk = &net->chunk;
    const standardiser *scale = net->folding ? &net->folded : &net->plain;
    activations *inputs = net->layers->in;
    size_t width = chunk->block->width, bytes = width * element_size(type), nonzeros = 0;
    bool augments = net->source_row && net->pass == PASS_TRAINING;
    size_t ahead = MAX(ROWS_AHEAD, 1024 / (bytes + 32));
    for (size_t i = 0; i < MIN(ahead, chunk->count); i++)
        fetch_row(source_row(chunk, i, bytes), bytes);
    for (size_t i = 0; i < chunk->count; i++) {
        if (i + ahead < chunk->count)
            fetch_row(source_row(chunk, i + ahead, bytes), bytes);
        const char *source = source_row(chunk, i, bytes);
        standardise(type, scale, width, augments ? augment_row(net, i, source) : source,
                    net->unordered_row ? net->unordered_row : row_of(inputs, i));
        if (net->unordered_row)
            put_channels_last(net->layers->plan->in, net->unordered_row, row_of(inputs, i));
        if (masking)
            nonzeros += mask_row(net, inputs, i, net->parameters->padded_inputs);
    }
    inputs->density = masking ? (double)nonzeros / (double)(chunk->count * width) : 1;
}

/* Shuffled rows lie on pages of their own. Asking for both ends of each lets the page walks overlap. */
INLINE void fetch_pages(const batch *chunk)
{
    size_t bytes = chunk->block->width * element_size(chunk->block->type);
    for (size_t i = 0; bytes > 0 && i < chunk->count; i++) {
        __builtin_prefetch(source_row(chunk, i, bytes), 0, 2);
        __builtin_prefetch(source_row(chunk, i, bytes) + bytes - 1, 0, 2);
    }
}

static void read_dense_rows(network *net)
{
    const panel_matrix *current = net->parameters;
    activations *inputs = net->layers->in;
    fetch_pages(&net->chunk);
    net->folding = worth_folding(net);
    bool masking = inputs->mask && (net->folding || !net->centring);
    if (net->chunk.block->type == ELEMENT_U8)
        read_rows(ELEMENT_U8, net, masking);
    else if (net->chunk.block->type == ELEMENT_F32)
        read_rows(ELEMENT_F32, net, masking);
    else
        read_rows(ELEMENT_F64, net, masking);
    if (net->folding) {
        memcpy(row_of(inputs, net->chunk.count), net->centring, current->padded_inputs * sizeof(real));
        mask_row(net, inputs, net->chunk.count, current->padded_inputs);
    }
}

const network_kernels VARIANT(network_input) = {.read_rows = read_dense_rows};
