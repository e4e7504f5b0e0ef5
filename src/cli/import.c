/* easgd import: any readable format to shuffled HDF5 shards. */
#include "dataset/shards/import.h"
#include "cli/command.h"
#include "report/wording.h"
#include <stdio.h>

static easgd_status run_import(invocation *call, error *err)
{
    return import_data(call->world, call->arguments, call->options, call->logs, &call->result, err);
}

static void print_import(const invocation *call)
{
    double shards = member_number(call->result, "shards");
    printf("wrote %.0f rows of %.0f features to %s, in %.0f shard%s (%.2f s)\n",
           member_number(call->result, "rows"), member_number(call->result, "features"), call->options->out,
           shards, shards == 1 ? "" : "s", member_number(call->result, "seconds"));
}

const command import_command = {
    .name = "import",
    .id = FOR_IMPORT,
    .summary = "turn data of any readable format into shuffled HDF5 shards",
    .example = "easgd import housing.csv --target price --out shards",
    .operands = "DATA... --out DIR",
    .details = "DATA is tables, LIBSVM, Matrix Market, NumPy, IDX or HDF5 files, or folders of them.\n"
               "An --out that ends in .h5 gets one file. Under mpirun, all ranks share the work.",
    .min_arguments = 1,
    .run = run_import,
    .print = print_import,
};
