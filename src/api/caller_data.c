/* Checking a caller's arrays, and handing them to the readers of this process or of others. */
#include "api/caller_data.h"

#include "api/model/matrix_view.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static json_t *list_names(const char *const *names, size_t count, const char *field, error *err)
{
    json_t *list = names ? json_array() : NULL;
    for (size_t k = 0; names && k < count && !failed(err); k++)
        if (!names[k] || !*names[k] || json_array_append_new(list, json_string(names[k])) != 0)
            fail(err, EASGD_ERR_INPUT, "%s[%zu] is empty, or is not UTF-8 text", field, k);
    return list;
}

static void check_classes(const easgd_data *given, error *err)
{
    if (given->targets > 1)
        fail(err, EASGD_ERR_INPUT, "with class_names a row has one label, not %zu", given->targets);
    for (size_t i = 0; i < given->x.rows && !failed(err); i++)
        if (!(given->y[i] >= 0 && given->y[i] < (double)given->class_count) ||
            given->y[i] != floor(given->y[i]))
            fail(err, EASGD_ERR_INPUT, "y[%zu] is %g, which is not a place among the %zu class_names", i,
                 given->y[i], given->class_count);
}

static row_axes find_axes(const easgd_data *given, error *err)
{
    row_axes axes = {0};
    double values = 1;
    for (size_t k = 0; k < COUNT_OF(given->axes); k++)
        if (given->axes[k] > 0)
            values *= (double)(axes.sizes[axes.rank++] = given->axes[k]);
    if (axes.rank > 0 && values != (double)given->x.columns)
        fail(err, EASGD_ERR_INPUT, "the axes make %.0f values, but a row of x has %zu", values,
             given->x.columns);
    return axes;
}

static easgd_status view_data(const easgd_data *given, memory_rows *out, error *err)
{
    if (!given)
        return fail(err, EASGD_ERR_INPUT, "it is NULL");
    if (matrix_view(&given->x, "x", &out->x, err) != EASGD_OK)
        return err->status;
    if (given->x.rows == 0 || !given->y)
        return fail(err, EASGD_ERR_INPUT, given->x.rows ? "y is NULL" : "x has no rows");
    if (given->targets > MAX_TARGETS)
        return fail(err, EASGD_ERR_INPUT, "there are %zu targets; the limit is %d", given->targets,
                    MAX_TARGETS);
    if (given->class_names)
        check_classes(given, err);
    out->axes = find_axes(given, err);
    out->targets = MAX(given->targets, 1);
    out->y = given->y;
    out->weights = given->weights;
    out->class_names = list_names(given->class_names, given->class_count, "class_names", err);
    out->target_names = list_names(given->target_names, out->targets, "target_names", err);
    return err->status;
}

/* Collective. */
static bool is_same_everywhere(const comm *world, const memory_rows *rows)
{
    const row_block *x = &rows->x;
    size_t values = row_block_start(x, x->count), sparse = x->starts != NULL,
           weighted = rows->weights != NULL;
    size_t sizes[] = {x->count,
                      x->width,
                      x->type,
                      rows->targets,
                      values,
                      sparse,
                      weighted,
                      rows->axes.sizes[0],
                      rows->axes.sizes[1],
                      json_array_size(rows->class_names)};
    return world->size == 1 ||
           (comm_all_same(world, sizes, sizeof sizes) &&
            comm_all_same(world, x->values, values * element_size(x->type)) &&
            comm_all_same(world, rows->y, x->count * rows->targets * sizeof(double)) &&
            (!weighted || comm_all_same(world, rows->weights, x->count * sizeof(double))) &&
            (!sparse || (comm_all_same(world, x->starts, (x->count + 1) * sizeof *x->starts) &&
                         comm_all_same(world, x->columns, values * sizeof *x->columns))));
}

/* The copy has no name, so it goes when this process does, however that ends. */
static void share(caller_data *data, error *err)
{
    data->shared = memfd_create("easgd", MFD_CLOEXEC);
    char *target = text_format(err, "/proc/%d/fd/%d", getpid(), data->shared);
    if (target && (data->shared < 0 || symlink(target, data->path) != 0))
        fail(err, EASGD_ERR_IO, "cannot share %s with the workers: %s", data->rows.name, strerror(errno));
    if (!failed(err))
        memory_rows_write(&data->rows, data->path, err);
    free(target);
}

easgd_status caller_data_offer(easgd *handle, const easgd_data *given, size_t slot, caller_data *out,
                               error *err)
{
    error cause = {0};
    out->slot = slot;
    out->rows.name = slot == 0 ? "the data" : "the validation data";
    if (view_data(given, &out->rows, &cause) != EASGD_OK)
        fail(err, cause.status, "%s: %s", out->rows.name, cause.message);
    if (comm_agree(&handle->world, err) != EASGD_OK)
        return err->status;
    if (!is_same_everywhere(&handle->world, &out->rows))
        return fail(err, EASGD_ERR_INPUT, "%s differs between the ranks; each must give all of it",
                    out->rows.name);
    out->path = handle_temporary_path(handle, slot == 0 ? "data" : "validation", err);
    if (out->path && handle->workers > 1)
        share(out, err);
    else if (out->path)
        memory_rows_lend(slot, &out->rows, out->path, err);
    return comm_agree(&handle->world, err);
}

void caller_data_withdraw(caller_data *data)
{
    if (data->path) {
        memory_rows_lend(data->slot, NULL, NULL, &(error){0});
        unlink(data->path);
    }
    if (data->shared > 0)
        close(data->shared);
    json_decref(data->rows.class_names);
    json_decref(data->rows.target_names);
    free(data->path);
}
