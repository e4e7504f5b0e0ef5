/* easgd search. */
#include "search/search.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "report/overview.h"

enum { TABLE_ROWS = 16 };

static easgd_status run(invocation *call, error *err)
{
    search_run(call->world, call->options, call->arguments, call->logs, &call->result, err);
    invocation_add_diagnosis(call);
    return err->status;
}

static void print(const invocation *call)
{
    json_t *lines = overview_wording(call->result, TABLE_ROWS);
    listing_print(lines, TABLE_ROWS);
    json_decref(lines);
}

const command search_command = {
    .name = "search",
    .id = FOR_SEARCH,
    .summary = "find the learning rate or other options, and write them as a config for train",
    .example = "mpirun -np 4 easgd search train.h5 --validate test.h5 --out search.h5",
    .operands = "[CONFIG.yaml] DATA...",
    .details = "Every rank runs trials: of learning rates, by Adam for 20 epochs, or of what you --vary.",
    .min_arguments = 1,
    .takes_config = true,
    .saves_on_signal = true,
    .name_outputs = search_name_outputs,
    .run = run,
    .print = print,
};
