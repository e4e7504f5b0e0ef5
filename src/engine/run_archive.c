/* The layout of a training run's file; docs/run-file.md describes it. */
#include "engine/run_archive.h"

#include "base/memory.h"
#include "engine/stored.h"
#include <math.h>
#include <string.h>

enum { STOPPING_FIGURES = sizeof(stopping_state) / sizeof(double) };

archive *run_archive_compose(const run_source *source, const progress *at, const char *status,
                             json_t *summary, error *err)
{
    const run_record *record = source->record;
    const objective *problem = record->problem;
    const series *traced = &record->traces.parameters;
    json_t *options = settings_to_json(source->options, false);
    archive *out =
        runfile_compose(source->file, status,
                        json_pack("{s:s, s:i}", "transport", transport_name(record->config), "workers",
                                  record->config->workers),
                        options,
                        json_pack("{s:O?, s:I, s:I, s:I, s:f}", "identity", problem->identity, "parameters",
                                  (json_int_t)stored_size(problem), "samples", (json_int_t)at->samples,
                                  "steps", (json_int_t)at->steps, "seconds", at->seconds),
                        summary, err);
    json_decref(options);
    archive_put_series(out, "/center", &record->traces.center, err);
    archive_put_series(out, "/workers", &record->traces.workers, err);
    if (record->config->trace_parameters)
        archive_put_array(out, "/center/parameters", ELEMENT_F64, (shape){2, {traced->count, traced->width}},
                          traced->values, NULL, err);
    stored_put_vector(out, "/model/parameters", problem, record->model, err);
    if (problem->describe && !failed(err))
        problem->describe(problem->self, record->model, out, err);
    return out;
}

static json_t *line_up(const session_config *config)
{
    json_t *placement = config->tree && config->lockstep ? json_integer(config->placement) : NULL;
    return json_pack("{s:i, s:s?, s:s, s:I, s:b, s:o*}", "workers", config->workers, "center",
                     config->method->center, "method", config->method->name, "batch",
                     (json_int_t)config->batch, "lockstep", config->lockstep, "placement", placement);
}

void run_archive_put_state(const run_source *source, const progress *at, const void *center, archive *out,
                           error *err)
{
    const run_record *record = source->record;
    json_t *state = json_pack("{s:o, s:I, s:I, s:I}", "line_up", line_up(record->config), "dealt",
                              (json_int_t)at->assigned, "rounds", (json_int_t)at->rounds, "origin",
                              (json_int_t)at->origin);
    archive_put_attributes(out, "/state", state, err);
    json_decref(state);
    stored_put_vector(out, "/state/center", record->problem, center, err);
    archive_put_array(out, "/state/memo", ELEMENT_F64, (shape){1, {STOPPING_FIGURES}}, &record->stopping,
                      NULL, err);
}

static int64_t whole(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static double figure(json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return value ? json_number_value(value) : NAN;
}

int saved_workers(archive *saved, const session_config *config, bool *same_line_up, error *err)
{
    json_t *state = archive_get_attributes(saved, "/state", err), *now = line_up(config);
    int workers = (int)MAX(whole(json_object_get(state, "line_up"), "workers"), 1);
    *same_line_up = json_equal(now, json_object_get(state, "line_up"));
    json_decref(state);
    json_decref(now);
    return workers;
}

static void restore_traces(archive *saved, bool with_parameters, history *traces, error *err)
{
    archive_get_series(saved, "/center", &traces->center, err);
    archive_get_series(saved, "/workers", &traces->workers, err);
    if (!with_parameters || failed(err))
        return;
    shape extent;
    traces->parameters.values = archive_get_array(saved, "/center/parameters", ELEMENT_F64, &extent, err);
    traces->parameters.count = traces->parameters.capacity = extent.sizes[0];
    if (extent.sizes[0] != traces->center.count || extent.sizes[1] != traces->parameters.width)
        fail(err, EASGD_ERR_INPUT, "cannot resume: /center/parameters does not match the trace");
}

/* A file that was published in mid-run has no summary, and its model is that of an evaluation. */
static scores stand_at_last_evaluation(const history *traces, bool best, progress *at)
{
    const double *last = series_row(&traces->center, traces->center.count - 1);
    scores model = history_scores(traces, traces->center.count - 1);
    for (size_t i = 0; best && i < traces->center.count; i++)
        if (history_scores(traces, i).validation_loss < model.validation_loss)
            model = history_scores(traces, i);
    at->samples = (int64_t)last[CENTER_SAMPLES];
    at->steps = (int64_t)last[CENTER_STEPS];
    at->seconds = last[CENTER_SECONDS];
    return model;
}

/* A run file has no stopping state, but its model is the one for patience to beat. */
static void restore_from_run_file(archive *saved, run_record *record, progress *at, error *err)
{
    const stopping_config *rules = &record->config->stopping;
    json_t *summary = archive_get_attributes(saved, "/summary", err);
    scores model = {figure(summary, "train_loss"), figure(summary, "validation_loss"),
                    figure(summary, "validation_accuracy")};
    if (json_object_size(summary) == 0 && record->traces.center.count > 0)
        model = stand_at_last_evaluation(&record->traces, rules->patience > 0, at);
    at->assigned = at->origin = at->samples;
    record->stopping.model = model;
    record->stopping.best_loss = rules->holds_out ? NAN : model.validation_loss;
    record->stopping.best_samples = (double)at->samples;
    if (record->traces.center.count > 0)
        record->stopping.reference_loss =
            fmax(fabs(history_scores(&record->traces, 0).train_loss), rules->baseline_loss);
    json_decref(summary);
}

static void restore_from_checkpoint(archive *saved, run_record *record, progress *at, void *center,
                                    error *err)
{
    json_t *state = archive_get_attributes(saved, "/state", err);
    bool same_line_up = false;
    saved_workers(saved, record->config, &same_line_up, err);
    at->assigned = whole(state, "dealt");
    at->rounds = same_line_up ? whole(state, "rounds") : 0;
    at->origin = same_line_up ? whole(state, "origin") : at->samples;
    stored_get_vector(saved, "/state/center", record->problem, center, err);
    stored_get_figures(saved, "/state/memo", &record->stopping, STOPPING_FIGURES, err);
    json_decref(state);
}

void run_restore(const runfile *file, run_record *record, progress *at, void *center, error *err)
{
    const objective *problem = record->problem;
    archive *saved = runfile_saved(file);
    if (runfile_check_identity(file, problem->identity, stored_size(problem), err) != EASGD_OK ||
        runfile_saved_kind(file) < SAVED_CENTER)
        return;
    json_t *resume = archive_get_attributes(saved, "/resume", err);
    *at = (progress){.samples = whole(resume, "samples"),
                     .steps = whole(resume, "steps"),
                     .seconds = json_number_value(json_object_get(resume, "seconds"))};
    json_decref(resume);
    restore_traces(saved, record->config->trace_parameters, &record->traces, err);
    stored_get_vector(saved, "/model/parameters", problem, record->model, err);
    memcpy(center, record->model, record->config->bytes);
    if (!failed(err) && runfile_saved_kind(file) == SAVED_STATE)
        restore_from_checkpoint(saved, record, at, center, err);
    else if (!failed(err))
        restore_from_run_file(saved, record, at, err);
}
