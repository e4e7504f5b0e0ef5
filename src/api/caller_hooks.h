/* A caller's monitor, validation, bounds and state, as the engine takes them. */
#pragma once

#include "api/handle.h"
#include "engine/session.h"

/* Starts zeroed. It must stay where it is while a session uses it. */
typedef struct caller_link {
    caller_settings given; /* as they were when the run began */
    const objective *problem;
    parameter_bounds bounds;
    double *center; /* as the monitor sees it */
    char *state;    /* the registered memory, end to end */
    size_t state_bytes;
} caller_link;

/* Collective over the world, and agrees on err. Puts rank 0's bounds for n parameters in `out`, whose `lower`
 * the caller frees, and which stays zeroed if there are none. */
easgd_status caller_bounds_share(const comm *world, const caller_settings *given, element_type type, size_t n,
                                 parameter_bounds *out, error *err);

/* Collective, and agrees on err. Adds the hooks to the problem and to the setup. */
easgd_status caller_link_create(const easgd *handle, const settings *s, caller_link *link, objective *problem,
                                session_setup *setup, error *err);

void caller_link_free(caller_link *link);
