/* easgd train. */
#include "train/train.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/target_table.h"
#include "report/diagnosis.h"
#include <stdio.h>
#include <string.h>

static easgd_status run(invocation *call, error *err)
{
    train_run(call->world, call->options, call->arguments, call->logs, &call->result, err);
    invocation_add_diagnosis(call);
    return err->status;
}

static double number(const invocation *call, const char *key)
{
    return json_number_value(json_object_get(call->result, key));
}

static void print(const invocation *call)
{
    static const struct {
        const char *key, *label;
    } figures[] = {
        {"train_loss", "train loss"},
        {"baseline_loss", "  of a constant"},
        {"objective", "  with L2"},
        {"optimality_gap", "optimality gap"},
        {"train_rmse", "train RMSE"},
        {"train_r2", "train R^2"},
        {"train_relative_error", "train relative error"},
        {"validation_loss", "validation loss"},
        {"validation_rmse", "validation RMSE"},
        {"validation_relative_error", "  relative error"},
        {"validation_accuracy", "validation accuracy"},
    };
    const char *reason = json_string_value(json_object_get(call->result, "reason"));
    const char *status = json_string_value(json_object_get(call->result, "status"));
    printf("%s", status);
    if (strcmp(reason, "completed") != 0 && strcmp(reason, status) != 0)
        printf(" (%s)", reason);
    printf(" after %g epoch%s in %.3g s, %.0f samples a second\n", number(call, "epochs"),
           number(call, "epochs") == 1 ? "" : "s", number(call, "train_seconds"),
           number(call, "samples_per_second"));
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (json_is_number(json_object_get(call->result, figures[i].key)) &&
            (call->options->l2 > 0 || strcmp(figures[i].key, "objective") != 0))
            printf("%-20s %.6g\n", figures[i].label, number(call, figures[i].key));
    print_outputs(stdout, call->result);
    printf("%-20s %s\n", "run file", call->options->out);
    json_t *findings =
        json_pack("{s:o}", "diagnosis", diagnosis_sentences(json_object_get(call->result, "diagnosis")));
    listing_print(findings, 0);
    json_decref(findings);
}

const command train_command = {
    .name = "train",
    .id = FOR_TRAIN,
    .summary = "fit a model, and write a run file",
    .example = "easgd train data.csv --target species --holdout 0.2",
    .operands = "[CONFIG.yaml] DATA...",
    .details =
        "Under mpirun -np N, rank 0 holds the center and N - 1 ranks work. --out is run.h5 by default.",
    .min_arguments = 1,
    .takes_config = true,
    .saves_on_signal = true,
    .name_outputs = name_run_file,
    .run = run,
    .print = print,
};
