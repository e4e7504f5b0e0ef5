/* The run file of a solve has the layout of a training run's, with /solution in place of /model. */
#include "solve/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/text_writers.h"
#include "runfile/trace_columns.h"
#include <math.h>
#include <string.h>

/* Past this many rows the trace takes only steps that are a little further apart each time. */
enum { DENSE_TRACE_ROWS = 4096, MOST_QUADRATIC_UNKNOWNS = 100 };

static bool is_export(const char *path)
{
    return text_ends_with(path, ".csv") || text_ends_with(path, ".mtx");
}

easgd_status recorder_open(const comm *world, const solve_config *config, settings *s, const logger *logs,
                           recorder *out, error *err)
{
    const text_list *exports = config->exports;
    *out = (recorder){.config = config, .center = center_series()};
    for (size_t i = 0; world->rank == 0 && i < exports->count; i++) {
        const char *path = exports->items[i];
        if (!is_export(path))
            fail(err, EASGD_ERR_INPUT, "cannot export to %s: the name must end in .csv or .mtx", path);
        file_check_output(path, config->force, err);
    }
    if (runfile_open(world, s, logs, &out->file, err) == EASGD_OK && world->rank == 0)
        out->exports = allocate(exports->count, sizeof *out->exports, err);
    for (size_t i = 0; out->exports && i < exports->count; i++)
        replacement_start(&out->exports[i].swap, exports->items[i], false, err);
    return comm_agree(world, err);
}

/* Column j of A^T A is a pass's product for the unit vector j, and -A^T b the gradient at zero. */
static void find_quadratic(recorder *log, error *err)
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

static void find_names(recorder *log, error *err)
{
    schema_feature_names(&log->input->share.layout, &log->names, err);
    if (log->config->intercept)
        text_list_add(&log->names, "intercept", err);
}

easgd_status recorder_start(recorder *log, const solve_input *input, error *err)
{
    size_t n = input->system.n;
    log->input = input;
    runfile_begin(log->file, 0, 0, 0);
    log->path.width = n;
    log->x = allocate(n, sizeof *log->x, err);
    if (log->config->trace_parameters && n <= MOST_QUADRATIC_UNKNOWNS)
        find_quadratic(log, err);
    if (input->system.world->rank == 0 && n <= MOST_TRACED_UNKNOWNS)
        find_names(log, err);
    return comm_agree(input->system.world, err);
}

static void put_names(const text_list *names, archive *file, error *err)
{
    json_t *list = json_array(), *members = json_pack("{s:o}", "parameter_names", list);
    for (size_t j = 0; j < names->count; j++)
        json_array_append_new(list, json_string(names->items[j]));
    archive_put_attributes(file, "/model", members, err);
    json_decref(members);
}

static void put_traces(const recorder *log, const solver *state, archive *file, error *err)
{
    size_t n = log->path.width;
    archive_put_series(file, "/center", &log->center, err);
    if (state->workers.count > 0)
        archive_put_series(file, "/workers", &state->workers, err);
    if (log->config->trace_parameters)
        archive_put_array(file, "/center/parameters", ELEMENT_F64, (shape){2, {log->path.count, n}},
                          log->path.values, NULL, err);
    if (log->quadratic) {
        archive_put_array(file, "/quadratic/gram", ELEMENT_F64, (shape){2, {n, n}}, log->quadratic, NULL,
                          err);
        archive_put_array(file, "/quadratic/moment", ELEMENT_F64, (shape){1, {n}}, log->quadratic + n * n,
                          NULL, err);
    }
}

/* Without a result, the solve is still running. NULL after a failure. */
static archive *compose(recorder *log, const solver *state, const solve_result *result, error *err)
{
    int ranks = state->system->world->size;
    const char *transport = ranks > 1 ? "allreduce" : "none";
    json_t *root =
        json_pack("{s:s, s:i}", "transport",
                  state->elastic.workers > 0 ? state->elastic.transport : transport, "ranks", ranks);
    json_t *stored = settings_to_json(log->config->options, false),
           *summary = result ? solve_result_summary(result) : NULL;
    archive *file = runfile_compose(log->file, result ? result->reason->status : "running", root, stored,
                                    NULL, summary, err);
    json_decref(stored);
    json_decref(summary);
    if (state->system->n <= MOST_TRACED_UNKNOWNS)
        put_names(&log->names, file, err);
    put_traces(log, state, file, err);
    solve_input_to_user_units(log->input, state->x, log->x);
    archive_put_array(file, "/solution", ELEMENT_F64, (shape){1, {state->system->n}}, log->x, NULL, err);
    if (failed(err))
        archive_close(file);
    return failed(err) ? NULL : file;
}

static void add_row(recorder *log, const solver *state, const double *point, double residual_norm,
                    double when)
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
    if (log->config->trace_parameters) {
        log->path.count = MIN(log->path.count, center->count);
        solve_input_to_user_units(log->input, point, log->x);
        series_append(&log->path, log->x, &log->trouble);
    }
    series_append(center, row, &log->trouble);
}

void recorder_observe(void *self, const solver *state, const double *point, double residual_norm, double when)
{
    recorder *log = self;
    double now = clock_seconds() - state->began, norm = ldexp(residual_norm, log->input->b_exponent);
    if (log->center.count == 0)
        log->start_residual = norm;
    add_row(log, state, point, norm, when);
    double by_time = now / log->config->max_time;
    log_progress(state->logs, fmin(1, fmax(by_time, (double)state->steps / (double)state->step_limit)),
                 "%s  step %lld  residual %.6g", state->methods, (long long)state->steps, norm);
    error ignored = {0}; /* lasting trouble will show at the last write */
    if (state->stop || is_export(log->config->out) || !runfile_publication_due(log->file, &ignored))
        return;
    /* A method may set the starting guess aside, and the file may be the only copy of that guess. */
    if (log->input->start && runfile_output(log->file)->swap.old == OLD_IN_PLACE &&
        norm > log->start_residual)
        return;
    runfile_write(log->file, compose(log, state, NULL, &ignored), false, state->began + now, &ignored);
}

static void export_solution(const solve_result *result, job_result worth, output_file *to, const char *path,
                            error *err)
{
    char text[NUMBER_TEXT_SIZE];
    temporary_file file = {0};
    if (!output_accepts(to, worth) || replacement_set_aside(&to->swap, err) != EASGD_OK)
        return;
    if (temporary_file_open(&file, path, err) == EASGD_OK && text_ends_with(path, ".mtx")) {
        matrix_market_write_vector(file.stream, result->columns, result->x);
    } else if (!failed(err)) {
        (void)fputs("solution\n", file.stream);
        for (size_t j = 0; j < result->columns; j++)
            (void)fprintf(file.stream, "%s\n", number_text(result->x[j], text));
    }
    to->result = temporary_file_close(&file, err) == EASGD_OK ? worth : RESULT_WORTHLESS;
}

static bool has_moved(const recorder *log, const solver *state)
{
    for (size_t j = 0; j < state->system->n; j++)
        if (state->x[j] != (log->input->start ? log->input->start[j] : 0))
            return true;
    return false;
}

easgd_status recorder_finish(recorder *log, const solver *state, solve_result *result, error *err)
{
    const solve_config *config = log->config;
    job_result worth = has_moved(log, state) ? RESULT_PARTIAL : RESULT_WORTHLESS;
    if (result->reason == &solve_converged)
        worth = RESULT_COMPLETE;
    if (is_export(config->out))
        export_solution(result, worth, runfile_output(log->file), config->out, err);
    else
        runfile_finish(log->file, compose(log, state, result, err), worth, err);
    for (size_t i = 0; i < config->exports->count && !failed(err); i++)
        export_solution(result, worth, &log->exports[i], config->exports->items[i], err);
    result->kept_old = !output_accepts(runfile_output(log->file), worth);
    result->names = log->names;
    log->names = (text_list){0};
    if (failed(&log->trouble))
        fail(err, log->trouble.status, "%s", log->trouble.message);
    return err->status;
}

void recorder_close(recorder *log, const logger *logs)
{
    runfile_close(log->file);
    for (size_t i = 0; log->exports && i < log->config->exports->count; i++)
        output_close(&log->exports[i], logs);
    free(log->exports);
    series_free(&log->center);
    series_free(&log->path);
    free(log->x);
    free(log->quadratic);
    text_list_free(&log->names);
    *log = (recorder){0};
}
