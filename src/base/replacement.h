/* An output that a new job replaces. It stays in place until the job first writes, then waits beside it as
 * PATH.replaced, and goes only when the job has something better to leave. */
#pragma once

#include "base/listener.h"
#include "base/text.h"

/* Starts zeroed, which is a job with nothing to replace. */
typedef struct replacement {
    text_list paths; /* the output, then the files that belong to it, such as its checkpoints */
    text_list aside; /* where each of them waits */
    enum { OLD_NONE, OLD_IN_PLACE, OLD_SET_ASIDE } old;
    bool complete; /* the old output is of a job that ran to its end */
} replacement;

/* What a job has left at the output. */
typedef enum job_result { RESULT_WORTHLESS, RESULT_PARTIAL, RESULT_COMPLETE } job_result;

/* Adds the output (with an empty ending), or the file whose name is the output's and `ending`. */
easgd_status replacement_add(replacement *swap, const char *output, const char *ending, error *err);

/* Call before each write. */
void replacement_set_aside(replacement *swap);

/* Puts the old output back, leaves it aside or removes it, says so, and releases the replacement. */
void replacement_finish(replacement *swap, job_result result, const listener *audience);
