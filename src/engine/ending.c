/* The table of endings. */
#include "engine/ending.h"

#include "base/memory.h"
#include <string.h>

const ending_kind endings[] = {
    [END_NONE] = {.reason = "", .status = "running"},
    [END_DONE] = {.reason = "completed", .status = "finished"},
    [END_TARGET] = {.reason = "target", .status = "finished", .early = true},
    [END_PATIENCE] = {.reason = "patience", .status = "finished", .early = true},
    [END_SETTLED] = {.reason = "min-change", .status = "finished", .early = true},
    [END_MONITOR] = {.reason = "monitor", .status = "finished", .early = true},
    [END_UNCONVERGED] = {.reason = "not-converged", .status = "stopped", .resumable = true},
    [END_UNDERFIT] = {.reason = "worse-than-constant", .status = "stopped", .resumable = true},
    [END_TIME] = {.reason = "max-time", .status = "stopped", .resumable = true},
    [END_SIGNAL] = {.reason = "signal", .status = "stopped", .resumable = true},
    [END_DIVERGED] = {.reason = "diverged", .status = "diverged"},
    [END_FAILED] = {.reason = "error", .status = "failed", .resumable = true},
};

ending ending_named(const char *reason)
{
    for (size_t i = 0; reason && i < COUNT_OF(endings); i++)
        if (strcmp(reason, endings[i].reason) == 0)
            return (ending)i;
    return END_NONE;
}

ending ending_of_failure(const error *err)
{
    return err->status == EASGD_ERR_DIVERGED ? END_DIVERGED : END_FAILED;
}
