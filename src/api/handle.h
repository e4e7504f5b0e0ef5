/* The inside of a handle, and what its jobs share. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "optim/bounds.h"
#include "options/settings.h"
#include <easgd.h>
#include <sys/types.h>

typedef struct state_region {
    void *memory;
    size_t bytes;
} state_region;

/* What the caller has set for a function of its own. */
typedef struct caller_settings {
    easgd_monitor_fn *monitor;
    easgd_validation_fn *validate;
    easgd_save_fn *save;
    easgd_restore_fn *restore;
    void *monitor_user, *validation_user, *state_user;
    state_region *regions;
    size_t region_count, region_capacity;
    size_t bound_count;
    double *bounds; /* the lower ones, and then the upper */
} caller_settings;

struct easgd {
    comm world;
    easgd_job job;
    settings options;
    int64_t workers; /* 0 unless it was set */
    caller_settings caller;
    easgd_log_fn *log;
    logger logs;
    error last;

    struct open_session *session;
    bool busy; /* within a job, whose callbacks must not start another */

    char *folder;       /* of the last job's temporary files, or NULL */
    pid_t folder_owner; /* a child that the caller forks leaves it alone */
    easgd_result result;
    json_t *summary; /* holds the result's texts; NULL if there is none */
};

bool handle_is_open(const easgd *handle);

/* Clears the last failure, and refuses a handle that is closed, busy or for another job. */
easgd_status handle_enter(easgd *handle, easgd_job job, const char *function);

/* Collective, and agrees on err. Forgets the last job, and starts `s` with rank 0's options. */
easgd_status handle_start_job(easgd *handle, settings *s, error *err);

/* Makes the result from a job's summary, which may be NULL. Frees `s`, and returns the job's status. */
easgd_status handle_end_job(easgd *handle, settings *s, json_t *summary);

/* A new path for a file that lasts until the next job. */
char *handle_temporary_path(easgd *handle, const char *name, error *err);

/* On rank 0, if the caller wants notes; otherwise NULL. */
static inline const logger *handle_logger(const easgd *handle)
{
    return handle->log && handle->world.rank == 0 ? &handle->logs : NULL;
}

void handle_free(easgd *handle);
