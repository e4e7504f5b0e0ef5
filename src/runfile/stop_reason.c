/* The stop reasons that belong to no stopping rule. */
#include "runfile/stop_reason.h"

const stop_reason stop_completed = {"completed", "finished", .resumable = false};
const stop_reason stop_not_converged = {"not-converged", "stopped", .resumable = true};
const stop_reason stop_worse_than_constant = {"worse-than-constant", "stopped", .resumable = true};
const stop_reason stop_max_time = {"max-time", "stopped", .resumable = true};
const stop_reason stop_signal = {"signal", "stopped", .resumable = true};
const stop_reason stop_diverged = {"diverged", "diverged", .resumable = false};
const stop_reason stop_error = {"error", "failed", .resumable = true};
