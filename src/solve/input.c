/* Reading a system, and changing its rows in place. */
#include "solve/input.h"

#include "base/memory.h"
#include "kernel/exchange.h"
#include <math.h>
#include <string.h>

static void read_start(const comm *world, const solve_config *config, solve_input *input, error *err)
{
    size_t n = input->share.block.width + config->intercept, rows = n, columns = input->sides;
    input->start = world->rank == 0 ? solution_read(config->start, input->sides, &rows, &columns, err)
                                    : allocate(n * columns, sizeof(double), err);
    const char *remark = config->intercept ? " with the intercept" : "";
    bool one_row = n == 1 && rows * columns == input->sides;
    if (!failed(err) && columns != input->sides && !one_row)
        fail(err, EASGD_ERR_INPUT, "the starting guess in %s is %zu x %zu, but x is %zu x %zu%s",
             config->start, rows, columns, n, input->sides, remark);
    if (!failed(err) && rows != n && !one_row)
        fail(err, EASGD_ERR_INPUT, "the starting guess in %s has %zu entries, but x has %zu%s", config->start,
             rows, n, remark);
    if (comm_agree(world, err) == EASGD_OK)
        comm_broadcast(world, 0, input->start, n * input->sides * sizeof(double));
}

/* `solve A b` is an easy slip, and reads b as more rows of A. */
static easgd_status suggest_rhs(const char *path, error *err)
{
    error cause = *err;
    *err = (error){0};
    return fail(err, cause.status, "%s; if %s is b, put --rhs before it", cause.message, path);
}

easgd_status solve_input_read(const comm *world, const text_list *paths, const solve_config *config,
                              const logger *logs, solve_input *out, error *err)
{
    *out = (solve_input){0};
    if (system_share_read(world, paths, config->rhs, config->options, logs, &out->share, err) != EASGD_OK) {
        bool may_be_b = err->status == EASGD_ERR_INPUT && paths->count == 2 && !config->rhs;
        return may_be_b ? suggest_rhs(paths->items[1], err) : err->status;
    }
    size_t n = out->share.block.width + config->intercept;
    if (n == 0 || out->share.rows == 0)
        return fail(err, EASGD_ERR_INPUT, "%s has no %s", paths->items[0], n == 0 ? "columns" : "rows");
    if (n > INT32_MAX / LANE_COUNT)
        return fail(err, EASGD_ERR_INPUT, "A has %zu columns; the limit is %d", n, INT32_MAX / LANE_COUNT);
    out->sides = label_count(out->share.storage.layout);
    out->b_exponents = allocate(out->sides, sizeof(int), err);
    if (comm_agree(world, err) == EASGD_OK && config->start)
        read_start(world, config, out, err);
    return err->status;
}

static size_t entry_count(const row_buffer *rows)
{
    if (rows->count == 0)
        return 0;
    return rows->sparse ? (size_t)rows->starts[rows->count] : rows->count * rows->width;
}

/* Moves the rows apart from the last one back, so that A is never held twice. */
static void add_ones(row_buffer *rows, error *err)
{
    size_t width = rows->width++;
    if (!rows->sparse)
        rows->row_capacity = 0; /* it was counted in narrower rows */
    if (row_buffer_reserve(rows, 0, rows->count, err) != EASGD_OK)
        return;
    double *values = rows->values;
    for (size_t i = rows->count; i-- > 0;) {
        size_t first = rows->sparse ? (size_t)rows->starts[i] : i * width;
        size_t count = rows->sparse ? (size_t)rows->starts[i + 1] - first : width;
        memmove(values + first + i, values + first, count * sizeof *values);
        values[first + i + count] = 1;
        if (!rows->sparse)
            continue;
        memmove(rows->columns + first + i, rows->columns + first, count * sizeof *rows->columns);
        rows->columns[first + i + count] = (int32_t)width;
        rows->starts[i + 1] += (int64_t)i + 1;
    }
}

/* Multiplies each row and its b by the root of its weight, and drops the weights. Returns the rows that
 * count. */
static int64_t apply_weights(row_buffer *rows, error *err)
{
    row_block block = row_buffer_view(rows);
    size_t sides = label_count(rows->layout);
    int64_t observations = 0;
    for (size_t i = 0; i < rows->count; i++) {
        size_t first = row_block_start(&block, i), count = row_block_start(&block, i + 1) - first;
        double root = sqrt(row_weight(&block, i)), *values = (double *)rows->values + first,
               *b = rows->labels + i * sides;
        memmove(b, row_labels(&block, i), sides * sizeof *b);
        vector_scale(ELEMENT_F64, sides, root, b);
        vector_scale(ELEMENT_F64, count, root, values);
        observations += root > 0;
        if (root > 1 && !(all_finite(ELEMENT_F64, count, values) && all_finite(ELEMENT_F64, sides, b)))
            fail(err, EASGD_ERR_INPUT,
                 "a weight of %g takes its row outside the range of float64; rescale the weights",
                 root * root);
    }
    rows->layout.weighted = false;
    return observations;
}

static void hand_out_rows(const comm *world, row_buffer *rows, error *err)
{
    row_buffer received = {.width = rows->width,
                           .type = ELEMENT_F64,
                           .sparse = rows->sparse,
                           .labelled = true,
                           .layout = rows->layout};
    size_t workers = (size_t)world->size - 1;
    for (size_t worker = 0; worker < workers; worker++) {
        row_block all = row_buffer_view(rows);
        size_t first = all.count * worker / workers;
        row_block slice = block_slice(&all, first, all.count * (worker + 1) / workers - first);
        if (block_broadcast(world, 0, &slice, &received, err) != EASGD_OK)
            break;
        if ((size_t)world->rank == worker + 1)
            row_buffer_append(rows, &(batch){.block = &slice, .count = slice.count}, err);
    }
    row_buffer_free(&received);
    if (world->rank == 0)
        row_buffer_free(rows);
}

/* `count` numbers, `stride` apart from `first` on. */
typedef struct strided {
    double *values;
    size_t first, count, stride;
} strided;

/* The largest magnitude among a few thousand of the values, or among all if those are zero. */
static double typical_size(strided list)
{
    double size = 0;
    for (size_t k = 0; k < list.count; k += (list.count / 4096) | 1)
        size = fmax(size, fabs(list.values[list.first + k * list.stride]));
    for (size_t k = 0; k < list.count && size == 0; k++)
        size = fabs(list.values[list.first + k * list.stride]);
    return size;
}

static void shift_exponents(strided list, int by)
{
    for (size_t k = 0, at = list.first; by != 0 && k < list.count; k++, at += list.stride)
        list.values[at] = ldexp(list.values[at], by);
}

/* The methods square their numbers. Powers of two bring extreme ones near 1, and round nothing. */
static int normalise(const comm *world, strided list)
{
    double size = typical_size(list);
    comm_reduce(world, REDUCE_MAX, ELEMENT_F64, &size, 1);
    int exponent = size == 0 || abs(ilogb(size)) < 100 ? 0 : ilogb(size);
    shift_exponents(list, -exponent);
    return exponent;
}

static void normalise_all(const comm *world, solve_input *input)
{
    row_buffer *rows = &input->share.storage;
    input->a_exponent = normalise(world, (strided){rows->values, 0, entry_count(rows), 1});
    for (size_t side = 0; side < input->sides; side++) {
        input->b_exponents[side] = normalise(world, (strided){rows->labels, side, rows->count, input->sides});
        if (input->start)
            shift_exponents((strided){input->start, side, rows->width, input->sides},
                            -solve_input_x_exponent(input, side));
    }
}

easgd_status solve_input_prepare(const comm *world, const solve_config *config, solve_input *input,
                                 error *err)
{
    row_buffer *rows = &input->share.storage;
    size_t penalised = rows->width;
    if (config->intercept)
        add_ones(rows, err);
    int64_t observations =
        rows->layout.weighted && !failed(err) ? apply_weights(rows, err) : (int64_t)rows->count;
    if (comm_agree(world, err) == EASGD_OK && config->method == SOLVE_ELASTIC && world->size > 1)
        hand_out_rows(world, rows, err);
    if (comm_agree(world, err) != EASGD_OK)
        return err->status;
    comm_reduce(world, REDUCE_SUM, ELEMENT_I64, &observations, 1);
    normalise_all(world, input);
    double ridge = ldexp(config->l2 * (double)input->share.rows, -2 * input->a_exponent);
    if (!isfinite(ridge))
        return fail(err, EASGD_ERR_INPUT, "l2 is too large beside the values of A for float64");
    input->share.block = row_buffer_view(rows);
    if (system_create(world, &input->share.block, ridge, penalised, &input->system, err) == EASGD_OK)
        system_take_sides(&input->system, &input->share.block, err);
    input->system.observations = (size_t)observations;
    return comm_agree(world, err);
}

void solve_input_to_user_units(const solve_input *input, size_t side, const double *x, size_t stride,
                               double *out)
{
    for (size_t j = 0; j < input->system.n; j++)
        out[j * stride] = x[j];
    shift_exponents((strided){out, 0, input->system.n, stride}, solve_input_x_exponent(input, side));
}

void solve_input_free(solve_input *input)
{
    system_free(&input->system);
    system_share_free(&input->share);
    free(input->start);
    free(input->b_exponents);
    *input = (solve_input){0};
}

double solve_input_l2(const solve_input *input, double ridge)
{
    return ldexp(ridge / (double)input->system.rows, 2 * input->a_exponent);
}
