/* easgd plot. */
#include "report/plot.h"
#include "cli/command.h"
#include "cli/console.h"
#include "report/wording.h"
#include <stdio.h>

static easgd_status run(invocation *call, error *err)
{
    return plot_runs(call->arguments, call->options, terminal_width(), &call->result, err);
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
    .details = "Kinds: loss, accuracy, workers, distance, time, links, lost; parameters and\n"
               "path (with --trace-parameters); rates and trials (of a search); sweep and spread\n"
               "(--by a setting, over several runs); ridge and image (of a solve); all.",
    .min_arguments = 1,
    .rank_0_only = true,
    .run = run,
    .print = print,
};
