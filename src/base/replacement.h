/* An output that a new job replaces. It stays in place until the job first writes, then waits beside it as
 * PATH.replaced, and goes only when a job has finished there. If the old output is unfinished and that name
 * is taken by the one that it replaced in its turn, it waits as PATH.replaced2. */
#pragma once

#include "base/logger.h"
#include "base/text.h"

/* Starts zeroed, which is a job with nothing to replace. */
typedef struct replacement {
    text_list paths; /* the output, then the files that belong to it, such as its checkpoints */
    enum { OLD_NONE, OLD_IN_PLACE, OLD_SET_ASIDE } old;
    bool complete; /* the old output is known to be of a job that ran to its end */
    size_t slot;   /* which of the two names it waits under */
} replacement;

/* What a job has left at the output. */
typedef enum job_result { RESULT_WORTHLESS, RESULT_PARTIAL, RESULT_COMPLETE } job_result;

/* Guards whatever is at the output. */
easgd_status replacement_start(replacement *swap, const char *output, bool complete, error *err);

/* Adds the file whose name is the output's and `ending`. */
easgd_status replacement_add(replacement *swap, const char *ending, error *err);

/* Call before each write, which must not follow a failure. */
easgd_status replacement_set_aside(replacement *swap, error *err);

/* Puts the old output back, leaves it aside or removes it, says so, and releases the replacement. */
void replacement_finish(replacement *swap, job_result result, const logger *logs);
