/* What several commands share. */
#include "cli/command.h"

#include "report/diagnosis.h"

void name_run_file(settings *options) { CHOOSE_TEXT(options, out, "run.h5"); }

void invocation_add_diagnosis(invocation *call)
{
    if (call->result && call->world->rank == 0)
        json_object_set_new(call->result, "diagnosis", diagnose_file(call->options->out, call->result));
}
