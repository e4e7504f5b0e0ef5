/* easgd predict. */
#include "predict/predict.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/listing.h"
#include "cli/target_table.h"
#include "report/wording.h"

enum { MOST_SHOWN_CLASSES = 12, WIDEST_NAME = 12 };

static easgd_status run(invocation *call, error *err)
{
    text_list paths = {.items = call->arguments->items + 1, .count = call->arguments->count - 1};
    FILE *stream = call->options->json ? NULL : stdout;
    bool on_terminal = terminal_width() > 0;
    logger notes_only = call->logs ? *call->logs : (logger){0}; /* a progress line would cut into the table */
    notes_only.progress = NULL;
    prediction_job job = {.run_path = call->arguments->items[0],
                          .paths = &paths,
                          .labelled_table = on_terminal ? NULL : stream,
                          .unlabelled_table = stream,
                          .logs = on_terminal && !call->options->has.out ? &notes_only : call->logs};
    return predict_run(call->world, call->options, &job, &call->result, err);
}

static void print_figures(FILE *stream, json_t *result)
{
    static const struct {
        const char *label, *key, *baseline;
    } figures[] = {
        {"loss", "loss", "baseline_loss"},
        {"accuracy", "accuracy", "baseline_accuracy"},
        {"AUC", "auc", ""},
        {"RMSE", "rmse", "baseline_rmse"},
        {"MAE", "mae", ""},
        {"R^2", "r2", ""},
        {"relative", "relative_error", ""},
    };
    fprintf(stream, "%-10s %-12s %s\n", "", "model", "best constant");
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        json_t *own = json_object_get(result, figures[i].key),
               *baseline = json_object_get(result, figures[i].baseline);
        if (json_is_number(own) && baseline)
            fprintf(stream, "%-10s %-12.6g %.6g\n", figures[i].label, json_number_value(own),
                    json_number_value(baseline));
        else if (json_is_number(own))
            fprintf(stream, "%-10s %.6g\n", figures[i].label, json_number_value(own));
    }
}

/* Right-aligned, and cut between characters. */
static void print_name(FILE *stream, json_t *name, int width)
{
    json_t *whole = value_wording(name);
    const char *text = json_string_value(whole);
    int bytes = 0;
    for (int left = width - 1; text[bytes] && left > 0; left -= (text[bytes] & 0xc0) != 0x80)
        bytes++;
    print_padded(stream, printable("%.*s", bytes, text), -width);
    json_decref(whole);
}

static void print_confusion(FILE *stream, json_t *result)
{
    json_t *names = json_object_get(result, "classes"), *matrix = json_object_get(result, "confusion");
    size_t classes = json_array_size(matrix);
    if (classes == 0 || classes > MOST_SHOWN_CLASSES)
        return;
    int width = snprintf(NULL, 0, "  %lld", json_integer_value(json_object_get(result, "rows")));
    for (size_t k = 0; k < classes; k++)
        width = MAX(width, (int)MIN(json_string_length(json_array_get(names, k)), WIDEST_NAME) + 2);
    fprintf(stream, "\nlabels down, predictions across\n%*s", width, "");
    for (size_t k = 0; k < classes; k++)
        print_name(stream, json_array_get(names, k), width);
    for (size_t label = 0; label < classes; label++) {
        fputc('\n', stream);
        print_name(stream, json_array_get(names, label), width);
        for (size_t k = 0; k < classes; k++)
            fprintf(stream, "%*lld", width,
                    json_integer_value(json_array_get(json_array_get(matrix, label), k)));
    }
    fputc('\n', stream);
}

static void print(const invocation *call)
{
    const settings *s = call->options;
    bool written = json_is_true(json_object_get(call->result, "written"));
    FILE *stream = written && !s->has.out ? stderr : stdout;
    if (stream == stderr && s->quiet)
        return;
    fflush(stdout);
    fprintf(stream, "%lld rows predicted%s%s\n", json_integer_value(json_object_get(call->result, "rows")),
            s->has.out ? ", in "
            : written  ? ""
                       : "; --out FILE.csv saves them",
            s->has.out ? s->out : "");
    if (json_object_get(call->result, "loss")) {
        print_figures(stream, call->result);
        print_confusion(stream, call->result);
        print_outputs(stream, call->result);
    }
}

const command predict_command = {
    .name = "predict",
    .id = FOR_PREDICT,
    .summary = "apply a run's model to data, and score it if there are labels",
    .example = "easgd predict run.h5 new.csv --out predictions.csv",
    .operands = "RUN DATA...",
    .details =
        "Without --out the table goes to standard output, but a terminal gets only the metrics, if there\n"
        "are any.",
    .min_arguments = 2,
    .run = run,
    .print = print,
};
