/* easgd plot. */
#include "report/plot.h"
#include "cli/command.h"
#include "cli/console.h"
#include "report/wording.h"
#include <stdio.h>

static easgd_status run(invocation *call, error *err)
{
    plot_runs(call->arguments, call->options, terminal_width(), &call->result, err);
    const json_t *notes = json_object_get(call->result, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        log_note(call->logs, "%s", json_string_value(json_array_get(notes, i)));
    return err->status;
}

static void print(const invocation *call)
{
    if (call->options->has.out)
        printf("wrote %s\n", member_text(call->result, "out"));
    else
        fputs(member_text(call->result, "text"), stdout);
}

const command plot_command = {
    .name = "plot",
    .id = FOR_PLOT,
    .summary = "draw runs in the terminal, or as .svg, .png, .pdf or an .html report",
    .example = "easgd plot run.h5 other.h5 --against time --out compare.png",
    .operands = "RUN...",
    .details = "Kinds: loss, accuracy, predicted, calibration, workers, distance, time, links,\n"
               "lost; parameters and path (with --trace-parameters); rates, options and trials\n"
               "(of a search); sweep and spread (--by a setting, over several runs); ridge and\n"
               "image (of a solve); all.",
    .min_arguments = 1,
    .rank_0_only = true,
    .run = run,
    .print = print,
};
