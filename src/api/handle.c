/* Making a handle, its options, and the result of its last job. */
#include "api/handle.h"

#include "api/model/handles.h"
#include "base/memory.h"
#include "base/stop.h"
#include "comm/caller_world.h"
#include "comm/launch.h"
#include "kernel/variant.h"
#include <errno.h>
#include <ftw.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WORKERS = 4096 };

static const struct job_kind {
    const char *name;
    int command;
} job_kinds[] = {[EASGD_MINIMIZE] = {"EASGD_MINIMIZE", FOR_LIBRARY},
                 [EASGD_TRAIN] = {"EASGD_TRAIN", FOR_TRAIN},
                 [EASGD_SOLVE] = {"EASGD_SOLVE", FOR_SOLVE}};

void easgd_prepare_mpi(void) { launch_prepare(); }

void easgd_request_stop(void) { stop_request(); }

void easgd_abort(int status) { caller_world_abort(status); }

bool handle_is_open(const easgd *handle) { return handles_have(handle, HANDLE_JOB); }

const char *easgd_message(const easgd *handle)
{
    return !handle                  ? "there is no handle"
           : handle_is_open(handle) ? handle->last.message
                                    : "the handle has been destroyed";
}

int easgd_rank(const easgd *handle) { return handle_is_open(handle) ? handle->world.rank : 0; }

int easgd_ranks(const easgd *handle) { return handle_is_open(handle) ? handle->world.size : 0; }

/* Collective. Takes over the world. */
static easgd_status create(easgd_job job, comm world, error *err, easgd **out)
{
    if ((size_t)job >= COUNT_OF(job_kinds)) {
        fail(err, EASGD_ERR_INPUT, "%d is not an easgd_job", (int)job);
        job = EASGD_MINIMIZE;
    }
    error trouble = {0};
    easgd *handle = *out = allocate(1, sizeof *handle, &trouble);
    if (!handle || handles_add(handle, HANDLE_JOB, &trouble) != EASGD_OK) {
        fail(err, trouble.status, "%s", trouble.message);
        free(handle);
        handle = *out = NULL;
    }
    comm_agree(&world, err);
    if (!handle) {
        comm_free(&world);
        return err->status;
    }
    handle->world = world;
    handle->job = job;
    handle->last = *err;
    settings_start(&handle->options, job_kinds[job].command);
    return err->status;
}

easgd_status easgd_create_for(easgd_job job, MPI_Comm communicator, easgd **out)
{
    error err = {0};
    comm world;
    if (!out)
        return EASGD_ERR_INPUT;
    if (comm_adopt(communicator, &world, &err) == EASGD_OK)
        launch_check_joined(&err);
    return create(job, world, &err, out);
}

easgd_status easgd_create(MPI_Comm communicator, easgd **out)
{
    return easgd_create_for(EASGD_MINIMIZE, communicator, out);
}

easgd_status easgd_create_fortran(easgd_job job, int communicator, easgd **out)
{
    return easgd_create_for(job, caller_world_from_fortran(communicator), out);
}

easgd_status easgd_create_alone(easgd_job job, easgd **out)
{
    return out ? create(job, comm_solo(), &(error){0}, out) : EASGD_ERR_INPUT;
}

easgd_status easgd_create_world(easgd_job job, easgd **out)
{
    error err = {0};
    return out ? create(job, caller_world_join(&err), &err, out) : EASGD_ERR_INPUT;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void forget_last_job(easgd *handle)
{
    if (handle->folder && handle->folder_owner == getpid())
        nftw(handle->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(handle->folder);
    json_decref(handle->summary);
    handle->folder = NULL;
    handle->summary = NULL;
}

void handle_free(easgd *handle)
{
    handles_remove(handle, HANDLE_JOB);
    forget_last_job(handle);
    if (!launch_is_broken() && caller_world_is_running())
        comm_free(&handle->world);
    settings_free(&handle->options);
    free(handle->caller.regions);
    free(handle->caller.bounds);
    free(handle);
}

static easgd_status set_workers(easgd *handle, const char *value, error *err)
{
    char *end;
    long long count = strtoll(value, &end, 10);
    if (*end || count < 1 || count > MOST_WORKERS)
        return fail(err, EASGD_ERR_INPUT, "workers must be a whole number from 1 to %d, not '%.60s'",
                    MOST_WORKERS, value);
    if (handle->world.size > 1)
        return fail(err, EASGD_ERR_INPUT, "workers is for a handle of one rank, and this one has %d",
                    handle->world.size);
    handle->workers = count;
    return EASGD_OK;
}

easgd_status easgd_set(easgd *handle, const char *key, const char *value)
{
    if (!handle_is_open(handle))
        return EASGD_ERR_INPUT;
    error err = {0};
    if (!key || !value)
        fail(&err, EASGD_ERR_INPUT, "easgd_set needs a key and a value");
    else if (handle->job != EASGD_MINIMIZE && strcmp(key, "workers") == 0)
        set_workers(handle, value, &err);
    else
        settings_set(&handle->options, key, value, &err);
    if (!handle->busy) /* a running job has its own copy of the options, and keeps its status here */
        handle->last = err;
    return err.status;
}

easgd_status easgd_broadcast(easgd *handle, int root, void *memory, size_t bytes)
{
    if (!handle_is_open(handle) || handle_enter(handle, handle->job, "easgd_broadcast") != EASGD_OK)
        return EASGD_ERR_INPUT;
    error *err = &handle->last;
    if (launch_is_broken())
        return fail(err, EASGD_ERR_MPI,
                    "an earlier run lost a rank, so nothing can be broadcast in this job");
    if (!comm_all_same(&handle->world, (size_t[]){(size_t)root, bytes}, 2 * sizeof(size_t)))
        fail(err, EASGD_ERR_INPUT, "easgd_broadcast needs the same root and size on every rank");
    if (root < 0 || root >= handle->world.size || (bytes > 0 && !memory))
        fail(err, EASGD_ERR_INPUT, "easgd_broadcast needs memory, and a root from 0 to %d",
             handle->world.size - 1);
    if (comm_agree(&handle->world, err) == EASGD_OK)
        comm_broadcast(&handle->world, root, memory, bytes);
    return err->status;
}

void easgd_set_log(easgd *handle, easgd_log_fn *log, void *user)
{
    if (handle_is_open(handle)) {
        handle->log = log;
        handle->logs = (logger){.self = user, .note = log};
    }
}

easgd_status handle_enter(easgd *handle, easgd_job job, const char *function)
{
    if (!handle_is_open(handle))
        return EASGD_ERR_INPUT;
    if (handle->busy) /* the job, which is using `last`, fails too */
        return fail(&handle->last, EASGD_ERR_INPUT, "%s was called before the handle's job had ended",
                    function);
    handle->last = (error){0};
    if (handle->job != job)
        fail(&handle->last, EASGD_ERR_INPUT, "%s needs a handle for %s, and this one is for %s", function,
             job_kinds[job].name, job_kinds[handle->job].name);
    return handle->last.status;
}

easgd_status handle_start_job(easgd *handle, settings *s, error *err)
{
    const comm *world = &handle->world;
    forget_last_job(handle);
    settings_start(s, handle->options.command);
    handle->busy = true;
    if (launch_is_broken())
        return fail(err, EASGD_ERR_MPI, "an earlier run lost a rank, so no other can start in this job");
    json_t *given = settings_to_json(&handle->options, true);
    isa_check_environment(err);
    if (comm_broadcast_json(world, 0, &given, err) == EASGD_OK)
        settings_set_json(s, given, err);
    json_decref(given);
    if (world->rank == 0 && handle->options.has.out && !s->has.out)
        fail(err, EASGD_ERR_INPUT, "out is not UTF-8 text");
    if (s->resume && !s->has.out)
        fail(err, EASGD_ERR_INPUT, "resume needs the option out");
    return comm_agree(world, err);
}

static double figure(json_t *summary, const char *name)
{
    json_t *value = json_object_get(summary, name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static const char *text_of(json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static void keep_result(easgd *handle, json_t *summary, const char *run)
{
    char *whole = json_dumps(summary, 0);
    handle->summary = json_pack("{sO ss ss}", "figures", summary, "text", whole ? whole : "{}", "run", run);
    free(whole);
    handle->result = (easgd_result){
        .status = text_of(summary, "status"),
        .reason = text_of(summary, "reason"),
        .run = text_of(handle->summary, "run"),
        .summary = text_of(handle->summary, "text"),
        .steps = json_integer_value(json_object_get(summary, "steps")),
        .workers = (int)json_integer_value(
            json_object_get(summary, handle->job == EASGD_SOLVE ? "ranks" : "workers")),
        .epochs = figure(summary, "epochs"),
        .seconds = figure(summary, handle->job == EASGD_SOLVE ? "solve_seconds" : "train_seconds"),
        .train_loss = figure(summary, "train_loss"),
        .validation_loss = figure(summary, "validation_loss"),
        .validation_accuracy = figure(summary, "validation_accuracy"),
        .residual_norm = figure(summary, "residual_norm"),
        .rank = figure(summary, "rank"),
        .condition = figure(summary, "condition_estimate"),
        .estimated_error = figure(summary, "estimated_error")};
}

easgd_status handle_end_job(easgd *handle, settings *s, json_t *summary)
{
    if (summary)
        keep_result(handle, summary, s->has.out ? s->out : "");
    settings_free(s);
    stop_clear();
    handle->busy = false;
    return handle->last.status;
}

const easgd_result *easgd_last_result(const easgd *handle)
{
    return handle_is_open(handle) && handle->summary ? &handle->result : NULL;
}

char *handle_temporary_path(easgd *handle, const char *name, error *err)
{
    const char *named = getenv("TMPDIR"), *parent = named && *named ? named : "/tmp";
    if (!handle->folder && (handle->folder = text_format(err, "%s/easgd-XXXXXX", parent)) &&
        !mkdtemp(handle->folder)) {
        fail(err, EASGD_ERR_IO, "cannot make a temporary folder in %s: %s; set TMPDIR", parent,
             strerror(errno));
        free(handle->folder);
        handle->folder = NULL;
    }
    handle->folder_owner = getpid();
    return handle->folder ? text_format(err, "%s/%s", handle->folder, name) : NULL;
}
