/* Shorthands for tests of the library. */
#include "support/minimise.h"

#include "base/random.h"
#include "engine/session.h"
#include <stdarg.h>
#include <stdio.h>

int test_workers(void) { return workers_among(test_world()->size); }

easgd *handle_with(const char *options, ...)
{
    char text[8192], *rest = NULL;
    va_list arguments;
    va_start(arguments, options);
    vsnprintf(text, sizeof text, options, arguments);
    va_end(arguments);
    int started;
    MPI_Initialized(&started);
    if (!started) /* the harness starts no MPI for one rank, but the library needs it */
        MPI_Init(NULL, NULL);
    easgd *handle;
    ck_assert_int_eq(easgd_create(MPI_COMM_WORLD, &handle), EASGD_OK);
    for (char *key = strtok_r(text, " ", &rest); key; key = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(key, '=');
        *value++ = '\0';
        ck_assert_msg(easgd_set(handle, key, value) == EASGD_OK, "%s", easgd_message(handle));
    }
    return handle;
}

error minimise(easgd *handle, size_t n, double *x, easgd_gradient_fn *gradient, void *user)
{
    error result = {.status = easgd_minimize(handle, n, x, gradient, user)};
    snprintf(result.message, sizeof result.message, "%s", easgd_message(handle));
    easgd_destroy(handle);
    return result;
}

double *run_column(const char *run, const char *path, size_t *count)
{
    error err = {0};
    archive *file;
    shape extent;
    archive_open(run, &file, &err);
    double *values = archive_get_array(file, path, ELEMENT_F64, &extent, &err);
    assert_ok(err);
    archive_close(file);
    comm_barrier(test_world()); /* so that no rank starts the next run while another still reads */
    *count = extent.sizes[0];
    return values;
}

bool run_says(const char *run, const char *group, const char *name, const char *text)
{
    error err = {0};
    archive *file;
    archive_open(run, &file, &err);
    json_t *members = archive_get_attributes(file, group, &err);
    assert_ok(err);
    const char *value = json_string_value(json_object_get(members, name));
    bool same = value && strcmp(value, text) == 0;
    json_decref(members);
    archive_close(file);
    comm_barrier(test_world());
    return same;
}

int noisy_bowl(void *user, const easgd_batch *batch, const double *x, double *loss, double *gradient)
{
    random_stream noise = random_start((uint64_t)batch->worker, "bowl", (uint64_t)batch->step);
    double deviation = user ? *(const double *)user : 0;
    *loss = 0;
    for (size_t i = 0; i < batch->n; i++) {
        gradient[i] = x[i] - (deviation > 0 ? deviation * random_normal(&noise) : 0);
        *loss += x[i] * x[i] / 2;
    }
    return 0;
}
