/* The run file of a solve has the layout of a training run's, with /solution in place of /model. */
#include "solve/recorder.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/launch.h"
#include "formats/text_writers.h"
#include "runfile/archive.h"
#include "runfile/trace_columns.h"
#include <math.h>
#include <string.h>

/* Past this many rows the trace takes only steps that are a little further apart each time. */
enum { DENSE_TRACE_ROWS = 4096, MOST_QUADRATIC_UNKNOWNS = 100 };

static bool is_export(const char *path)
{
    return text_ends_with(path, ".csv") || text_ends_with(path, ".mtx");
}

static const char *output_path(const settings *options, size_t index)
{
    return index == 0 ? options->out : options->export.items[index - 1];
}

easgd_status record_open(const settings *options, record *out, error *err)
{
    *out = (record){.options = options, .center = center_series()};
    for (size_t i = 0; i < options->export.count; i++) {
        const char *path = options->export.items[i];
        if (!is_export(path))
            fail(err, EASGD_ERR_INPUT, "cannot export to %s: the name must end in .csv or .mtx", path);
        file_check_output(path, options->force, err);
    }
    if (!failed(err) && file_check_output(options->out, true, err) == EASGD_OK &&
        lock_take(&out->held, options->out, err) == EASGD_OK)
        file_check_output(options->out, options->force, err);
    out->outputs = allocate(1 + options->export.count, sizeof *out->outputs, err);
    for (; !failed(err) && out->output_count <= options->export.count; out->output_count++) {
        const char *path = output_path(options, out->output_count);
        replacement_start(&out->outputs[out->output_count].swap, path, archive_has_status(path, "finished"),
                          err);
    }
    return err->status;
}

/* Column j of A^T A is a pass's product for the unit vector j, and -A^T b the gradient at zero. */
static void find_quadratic(record *log, error *err)
{
    const solve_input *input = log->input;
    size_t n = input->system.n;
    double v[LANE_COUNT * MOST_QUADRATIC_UNKNOWNS], w[LANE_COUNT * MOST_QUADRATIC_UNKNOWNS],
        rows = (double)input->system.rows;
    log->quadratic = allocate((n + 1) * n, sizeof(double), err);
    for (size_t j = 0; j < n; j++) {
        memset(v, 0, sizeof v);
        v[LANE_PROBE * n + j] = 1;
        system_pass(&input->system, &(fused_pass){.v = v, .w = w, .restart = true, .keep = {1}});
        for (size_t i = 0; log->quadratic && i < n; i++) {
            log->quadratic[j * n + i] = ldexp(w[LANE_PROBE * n + i] / rows, 2 * input->a_exponent);
            log->quadratic[n * n + i] = ldexp(w[i] / rows, input->a_exponent + input->b_exponent);
        }
    }
}

static void find_names(record *log, error *err)
{
    text_list names = {0};
    schema_feature_names(&log->input->share.layout, &names, err);
    if (log->options->intercept)
        text_list_add(&names, "intercept", err);
    log->names = json_array();
    for (size_t j = 0; j < names.count; j++)
        json_array_append_new(log->names, json_string(names.items[j]));
    text_list_free(&names);
}

easgd_status record_start(record *log, const solve_input *input, error *err)
{
    size_t n = input->system.n;
    log->input = input;
    log->next_publication = 1;
    log->path.width = n;
    log->x = allocate(n, sizeof *log->x, err);
    if (log->options->trace_parameters && n <= MOST_QUADRATIC_UNKNOWNS)
        find_quadratic(log, err);
    if (input->system.world->rank == 0 && n <= MOST_TRACED_UNKNOWNS)
        find_names(log, err);
    return comm_agree(input->system.world, err);
}

/* Takes over `members`. */
static void put_attributes(archive *file, const char *group, json_t *members, error *err)
{
    archive_put_attributes(file, group, members, err);
    json_decref(members);
}

static void put_traces(const record *log, const solver *state, archive *file, error *err)
{
    size_t n = log->path.width;
    archive_put_series(file, "/center", &log->center, err);
    if (state->workers.count > 0)
        archive_put_series(file, "/workers", &state->workers, err);
    if (log->options->trace_parameters)
        archive_put_array(file, "/center/parameters", ELEMENT_F64, (shape){2, {log->path.count, n}},
                          log->path.values, NULL, err);
    if (log->quadratic) {
        archive_put_array(file, "/quadratic/gram", ELEMENT_F64, (shape){2, {n, n}}, log->quadratic, NULL,
                          err);
        archive_put_array(file, "/quadratic/moment", ELEMENT_F64, (shape){1, {n}}, log->quadratic + n * n,
                          NULL, err);
    }
}

/* Without a summary, the solve is still running. */
static void publish(record *log, const solver *state, json_t *summary, error *err)
{
    const comm *world = state->system->world;
    const char *transport = json_string_value(json_object_get(state->engine_summary, "transport"));
    char mpi[MPI_VERSION_TEXT_SIZE];
    archive *file;
    if (archive_create(&file, err) != EASGD_OK)
        return;
    put_attributes(file, "/",
                   json_pack("{s:s, s:s, s:s, s:s, s:s, s:i}", "status",
                             summary ? json_string_value(json_object_get(summary, "status")) : "running",
                             "command", "solve", "transport",
                             transport         ? transport
                             : world->size > 1 ? "allreduce"
                                               : "none",
                             "mpi_version", launch_mpi_version(mpi), "kernels", isa_name(isa_in_use()),
                             "ranks", world->size),
                   err);
    put_attributes(file, "/settings", settings_to_json(log->options, false), err);
    if (summary)
        archive_put_attributes(file, "/summary", summary, err);
    if (log->names)
        put_attributes(file, "/model", json_pack("{s:O}", "parameter_names", log->names), err);
    put_traces(log, state, file, err);
    solve_input_to_user_units(log->input, state->x, log->x);
    archive_put_array(file, "/solution", ELEMENT_F64, (shape){1, {state->system->n}}, log->x, NULL, err);
    if (replacement_set_aside(&log->outputs[0].swap, err) == EASGD_OK)
        archive_publish(file, log->options->out, err);
    archive_close(file);
}

static void add_row(record *log, const solver *state, const double *point, double residual_norm, double when)
{
    series *center = &log->center;
    double rows = (double)state->system->rows, samples = (double)state->samples;
    bool replaces_last =
        center->count > 0 && series_row(center, center->count - 1)[CENTER_SAMPLES] == samples;
    if (center->count > DENSE_TRACE_ROWS)
        replaces_last |= samples < 1.002 * series_row(center, center->count - 2)[CENTER_SAMPLES];
    center->count -= replaces_last;
    double row[CENTER_WIDTH] = {[CENTER_SECONDS] = when - state->began,
                                [CENTER_STEPS] = (double)state->steps,
                                [CENTER_SAMPLES] = samples,
                                [CENTER_EPOCH] = samples / rows,
                                [CENTER_TRAIN_LOSS] = residual_norm * residual_norm / (2 * rows),
                                [CENTER_VALIDATION_LOSS] = NAN,
                                [CENTER_VALIDATION_ACCURACY] = NAN,
                                [CENTER_RESIDUAL_NORM] = residual_norm};
    if (log->options->trace_parameters) {
        log->path.count = MIN(log->path.count, center->count);
        solve_input_to_user_units(log->input, point, log->x);
        series_append(&log->path, log->x, &log->trouble);
    }
    series_append(center, row, &log->trouble);
}

void record_observe(void *self, const solver *state, const double *point, double residual_norm, double when)
{
    record *log = self;
    double now = clock_seconds() - state->began, norm = ldexp(residual_norm, log->input->b_exponent);
    if (log->center.count == 0)
        log->start_residual = norm;
    add_row(log, state, point, norm, when);
    double by_time = log->options->has.max_time ? now / log->options->max_time : 0;
    log_progress(state->logs, fmin(1, fmax(by_time, (double)state->steps / (double)state->step_limit)),
                 "%s  step %lld  residual %.6g", state->methods, (long long)state->steps, norm);
    /* A method may set the starting guess aside, and the file may be the only copy of that guess. */
    bool behind_start =
        log->input->start && log->outputs[0].swap.old == OLD_IN_PLACE && norm > log->start_residual;
    if (now < log->next_publication || state->end != ENDING_NONE || is_export(log->options->out) ||
        behind_start)
        return;
    publish(log, state, NULL, &(error){0}); /* lasting trouble will show at the last write */
    double written = clock_seconds() - state->began;
    log->next_publication = written + fmax(1, 50 * (written - now));
}

static void export_solution(const record *log, const char *path, error *err)
{
    size_t n = log->path.width;
    char text[NUMBER_TEXT_SIZE];
    temporary_file file = {0};
    if (temporary_file_open(&file, path, err) == EASGD_OK && text_ends_with(path, ".mtx")) {
        matrix_market_write_vector(file.stream, n, log->x);
    } else if (!failed(err)) {
        (void)fputs("solution\n", file.stream);
        for (size_t j = 0; j < n; j++)
            (void)fprintf(file.stream, "%s\n", number_text(log->x[j], text));
    }
    temporary_file_close(&file, err);
}

static bool has_moved(const record *log, const solver *state)
{
    for (size_t j = 0; j < state->system->n; j++)
        if (state->x[j] != (log->input->start ? log->input->start[j] : 0))
            return true;
    return false;
}

easgd_status record_finish(record *log, const solver *state, json_t *summary, error *err)
{
    bool converged = json_is_true(json_object_get(summary, "converged"));
    job_result result = converged               ? RESULT_COMPLETE
                        : has_moved(log, state) ? RESULT_PARTIAL
                                                : RESULT_WORTHLESS;
    solve_input_to_user_units(log->input, state->x, log->x);
    for (size_t i = 0; i < log->output_count && !failed(err); i++) {
        struct solve_output *output = &log->outputs[i];
        const char *path = output_path(log->options, i);
        if (result == RESULT_WORTHLESS && output->swap.old != OLD_NONE)
            continue;
        if (!is_export(path))
            publish(log, state, summary, err);
        else if (replacement_set_aside(&output->swap, err) == EASGD_OK)
            export_solution(log, path, err);
        output->result = failed(err) ? RESULT_WORTHLESS : result;
    }
    log->kept_old = result == RESULT_WORTHLESS && log->outputs[0].swap.old != OLD_NONE;
    if (failed(&log->trouble))
        fail(err, log->trouble.status, "%s", log->trouble.message);
    return err->status;
}

void record_close(record *log, const logger *logs)
{
    for (size_t i = 0; i < log->output_count; i++)
        replacement_finish(&log->outputs[i].swap, log->outputs[i].result, logs);
    free(log->outputs);
    lock_release(&log->held);
    series_free(&log->center);
    series_free(&log->path);
    free(log->x);
    free(log->quadratic);
    json_decref(log->names);
    *log = (record){0};
}
