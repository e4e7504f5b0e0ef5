/* Setting a caller's monitor, validation, bounds and state, and calling them in a run. */
#include "api/caller_hooks.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

void easgd_set_monitor(easgd *handle, easgd_monitor_fn *monitor, void *user)
{
    if (handle_is_open(handle)) {
        handle->caller.monitor = monitor;
        handle->caller.monitor_user = user;
    }
}

void easgd_set_validation(easgd *handle, easgd_validation_fn *validate, void *user)
{
    if (handle_is_open(handle)) {
        handle->caller.validate = validate;
        handle->caller.validation_user = user;
    }
}

void easgd_set_state(easgd *handle, easgd_save_fn *save, easgd_restore_fn *restore, void *user)
{
    if (handle_is_open(handle)) {
        handle->caller.save = save;
        handle->caller.restore = restore;
        handle->caller.state_user = user;
    }
}

easgd_status easgd_register_state(easgd *handle, void *memory, size_t bytes)
{
    if (handle_enter(handle, EASGD_MINIMIZE, "easgd_register_state") != EASGD_OK)
        return EASGD_ERR_INPUT;
    caller_settings *caller = &handle->caller;
    if (!memory)
        caller->region_count = 0;
    else if (reserve(&caller->regions, &caller->region_capacity, caller->region_count + 1,
                     sizeof(state_region), &handle->last))
        caller->regions[caller->region_count++] = (state_region){memory, bytes};
    return handle->last.status;
}

easgd_status easgd_set_bounds(easgd *handle, size_t n, const double *lower, const double *upper)
{
    if (handle_enter(handle, EASGD_MINIMIZE, "easgd_set_bounds") != EASGD_OK)
        return EASGD_ERR_INPUT;
    error *err = &handle->last;
    double *bounds = allocate(n, 2 * sizeof *bounds, err);
    for (size_t i = 0; i < n && !failed(err); i++) {
        double low = bounds[i] = lower ? lower[i] : -INFINITY,
               high = bounds[n + i] = upper ? upper[i] : INFINITY;
        if (!(low <= high) || low == INFINITY || high == -INFINITY)
            fail(err, EASGD_ERR_INPUT, "the bounds of x[%zu] are %g and %g, which leaves it no value", i, low,
                 high);
    }
    free(failed(err) ? bounds : handle->caller.bounds);
    if (!failed(err)) {
        handle->caller.bounds = bounds;
        handle->caller.bound_count = n;
    }
    return err->status;
}

easgd_status caller_bounds_share(const comm *world, const caller_settings *given, element_type type, size_t n,
                                 parameter_bounds *out, error *err)
{
    size_t count = given->bound_count;
    comm_broadcast(world, 0, &count, sizeof count);
    if (count > 0 && count != n)
        fail(err, EASGD_ERR_INPUT, "there are bounds for %zu parameters, but x has %zu", count, n);
    else if (count > 0)
        out->lower = allocate(n, 2 * sizeof(double), err);
    if (comm_agree(world, err) != EASGD_OK || !out->lower)
        return err->status;
    if (world->rank == 0)
        memcpy(out->lower, given->bounds, 2 * n * sizeof(double));
    comm_broadcast(world, 0, out->lower, 2 * n * sizeof(double));
    out->upper = out->lower + n;
    bounds_prepare(out, n, type);
    return EASGD_OK;
}

static bool call_monitor(void *self, const evaluated_center *latest)
{
    caller_link *link = self;
    const objective *problem = link->problem;
    elements_convert(problem->size, problem->type, latest->parameters, ELEMENT_F64, link->center);
    easgd_progress now = {.seconds = latest->at.seconds,
                          .steps = latest->at.steps,
                          .samples = latest->at.samples,
                          .epoch =
                              problem->rows > 0 ? (double)latest->at.samples / (double)problem->rows : NAN,
                          .fraction = latest->fraction,
                          .train_loss = latest->scores.train_loss,
                          .validation_loss = latest->scores.validation_loss,
                          .validation_accuracy = latest->scores.validation_accuracy,
                          .n = problem->size,
                          .center = link->center};
    return link->given.monitor(link->given.monitor_user, &now) != 0;
}

static void check_code(const char *which, int code, error *err)
{
    if (code != 0)
        fail(err, EASGD_ERR_CALLBACK, "the %s callback returned %d", which, code);
}

static void call_validation(void *self, const void *center, scores *found, error *err)
{
    const caller_link *link = self;
    check_code("validation",
               link->given.validate(link->given.validation_user, link->problem->size, center,
                                    &found->validation_loss, &found->validation_accuracy),
               err);
}

static const void *save_state(void *self, size_t *bytes, error *err)
{
    caller_link *link = self;
    const caller_settings *given = &link->given;
    const void *state = link->state;
    *bytes = 0;
    if (given->save)
        check_code("save", given->save(given->state_user, &state, bytes), err);
    for (const state_region *each = given->regions; each < given->regions + given->region_count; each++) {
        memcpy(link->state + *bytes, each->memory, each->bytes);
        *bytes += each->bytes;
    }
    if (*bytes > 0 && !state)
        fail(err, EASGD_ERR_CALLBACK, "the save callback gave %zu bytes at NULL", *bytes);
    return state;
}

static void restore_state(void *self, const void *state, size_t bytes, error *err)
{
    const caller_link *link = self;
    const caller_settings *given = &link->given;
    if (given->restore)
        check_code("restore", given->restore(given->state_user, state, bytes), err);
    else if (bytes != link->state_bytes)
        fail(err, EASGD_ERR_INPUT,
             "cannot resume: %zu bytes of state are registered, but the saved run has %zu", link->state_bytes,
             bytes);
    for (size_t i = 0, at = 0; i < given->region_count && !failed(err); at += given->regions[i++].bytes)
        memcpy(given->regions[i].memory, (const char *)state + at, given->regions[i].bytes);
}

static void check_hooks(const easgd *handle, const settings *s, error *err)
{
    const caller_settings *given = &handle->caller;
    if (!given->save != !given->restore)
        fail(err, EASGD_ERR_INPUT, "easgd_set_state needs both of its callbacks, or neither");
    if (given->save && given->region_count > 0)
        fail(err, EASGD_ERR_INPUT, "use easgd_register_state or easgd_set_state, not both");
    if (handle->world.rank == 0 && !given->validate && (s->has.patience || s->has.target_accuracy))
        fail(err, EASGD_ERR_INPUT, "%s needs a validation callback",
             s->has.patience ? "patience" : "target-accuracy");
    if (s->has.patience && !s->has.rows)
        fail(err, EASGD_ERR_INPUT, "patience counts epochs, so it needs the option rows");
}

easgd_status caller_link_create(const easgd *handle, const settings *s, caller_link *link, objective *problem,
                                session_setup *setup, error *err)
{
    const caller_settings *given = &handle->caller;
    *link = (caller_link){.given = *given, .problem = problem};
    check_hooks(handle, s, err);
    for (size_t i = 0; i < given->region_count; i++)
        link->state_bytes += given->regions[i].bytes;
    link->state = link->state_bytes && setup->file ? allocate_unzeroed(link->state_bytes, 1, err) : NULL;
    link->center = given->monitor ? allocate(problem->size, sizeof(double), err) : NULL;
    caller_bounds_share(&handle->world, given, problem->type, problem->size, &link->bounds, err);
    bool has_state = given->save || link->state_bytes > 0;
    problem->caller = (caller_hooks){.self = link,
                                     .bounds = link->bounds.end > 0 ? &link->bounds : NULL,
                                     .validate = given->validate ? call_validation : NULL,
                                     .save_state = has_state ? save_state : NULL,
                                     .restore_state = has_state ? restore_state : NULL};
    setup->monitor = given->monitor ? call_monitor : NULL;
    setup->monitor_self = link;
    return err->status;
}

void caller_link_free(caller_link *link)
{
    free(link->bounds.lower);
    free(link->center);
    free(link->state);
}
