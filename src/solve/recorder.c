/* The run file of a solve has the layout of a training run's, with /solution beside /model. */
#include "solve/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/text_writers.h"
#include "runfile/ridge_columns.h"
#include "runfile/trace_columns.h"
#include "solve/export.h"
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
    *out = (recorder){.config = config, .center = center_series(), .ridges = ridge_series()};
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
static void find_quadratic(recorder *rec, error *err)
{
    const solve_input *input = rec->input;
    size_t n = input->system.n;
    double v[LANE_COUNT * MOST_QUADRATIC_UNKNOWNS], w[LANE_COUNT * MOST_QUADRATIC_UNKNOWNS],
        rows = (double)input->system.rows;
    rec->quadratic = allocate((n + 1) * n, sizeof(double), err);
    for (size_t j = 0; j < n; j++) {
        memset(v, 0, sizeof v);
        v[LANE_PROBE * n + j] = 1;
        system_pass(&input->system, &(fused_pass){.v = v, .w = w, .restart = true, .keep = {1}});
        for (size_t i = 0; rec->quadratic && i < n; i++) {
            rec->quadratic[j * n + i] = ldexp(w[LANE_PROBE * n + i] / rows, 2 * input->a_exponent);
            rec->quadratic[n * n + i] = ldexp(w[i] / rows, input->a_exponent + *input->b_exponents);
        }
    }
}

static void find_names(recorder *rec, error *err)
{
    schema_feature_names(&rec->input->share.data_schema, &rec->names, err);
    if (rec->config->intercept)
        text_list_add(&rec->names, "intercept", err);
}

static void convert_ridges(recorder *rec)
{
    const solve_input *input = rec->input;
    double exponent = 0;
    for (size_t side = 0; side < input->sides; side++)
        exponent += input->b_exponents[side] / (double)input->sides;
    for (size_t i = 0; i < rec->ridges.count; i++) {
        double *row = series_row(&rec->ridges, i);
        row[RIDGE_L2] = solve_input_l2(input, row[RIDGE_L2]);
        row[RIDGE_SCORE] *= exp2(2 * exponent);
        row[RIDGE_RESIDUAL_NORM] *= exp2(exponent);
    }
}

/* Unknowns without names are exported as plain columns of numbers, unless the user asks for more. */
static bool exports_errors(const recorder *rec)
{
    return rec->config->standard_errors || rec->input->share.data_schema.named_columns;
}

easgd_status recorder_start(recorder *rec, const solve_input *input, const solver *solvers, error *err)
{
    size_t n = input->system.n;
    rec->input = input;
    rec->solvers = solvers;
    convert_ridges(rec);
    runfile_begin(rec->file, 0, 0, 0);
    rec->path.width = n;
    rec->x = allocate(n * input->sides, sizeof *rec->x, err);
    if (rec->config->trace_parameters && n <= MOST_QUADRATIC_UNKNOWNS)
        find_quadratic(rec, err);
    if (input->system.world->rank == 0 && (n <= MOST_TRACED_UNKNOWNS || exports_errors(rec)))
        find_names(rec, err);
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

static void put_traces(const recorder *rec, const solver *state, archive *file, error *err)
{
    size_t n = rec->path.width;
    archive_put_series(file, "/center", &rec->center, err);
    if (rec->ridges.count > 0)
        archive_put_series(file, "/ridge", &rec->ridges, err);
    if (state->workers.count > 0)
        archive_put_series(file, "/workers", &state->workers, err);
    if (rec->config->trace_parameters)
        archive_put_array(file, "/center/parameters", ELEMENT_F64, (shape){2, {rec->path.count, n}},
                          rec->path.values, NULL, err);
    if (rec->quadratic) {
        archive_put_array(file, "/quadratic/gram", ELEMENT_F64, (shape){2, {n, n}}, rec->quadratic, NULL,
                          err);
        archive_put_array(file, "/quadratic/moment", ELEMENT_F64, (shape){1, {n}}, rec->quadratic + n * n,
                          NULL, err);
    }
}

static void put_solution(recorder *rec, const solve_result *result, archive *file, error *err)
{
    const solve_input *input = rec->input;
    shape extent = {input->sides > 1 ? 2 : 1, {input->system.n, input->sides}};
    for (size_t side = 0; side < input->sides; side++)
        solve_input_to_user_units(input, side, rec->solvers[side].x, input->sides, rec->x + side);
    archive_put_array(file, "/solution", ELEMENT_F64, extent, rec->x, NULL, err);
    if (result && result->standard_errors)
        archive_put_array(file, "/standard_errors", ELEMENT_F64, extent, result->standard_errors, NULL, err);
    if (result && input->sides > 1)
        archive_put_array(file, "/residual_norms", ELEMENT_F64, (shape){1, {input->sides}},
                          result->residual_norms, NULL, err);
    solution_store_model(input, rec->x, file, err);
}

/* Without a result, the solve is still running. NULL after a failure. */
static archive *compose(recorder *rec, const solve_result *result, error *err)
{
    const solver *state = rec->solvers;
    int ranks = state->system->world->size;
    const char *transport = ranks > 1 ? "allreduce" : "none";
    json_t *root =
        json_pack("{s:s, s:i}", "transport",
                  state->elastic.workers > 0 ? state->elastic.transport : transport, "ranks", ranks);
    json_t *stored = settings_to_json(rec->config->options, false),
           *summary = result ? solve_result_summary(result) : NULL;
    archive *file = runfile_compose(rec->file, result ? result->reason->status : "running", root, stored,
                                    NULL, summary, err);
    json_decref(stored);
    json_decref(summary);
    if (state->system->n <= MOST_TRACED_UNKNOWNS)
        put_names(&rec->names, file, err);
    put_traces(rec, state, file, err);
    put_solution(rec, result, file, err);
    if (failed(err))
        archive_close(file);
    return failed(err) ? NULL : file;
}

static void add_row(recorder *rec, const solver *state, const double *point, double residual_norm,
                    double when)
{
    series *center = &rec->center;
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
    if (rec->config->trace_parameters) {
        rec->path.count = MIN(rec->path.count, center->count);
        solve_input_to_user_units(rec->input, 0, point, 1, rec->x);
        series_append(&rec->path, rec->x, &rec->trouble);
    }
    series_append(center, row, &rec->trouble);
}

void recorder_observe(void *self, const solver *state, const double *point, double residual_norm, double when)
{
    recorder *rec = self;
    double now = clock_seconds() - state->began,
           norm = ldexp(residual_norm, rec->input->b_exponents[state->side]);
    if (rec->center.count == 0)
        rec->start_residual = norm;
    if (state->side == 0)
        add_row(rec, state, point, norm, when);
    double by_time = now / rec->config->max_time;
    log_progress(state->logs, fmin(1, fmax(by_time, (double)state->steps / (double)state->step_limit)),
                 "%s  step %lld  residual %.6g", state->methods, (long long)state->steps, norm);
    error ignored = {0}; /* lasting trouble will show at the last write */
    if (state->stop || is_export(rec->config->out) || !runfile_publication_due(rec->file, &ignored))
        return;
    /* A method may set the starting guess aside, and the file may be the only copy of that guess. */
    if (rec->input->start && runfile_output(rec->file)->swap.old == OLD_IN_PLACE &&
        (state->side > 0 || norm > rec->start_residual))
        return;
    runfile_write(rec->file, compose(rec, NULL, &ignored), false, state->began + now, &ignored);
}

static void export_solution(const solve_result *result, job_result worth, output_file *to, const char *path,
                            bool with_errors, error *err)
{
    temporary_file file = {0};
    if (!output_accepts(to, worth) || replacement_set_aside(&to->swap, err) != EASGD_OK)
        return;
    if (temporary_file_open(&file, path, err) == EASGD_OK && text_ends_with(path, ".mtx"))
        matrix_market_write_array(file.stream, result->columns, result->sides, result->x);
    else if (!failed(err))
        solution_write_csv(file.stream, result, with_errors && result->standard_errors, err);
    to->result = temporary_file_close(&file, err) == EASGD_OK ? worth : RESULT_WORTHLESS;
}

static bool has_moved(const recorder *rec)
{
    const solve_input *input = rec->input;
    for (size_t side = 0; side < input->sides; side++) {
        const solver *s = &rec->solvers[side];
        for (size_t j = 0; j < input->system.n; j++)
            if (s->x[j] != box_clip(&s->bounds, j, input->start ? input->start[j * input->sides + side] : 0))
                return true;
    }
    return false;
}

easgd_status recorder_finish(recorder *rec, solve_result *result, error *err)
{
    const solve_config *config = rec->config;
    job_result worth = is_success(result->reason) ? RESULT_COMPLETE
                       : has_moved(rec)           ? RESULT_PARTIAL
                                                  : RESULT_WORTHLESS;
    if (is_export(config->out))
        export_solution(result, worth, runfile_output(rec->file), config->out, false, err);
    else
        runfile_finish(rec->file, compose(rec, result, err), worth, err);
    result->names = rec->names;
    rec->names = (text_list){0};
    for (size_t i = 0; i < config->exports->count && !failed(err); i++)
        export_solution(result, worth, &rec->exports[i], config->exports->items[i], exports_errors(rec), err);
    result->kept_old = !output_accepts(runfile_output(rec->file), worth);
    if (failed(&rec->trouble))
        fail(err, rec->trouble.status, "%s", rec->trouble.message);
    return err->status;
}

void recorder_close(recorder *rec, const logger *logs)
{
    runfile_close(rec->file);
    for (size_t i = 0; rec->exports && i < rec->config->exports->count; i++)
        output_close(&rec->exports[i], logs);
    free(rec->exports);
    series_free(&rec->center);
    series_free(&rec->path);
    series_free(&rec->ridges);
    free(rec->x);
    free(rec->quadratic);
    text_list_free(&rec->names);
    *rec = (recorder){0};
}
