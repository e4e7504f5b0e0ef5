/* Making and running oneDNN's primitives, through the interface of its version 2 or 3. */
#include "model/onednn.h"

#include "base/memory.h"
#include <dnnl.h>

/* Null unless oneDNN was built on OpenMP. Its setting is the calling thread's, and is put back after each
 * use.
 */
// NOLINTBEGIN(readability-identifier-naming,readability-redundant-declaration)
extern int omp_get_max_threads(void) __attribute__((weak));
extern void omp_set_num_threads(int count) __attribute__((weak));
// NOLINTEND(readability-identifier-naming,readability-redundant-declaration)

static int swap_threads(int count)
{
    if (!omp_get_max_threads)
        return count;
    int before = omp_get_max_threads();
    omp_set_num_threads(count);
    return before;
}

enum { FROM, WEIGHTS, TO, SCRATCH, ARGUMENTS };

typedef struct prepared_product {
    dnnl_primitive_t multiply, reorder;
    dnnl_exec_arg_t arguments[ARGUMENTS];
    dnnl_memory_t given_weights;
} prepared_product;

struct onednn_convolution {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    prepared_product products[CONVOLUTION_PRODUCTS];
};

typedef struct convolution_sizes {
    dnnl_dims_t input, weights, output, stride, before, after;
} convolution_sizes;

#if DNNL_VERSION_MAJOR >= 3
#define HANDLE_OF(storage) (storage)
#define LAYOUT_BY_TAG dnnl_memory_desc_create_with_tag
#define FREE_LAYOUT(storage) dnnl_memory_desc_destroy(storage)
#else
#define HANDLE_OF(storage) (&(storage))
#define LAYOUT_BY_TAG dnnl_memory_desc_init_by_tag
#define FREE_LAYOUT(storage) (void)(storage)
#endif

/* The images at both ends, the weights as oneDNN likes them, and the weights as they are given. */
typedef struct product_layouts {
    dnnl_memory_desc_t input, output, weights, given;
} product_layouts;

static dnnl_status_t describe_product(dnnl_engine_t engine, const convolution_sizes *sizes,
                                      const product_layouts *of, bool backward,
                                      const_dnnl_primitive_attr_t options, dnnl_primitive_desc_t *out)
{
#if DNNL_VERSION_MAJOR >= 3
    if (!backward)
        return dnnl_convolution_forward_primitive_desc_create(
            out, engine, dnnl_forward_training, dnnl_convolution_direct, of->input, of->weights, NULL,
            of->output, sizes->stride, NULL, sizes->before, sizes->after, options);
    return dnnl_convolution_backward_data_primitive_desc_create(
        out, engine, dnnl_convolution_direct, of->input, of->weights, of->output, sizes->stride, NULL,
        sizes->before, sizes->after, NULL, options);
#else
    dnnl_convolution_desc_t operation;
    dnnl_status_t status =
        backward
            ? dnnl_convolution_backward_data_desc_init(&operation, dnnl_convolution_direct, &of->input,
                                                       &of->weights, &of->output, sizes->stride,
                                                       sizes->before, sizes->after)
            : dnnl_convolution_forward_desc_init(&operation, dnnl_forward_training, dnnl_convolution_direct,
                                                 &of->input, &of->weights, NULL, &of->output, sizes->stride,
                                                 sizes->before, sizes->after);
    return status ? status : dnnl_primitive_desc_create(out, &operation, options, engine, NULL);
#endif
}

/* The arguments, and the reordering of the weights into the second. */
static dnnl_status_t make_primitives(dnnl_engine_t engine, const_dnnl_primitive_desc_t description,
                                     const product_layouts *layouts, bool backward, prepared_product *out)
{
    const int names[ARGUMENTS] = {backward ? DNNL_ARG_DIFF_DST : DNNL_ARG_SRC, DNNL_ARG_WEIGHTS,
                                  backward ? DNNL_ARG_DIFF_SRC : DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
    dnnl_status_t status = dnnl_primitive_create(&out->multiply, description);
    for (int k = 0; k < ARGUMENTS && !status; k++) {
        out->arguments[k].arg = names[k];
        status = dnnl_memory_create(
            &out->arguments[k].memory,
            dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, names[k]), engine,
            // NOLINTNEXTLINE(performance-no-int-to-ptr): oneDNN's own constant
            k == WEIGHTS || k == SCRATCH ? DNNL_MEMORY_ALLOCATE : DNNL_MEMORY_NONE);
    }
    dnnl_primitive_desc_t reorder = NULL;
    if (!status)
        status = dnnl_memory_create(&out->given_weights, HANDLE_OF(layouts->given), engine, DNNL_MEMORY_NONE);
    if (!status)
        status = dnnl_reorder_primitive_desc_create(
            &reorder, HANDLE_OF(layouts->given), engine,
            dnnl_primitive_desc_query_md(description, dnnl_query_weights_md, 0), engine, NULL);
    if (!status)
        status = dnnl_primitive_create(&out->reorder, reorder);
    dnnl_primitive_desc_destroy(reorder);
    return status;
}

static dnnl_status_t prepare(onednn_convolution *self, const convolution_sizes *sizes,
                             convolution_product which)
{
    bool backward = which == PRODUCT_BACKWARD || which == PRODUCT_ROUNDED_BACKWARD;
    dnnl_data_type_t factors = which == PRODUCT_FORWARD || which == PRODUCT_BACKWARD ? dnnl_f32 : dnnl_bf16;
    product_layouts layouts = {0};
    LAYOUT_BY_TAG(&layouts.input, 4, sizes->input, backward ? dnnl_f32 : factors, dnnl_nhwc);
    LAYOUT_BY_TAG(&layouts.output, 4, sizes->output, backward ? factors : dnnl_f32, dnnl_nhwc);
    LAYOUT_BY_TAG(&layouts.weights, 4, sizes->weights, factors, dnnl_format_tag_any);
    LAYOUT_BY_TAG(&layouts.given, 4, sizes->weights, dnnl_f32, dnnl_hwio);
    dnnl_primitive_attr_t options = NULL;
    dnnl_primitive_desc_t description = NULL;
    dnnl_status_t status = dnnl_primitive_attr_create(&options);
    /* oneDNN's own scratch space would tie a primitive to the thread that made it. */
    if (!status)
        status = dnnl_primitive_attr_set_scratchpad_mode(options, dnnl_scratchpad_mode_user);
    if (!status)
        status = describe_product(self->engine, sizes, &layouts, backward, options, &description);
    if (!status)
        status = make_primitives(self->engine, description, &layouts, backward, &self->products[which]);
    dnnl_primitive_desc_destroy(description);
    dnnl_primitive_attr_destroy(options);
    FREE_LAYOUT(layouts.input);
    FREE_LAYOUT(layouts.output);
    FREE_LAYOUT(layouts.weights);
    FREE_LAYOUT(layouts.given);
    return status;
}

static convolution_sizes sizes_of(const sliding_window *window, size_t images)
{
    const volume *in = &window->in, *out = &window->out;
    convolution_sizes sizes = {.input = {(dnnl_dim_t)images, (dnnl_dim_t)in->channels, (dnnl_dim_t)in->height,
                                         (dnnl_dim_t)in->width},
                               .weights = {(dnnl_dim_t)out->channels, (dnnl_dim_t)in->channels},
                               .output = {(dnnl_dim_t)images, (dnnl_dim_t)out->channels,
                                          (dnnl_dim_t)out->height, (dnnl_dim_t)out->width}};
    for (int axis = 0; axis < 2; axis++) {
        sizes.weights[2 + axis] = (dnnl_dim_t)window->size[axis];
        sizes.stride[axis] = (dnnl_dim_t)window->stride[axis];
        sizes.before[axis] = (dnnl_dim_t)window->before[axis];
        sizes.after[axis] = (dnnl_dim_t)(window->size[axis] - 1 - window->before[axis]);
    }
    return sizes;
}

onednn_convolution *onednn_create(const sliding_window *window, size_t images,
                                  const bool wanted[CONVOLUTION_PRODUCTS], error *err)
{
    onednn_convolution *self = allocate(1, sizeof *self, err);
    if (!self)
        return NULL;
    convolution_sizes sizes = sizes_of(window, images);
    int threads = swap_threads(1);
    dnnl_status_t status = dnnl_engine_create(&self->engine, dnnl_cpu, 0);
    if (!status)
        status = dnnl_stream_create(&self->stream, self->engine, dnnl_stream_default_flags);
    for (convolution_product which = 0; which < CONVOLUTION_PRODUCTS && !status; which++)
        status = wanted[which] ? prepare(self, &sizes, which) : status;
    swap_threads(threads);
    if (!status)
        return self;
    fail(err, status == dnnl_out_of_memory ? EASGD_ERR_MEMORY : EASGD_ERR_INPUT,
         "oneDNN cannot convolve %zu x %zu x %zu values with a kernel of %zu x %zu (its status %d)",
         window->in.height, window->in.width, window->in.channels, window->size[0], window->size[1],
         (int)status);
    onednn_free(self);
    return NULL;
}

void onednn_free(onednn_convolution *self)
{
    if (!self)
        return;
    for (prepared_product *each = self->products; each < self->products + CONVOLUTION_PRODUCTS; each++) {
        dnnl_primitive_destroy(each->multiply);
        dnnl_primitive_destroy(each->reorder);
        dnnl_memory_destroy(each->given_weights);
        for (int k = 0; k < ARGUMENTS; k++)
            dnnl_memory_destroy(each->arguments[k].memory);
    }
    dnnl_stream_destroy(self->stream);
    dnnl_engine_destroy(self->engine);
    free(self);
}

/* Once a primitive has been made, with all its memory, it has no way to fail. */
static void execute(onednn_convolution *self, dnnl_primitive_t primitive, int count,
                    const dnnl_exec_arg_t *arguments)
{
    int threads = swap_threads(1);
    dnnl_primitive_execute(primitive, self->stream, count, arguments);
    dnnl_stream_wait(self->stream);
    swap_threads(threads);
}

void onednn_set_weights(onednn_convolution *self, convolution_product which, const void *weights)
{
    prepared_product *product = &self->products[which];
    dnnl_memory_set_data_handle(product->given_weights, (void *)weights);
    execute(self, product->reorder, 2,
            (dnnl_exec_arg_t[]){{DNNL_ARG_FROM, product->given_weights},
                                {DNNL_ARG_TO, product->arguments[WEIGHTS].memory}});
}

void onednn_multiply(onednn_convolution *self, convolution_product which, const void *from, void *to)
{
    prepared_product *product = &self->products[which];
    dnnl_memory_set_data_handle(product->arguments[FROM].memory, (void *)from);
    dnnl_memory_set_data_handle(product->arguments[TO].memory, to);
    execute(self, product->multiply, ARGUMENTS, product->arguments);
}
