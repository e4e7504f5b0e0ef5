/* easgd generate. */
#include "generate/generate.h"
#include "cli/command.h"
#include "report/wording.h"

static easgd_status run(invocation *call, error *err)
{
    if (call->arguments->count > 1)
        return fail(err, EASGD_ERR_INPUT,
                    "generate takes one kind, but '%s' follows it; the path goes after --out",
                    call->arguments->items[1]);
    return generate_run(call->world, call->options, call->arguments->items[0], call->logs, &call->result,
                        err);
}

static void print(const invocation *call)
{
    printf("wrote %.0f rows of %.0f features to %s\n", member_number(call->result, "rows"),
           member_number(call->result, "features"), call->options->out);
}

const command generate_command = {
    .name = "generate",
    .id = FOR_GENERATE,
    .summary = "make a synthetic problem whose true model is known",
    .example = "easgd generate linear --rows 100000 --features 50 --out train.h5",
    .operands = "linear|classes|sparse|surrogate|images|tomography|ratings",
    .details =
        "linear is y = w.x + noise, for train or solve; classes are normal clouds; sparse is like text.\n"
        "surrogate has 64 smooth targets; images show one of ten figures; tomography is a scan to solve.\n"
        "ratings are by users of items, for --model factors.\n"
        "--out is a .h5 file or a folder of shards, with a linear truth under /truth, or a .csv file.",
    .min_arguments = 1,
    .run = run,
    .print = print,
};
