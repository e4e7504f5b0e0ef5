/* Reading a system, and changing its rows in place. */
#include "solve/input.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

static void read_start(const comm *world, const solve_config *config, solve_input *input, error *err)
{
    size_t n = input->share.block.width + config->intercept, count = n;
    input->start =
        world->rank == 0 ? vector_read(config->start, &count, err) : allocate(n, sizeof(double), err);
    if (!failed(err) && count != n)
        fail(err, EASGD_ERR_INPUT, "the starting guess in %s has %zu entries, but x has %zu%s", config->start,
             count, n, config->intercept ? " with the intercept" : "");
    if (comm_agree(world, err) == EASGD_OK)
        comm_broadcast(world, 0, input->start, n * sizeof(double));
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
    if (config->start)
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

static void hand_out_rows(const comm *world, row_buffer *rows, error *err)
{
    row_buffer received = {
        .width = rows->width, .type = ELEMENT_F64, .sparse = rows->sparse, .labelled = true};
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

/* The largest magnitude among a few thousand of the values, or among all if those are zero. */
static double typical_size(size_t count, const double *values)
{
    double size = 0;
    for (size_t k = 0; k < count; k += (count / 4096) | 1)
        size = fmax(size, fabs(values[k]));
    for (size_t k = 0; k < count && size == 0; k++)
        size = fabs(values[k]);
    return size;
}

static void shift_exponents(size_t count, double *values, int by)
{
    for (size_t k = 0; by != 0 && k < count; k++)
        values[k] = ldexp(values[k], by);
}

/* The methods square their numbers. Powers of two bring extreme ones near 1, and round nothing. */
static int normalise(const comm *world, size_t count, double *values)
{
    double size = typical_size(count, values);
    comm_reduce(world, REDUCE_MAX, ELEMENT_F64, &size, 1);
    int exponent = size == 0 || abs(ilogb(size)) < 100 ? 0 : ilogb(size);
    shift_exponents(count, values, -exponent);
    return exponent;
}

easgd_status solve_input_prepare(const comm *world, const solve_config *config, solve_input *input,
                                 error *err)
{
    row_buffer *rows = &input->share.storage;
    size_t penalised = rows->width;
    if (config->intercept)
        add_ones(rows, err);
    if (comm_agree(world, err) == EASGD_OK && config->method == SOLVE_ELASTIC && world->size > 1)
        hand_out_rows(world, rows, err);
    if (comm_agree(world, err) != EASGD_OK)
        return err->status;
    input->a_exponent = normalise(world, entry_count(rows), rows->values);
    input->b_exponent = normalise(world, rows->count, rows->labels);
    if (input->start)
        shift_exponents(rows->width, input->start, input->a_exponent - input->b_exponent);
    double ridge = ldexp(config->l2 * (double)input->share.rows, -2 * input->a_exponent);
    if (!isfinite(ridge))
        return fail(err, EASGD_ERR_INPUT, "l2 is too large beside the values of A for float64");
    input->share.block = row_buffer_view(rows);
    return system_create(world, &input->share.block, ridge, penalised, &input->system, err);
}

void solve_input_to_user_units(const solve_input *input, const double *x, double *out)
{
    memcpy(out, x, input->system.n * sizeof *x);
    shift_exponents(input->system.n, out, input->b_exponent - input->a_exponent);
}

void solve_input_free(solve_input *input)
{
    system_free(&input->system);
    system_share_free(&input->share);
    free(input->start);
    *input = (solve_input){0};
}
