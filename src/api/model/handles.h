/* The handles that callers hold, so that one that was freed is refused and not followed. For any thread. */
#pragma once

#include "base/error.h"

typedef enum handle_kind { HANDLE_MODEL, HANDLE_RUN, HANDLE_JOB } handle_kind;

easgd_status handles_add(const void *handle, handle_kind kind, error *err);
bool handles_have(const void *handle, handle_kind kind);

/* Whether it was there. */
bool handles_remove(const void *handle, handle_kind kind);

/* Keeps a failure for this thread's easgd_model_message, and returns its status. */
int handles_report(const error *err);
