/* Maximum and average pooling. */
#include "model/pooling.h"

typedef uint16_t choice_vector __attribute__((vector_size(LANES * sizeof(uint16_t)), aligned(2), may_alias));

/* The usual window has a copy of each loop to itself, with constant sizes and whole vectors. */
INLINE bool is_usual(const sliding_window *pool)
{
    return pool->size[0] == 2 && pool->size[1] == 2 && pool->stride[0] == 2 && pool->stride[1] == 2 &&
           pool->out.channels % LANES == 0;
}

/* The place of a pooled pixel's window in the larger image, in pixels. */
INLINE size_t corner_of(const sliding_window *pool, size_t down, size_t across)
{
    return down * pool->stride[0] * pool->in.width + across * pool->stride[1];
}

INLINE void pool_pixel(bool usual, const sliding_window *pool, const real *corner, size_t stride,
                       real *pooled, uint16_t *choices)
{
    size_t height = usual ? 2 : pool->size[0], width = usual ? 2 : pool->size[1];
    for (size_t c = 0; c < pool->out.channels; c += LANES) {
        size_t lanes = usual ? LANES : MIN(pool->out.channels - c, LANES);
        vector best = load_first(corner + c, lanes);
        lane_bits choice = {0};
        for (size_t i = 0; i < height; i++)
            for (size_t j = i == 0; j < width; j++) {
                vector next = load_first(corner + (i * pool->in.width + j) * stride + c, lanes);
                lane_bits wins = (next > best) | (next != next); // NOLINT(misc-redundant-expression)
                best = choose(wins, next, best);
                choice = (wins & (real_bits)(i * width + j)) | (~wins & choice);
            }
        store_first(pooled + c, best, lanes);
        *(choice_vector *)(choices + c) = __builtin_convertvector(choice, choice_vector);
    }
}

void pool_maximum(const sliding_window *given, const real *image, size_t stride, real *pooled,
                  uint16_t *choices)
{
    const sliding_window pool = *given; /* a copy, which the stores cannot alias */
    for (size_t down = 0; down < pool.out.height; down++)
        for (size_t across = 0; across < pool.out.width; across++) {
            const real *corner = image + corner_of(&pool, down, across) * stride;
            is_usual(&pool) ? pool_pixel(true, &pool, corner, stride, pooled, choices)
                            : pool_pixel(false, &pool, corner, stride, pooled, choices);
            pooled += pool.out.channels;
            choices += round_up(pool.out.channels, LINE);
        }
}

INLINE void unpool_pixel(bool usual, const sliding_window *pool, const real *pooled, const uint16_t *choices,
                         real *corner, size_t stride)
{
    size_t height = usual ? 2 : pool->size[0], width = usual ? 2 : pool->size[1];
    for (size_t c = 0; c < pool->out.channels; c += LANES) {
        size_t lanes = usual ? LANES : MIN(pool->out.channels - c, LANES);
        vector delta = load_first(pooled + c, lanes);
        lane_bits choice = __builtin_convertvector(*(const choice_vector *)(choices + c), lane_bits);
        for (size_t i = 0; i < height; i++)
            for (size_t j = 0; j < width; j++) {
                real *to = corner + (i * pool->in.width + j) * stride + c;
                vector own = keep(choice == (real_bits)(i * width + j), delta);
                store_first(to, usual ? own : own + load_first(to, lanes), lanes);
            }
    }
}

void unpool_maximum(const sliding_window *given, const real *pooled, const uint16_t *choices, real *image,
                    size_t stride)
{
    const sliding_window pool = *given;
    if (!is_usual(&pool) || pool.in.height % 2 || pool.in.width % 2 || stride != pool.in.channels)
        memset(image, 0, volume_pixels(pool.in) * stride * sizeof *image);
    for (size_t down = 0; down < pool.out.height; down++)
        for (size_t across = 0; across < pool.out.width; across++) {
            real *corner = image + corner_of(&pool, down, across) * stride;
            is_usual(&pool) ? unpool_pixel(true, &pool, pooled, choices, corner, stride)
                            : unpool_pixel(false, &pool, pooled, choices, corner, stride);
            pooled += pool.out.channels;
            choices += round_up(pool.out.channels, LINE);
        }
}

/* Adds each window's mean to its pooled pixel; or, on the way back, a share of that pixel to its window. */
static void pool_average(bool back, const sliding_window *pool, real *image, real *pooled)
{
    size_t channels = pool->out.channels;
    real share = 1 / (real)window_area(pool);
    memset(back ? image : pooled, 0, volume_size(back ? pool->in : pool->out) * sizeof(real));
    for (size_t p = 0; p < volume_pixels(pool->out); p++, pooled += channels)
        for (size_t i = 0; i < pool->size[0]; i++) {
            real *pixel =
                image +
                (corner_of(pool, p / pool->out.width, p % pool->out.width) + i * pool->in.width) * channels;
            for (size_t j = 0; j < pool->size[1]; j++, pixel += channels) {
                real *from = back ? pooled : pixel, *to = back ? pixel : pooled;
                FOR_EACH_VECTOR (c, lanes, channels)
                    store_first(to + c, load_first(to + c, lanes) + share * load_first(from + c, lanes),
                                lanes);
            }
        }
}

static void setup(network *net, layer *self, error *err)
{
    if (self->plan->kind == LAYER_MAX_POOL)
        self->state =
            network_own(net, net->capacity, choice_count(&self->plan->window) * sizeof(uint16_t), err);
}

static uint16_t *choices_of(const layer *self, size_t row)
{
    return (uint16_t *)self->state + row * choice_count(&self->plan->window);
}

static void forward(network *net, layer *self, const void *x)
{
    (void)x;
    const sliding_window *pool = &self->plan->window;
    for (size_t i = 0; i < net->chunk.count; i++) {
        if (self->plan->kind == LAYER_MAX_POOL)
            pool_maximum(pool, row_of(self->in, i), pool->in.channels, row_of(self->out, i),
                         choices_of(self, i));
        else
            pool_average(false, pool, row_of(self->in, i), row_of(self->out, i));
        activate_row(net, self, i, NULL);
    }
}

static void backward_input(network *net, layer *self, const void *x)
{
    (void)x;
    const sliding_window *pool = &self->plan->window;
    for (size_t i = 0; i < net->chunk.count; i++) {
        deactivate_row(self, i);
        if (self->plan->kind == LAYER_MAX_POOL)
            unpool_maximum(pool, row_of(self->deltas, i), choices_of(self, i), row_of(self->back, i),
                           pool->in.channels);
        else
            pool_average(true, pool, row_of(self->back, i), row_of(self->deltas, i));
    }
}

const layer_operations VARIANT(pooling_layer) = {
    .setup = setup, .forward = forward, .backward_input = backward_input};
