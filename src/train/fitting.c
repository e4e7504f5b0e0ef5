/* A problem as the engine's objective, for the length of one fit. */
#include "train/fitting.h"

#include "base/memory.h"
#include "dataset/host_local.h"
#include "model/preconditioned.h"
#include "predict/model_file.h"
#include "train/factors/steps.h"
#include "train/networks/table_network.h"
#include "train/quadratic.h"
#include "train/resolve.h"
#include "train/standardise.h"
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Quick evaluations score as many rows as take this share of the run and so many nanoseconds, within bounds.
 */
static const double QUICK_SHARE = 0.025, QUICK_ALLOWANCE = 2e6;
enum { FEWEST_QUICK_ROWS = 256, MOST_QUICK_ROWS = 2048 };

/* The last center's batch normalisation is measured on that share of the run's rows too, within these bounds.
 */
enum { FEWEST_MEASURED_ROWS = 1024, MOST_MEASURED_ROWS = 16384 };

/* A shorter run would keep some of a random start's scores, so its last layer starts smaller in proportion.
 */
static const double STEPS_TO_UNLEARN = 1000;

/* Scoring every training image would take nearly half an epoch. */
enum { MOST_SCORED_IMAGES = 10000 };

enum { CONVERTED_TOGETHER = 1024 };

/* A sparse model with one output waits on memory more than it computes. From so many rows on, its steps even
 * out a coarser shuffle, even of sorted rows; a network's do not. */
enum { FEWEST_ROWS_IN_STRINGS = 100000 };

/* So does a factorisation machine, once its rows leave the cache. */
enum { FEWEST_RATINGS_IN_STRINGS = 50000 };

static easgd_status forward_backward(void *self, const step_request *request, step_result *out, error *err)
{
    fitting *fit = self;
    batch rows = {0};
    bool local = dataset_is_host_local(fit->prepared->data);
    if (local ? loader_take_own(fit->rows, request->step, request->count, &rows, &out->read_seconds, err)
              : loader_take(fit->rows, request->work, request->count, &rows, &out->read_seconds, err))
        return err->status;
    fit->model->upcoming = local ? (batch){0} : loader_peek(fit->rows, &request->next, request->count);
    fit->model->position = request->work->first + request->work->used;
    out->loss = model_forward_backward(fit->model, &rows, request->x) *
                model_config_loss_unit(&fit->prepared->config);
    return err->status;
}

static void apply_gradient(void *self, update *step) { model_apply_gradient(((fitting *)self)->model, step); }

static void expect(void *self, const span *work) { loader_expect(((fitting *)self)->rows, work); }

static void regroup(void *self, const comm *present, error *err)
{
    dataset_regroup(present, ((fitting *)self)->prepared->data, err);
}

static void complete(void *self, void *x, bool whole, error *err)
{
    fitting *fit = self;
    batch sample = {0};
    if (dataset_sample(fit->prepared->data, whole ? fit->measured_sample : fit->train_sample, &sample, err) ==
        EASGD_OK)
        model_measure(fit->model, &sample, x);
}

static void to_stored(void *self, const void *x, void *stored)
{
    model_to_stored(((fitting *)self)->model, x, stored);
}

static void from_stored(void *self, const void *stored, void *x)
{
    model_from_stored(((fitting *)self)->model, stored, x);
}

/* Converts through a small buffer, from the first value on. So `to` may be the start of `from` if its values
 * are narrower, and `from` the end of `to` if they are wider. */
static void convert_in_place(size_t n, element_type from_type, const void *from, element_type to_type,
                             void *to)
{
    double buffer[CONVERTED_TOGETHER];
    size_t from_size = element_size(from_type), to_size = element_size(to_type);
    for (size_t done = 0; done < n; done += CONVERTED_TOGETHER) {
        size_t count = MIN(n - done, CONVERTED_TOGETHER);
        elements_convert(count, from_type, (const char *)from + done * from_size, to_type, buffer);
        memcpy((char *)to + done * to_size, buffer, count * to_size);
    }
}

void fitting_to_plain(fitting *fit, const void *x, double *out)
{
    size_t n = fit->model->stored_size;
    element_type type = fit->prepared->config.type;
    char *stored = (char *)(out + n) - n * element_size(type);
    model_to_stored(fit->model, x, stored);
    convert_in_place(n, type, stored, ELEMENT_F64, out);
}

void fitting_from_plain(fitting *fit, const double *plain, void *x)
{
    convert_in_place(fit->model->stored_size, ELEMENT_F64, plain, fit->prepared->config.type, fit->plain);
    model_from_stored(fit->model, fit->plain, x);
}

void fitting_release_plain(fitting *fit)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = fit->model->stored_size * sizeof *fit->plain;
    size_t skipped = -(uintptr_t)fit->plain % page;
    if (bytes > skipped)
        madvise((char *)fit->plain + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

static void to_user_units(void *self, const void *x, double *out)
{
    fitting *fit = self;
    fitting_to_plain(fit, x, out);
    model_config_unscale(&fit->prepared->config, out);
}

static void name_parameters(const model_config *config, archive *file, error *err)
{
    text_list names = {0};
    json_t *array = json_array(), *members = json_pack("{so}", "parameter_names", array);
    if (schema_feature_names(&config->schema, &names, err) == EASGD_OK)
        text_list_add(&names, "intercept", err);
    for (size_t j = 0; j < names.count; j++)
        json_array_append_new(array, json_string(names.items[j]));
    archive_put_attributes(file, "/model", members, err);
    json_decref(members);
    text_list_free(&names);
}

static void describe(void *self, const void *x, archive *file, error *err)
{
    fitting *fit = self;
    const model_config *config = &fit->prepared->config;
    if (!fit->schema_text && !(fit->schema_text = model_config_text(config, err)))
        return;
    model_config_store(config, fit->schema_text, file, err);
    if (model_config_is_network(config) || model_config_is_factors(config))
        return;
    size_t outputs = model_config_outputs(config), width = config->schema.width;
    to_user_units(fit, x, fit->plain);
    archive_put_array(file, "/model/coefficients", ELEMENT_F64, (shape){2, {outputs, width}}, fit->plain,
                      NULL, err);
    archive_put_array(file, "/model/intercept", ELEMENT_F64, (shape){1, {outputs}},
                      model_config_output_biases(config, fit->plain), NULL, err);
    fitting_release_plain(fit);
    if (fit->options->trace_parameters && outputs == 1)
        name_parameters(config, file, err);
    if (fit->quadratic)
        quadratic_store(width, fit->quadratic, file, err);
}

/* A wide sparse model applies a feature's penalty in the rows that have the feature. */
static double *charges_for(const problem *prepared, error *err)
{
    const statistics *facts = prepared->facts;
    double *charges = allocate(facts->width, sizeof *charges, err);
    for (size_t j = 0; charges && j < facts->width; j++)
        charges[j] = prepared->penalties[j] * (double)facts->rows / fmax(facts->nonzeros[j], 1);
    return charges;
}

static easgd_status build_model(const problem *prepared, const settings *s, model **out, error *err)
{
    model_spec spec = problem_spec(prepared, s);
    spec.largest_batch = (size_t)MIN(s->batch, dataset_rows(prepared->data));
    if (spec.factors)
        return factors_build(prepared, s, &spec, out, err);
    bool charged = prepared->penalties && spec.sparse && !prepared->whitened;
    double *charges = charged ? charges_for(prepared, err) : NULL;
    if (!failed(err) && model_config_build(&spec, charges, out, err) == EASGD_OK && !charged &&
        (prepared->penalties || prepared->whitened))
        preconditioned_wrap(
            out, &(preconditioner){prepared->penalties, prepared->whitened ? prepared->matrix : NULL}, err);
    free(charges);
    return err->status;
}

static easgd_status start_loader(fitting *fit, error *err)
{
    const model_config *config = &fit->prepared->config;
    int64_t rows = dataset_rows(fit->prepared->data);
    loader_free(fit->rows);
    fit->rows = NULL;
    if (loader_create(fit->prepared->data, (uint64_t)fit->options->seed,
                      (size_t)MIN(fit->options->batch, rows), &fit->rows, err) == EASGD_OK &&
        (model_config_is_factors(config)
             ? rows >= FEWEST_RATINGS_IN_STRINGS
             : model_config_is_sparse_linear(config) && model_config_outputs(config) == 1 &&
                   rows >= FEWEST_ROWS_IN_STRINGS))
        loader_in_strings(fit->rows);
    return err->status;
}

static void forget_spans(void *self, error *err) { start_loader(self, err); }

/* Scoring a row costs about a third of a step on it; but a sparse one two steps, since it waits for
 * weights of which none is in the cache. */
static size_t quick_rows(const problem *prepared, const settings *s)
{
    int64_t rows = dataset_rows(prepared->data);
    double steps = planned_steps(hyperparameters_of(s), rows, 1),
           evaluations = s->has.eval_every ? steps / (double)s->eval_every : FEWEST_EVALUATIONS;
    double spare_rows = QUICK_SHARE * steps * (double)MIN(s->batch, rows) +
                        QUICK_ALLOWANCE / row_cost_estimate(&prepared->config, prepared->facts);
    double rows_for_one = model_config_is_sparse_linear(&prepared->config) ? 0.5 : 3;
    double affordable = rows_for_one * spare_rows / evaluations / (prepared->validation ? 2 : 1);
    return s->given.eval_every || s->command != FOR_TRAIN || s->has.target_loss
               ? MOST_QUICK_ROWS
               : (size_t)fmin(fmax(affordable, FEWEST_QUICK_ROWS), MOST_QUICK_ROWS);
}

easgd_status fitting_start(problem *prepared, const settings *s, fitting *out, objective *description,
                           error *err)
{
    const model_config *config = &prepared->config;
    int64_t rows = dataset_rows(prepared->data);
    bool decides = s->has.patience || s->has.target_loss || s->has.target_accuracy;
    *out = (fitting){.prepared = prepared, .options = s, .train_sample = quick_rows(prepared, s)};
    double samples = planned_steps(hyperparameters_of(s), rows, 1) * (double)MIN(s->batch, rows);
    out->measured_sample =
        (size_t)fmin(fmax(QUICK_SHARE * samples, FEWEST_MEASURED_ROWS), MOST_MEASURED_ROWS);
    out->most_scored = prepared->scores_sample   ? out->train_sample
                       : config->network.spatial ? MOST_SCORED_IMAGES
                                                 : SIZE_MAX;
    out->validation_sample = decides ? DECISIVE_ROWS : out->train_sample;
    if (build_model(prepared, s, &out->model, err) != EASGD_OK || start_loader(out, err) != EASGD_OK)
        return err->status;
    out->plain = allocate_unzeroed(out->model->stored_size, sizeof *out->plain, err);
    double row_cost = row_cost_estimate(config, prepared->facts);
    int64_t validated =
        prepared->validation ? MIN(dataset_rows(prepared->validation), (int64_t)out->validation_sample) : 0;
    *description = (objective){.self = out,
                               .type = config->type,
                               .size = out->model->size,
                               .rows = rows,
                               .host_share = dataset_host_share(prepared->data),
                               .row_cost = row_cost,
                               .evaluation_cost =
                                   row_cost / 2 * (double)(MIN(rows, (int64_t)out->train_sample) + validated),
                               .convex = !model_config_is_network(config) && !model_config_is_factors(config),
                               .baseline_loss = prepared->baseline,
                               .holds_out = fitting_holds_out(out),
                               .identity = prepared->identity,
                               .forward_backward = forward_backward,
                               .apply_gradient = apply_gradient,
                               .span_rows = loader_span_rows(out->rows),
                               .expect = dataset_is_host_local(prepared->data) ? NULL : expect,
                               .forget_spans = forget_spans,
                               .regroup = regroup,
                               .matrices = out->model->matrices,
                               .matrix_count = model_config_is_network(config) ? out->model->matrix_count : 0,
                               .complete = plan_find(&config->network, LAYER_BATCH_NORM) ? complete : NULL,
                               .evaluate = fitting_evaluate,
                               .stored_size = out->model->stored_size,
                               .to_stored = to_stored,
                               .from_stored = from_stored,
                               .to_user_units = to_user_units,
                               .describe = describe};
    return err->status;
}

static void choose_start(fitting *fit, void *x)
{
    const problem *prepared = fit->prepared;
    const settings *s = fit->options;
    bool from_constant = prepared->scaling.precondition != PRECONDITION_NONE;
    model_initialise(fit->model, (uint64_t)s->seed, x);
    if (prepared->start)
        fitting_from_plain(fit, prepared->start, x);
    else if (model_config_is_factors(&prepared->config))
        factors_set_intercept(fit->model, *prepared->constants, x);
    if (prepared->start || !(model_config_is_network(&prepared->config) || from_constant))
        return;
    fitting_to_plain(fit, x, fit->plain);
    if (model_config_is_network(&prepared->config))
        standardise_start(&prepared->scaling, prepared->facts, &prepared->config, fit->plain);
    table_network_start(&prepared->config, fit->plain);
    if (from_constant) {
        double steps = planned_steps(hyperparameters_of(s), dataset_rows(prepared->data), 1);
        parameters_multiply(&prepared->config.network.parameters, PARAMETER_LAST_LAYER,
                            fmin(steps / STEPS_TO_UNLEARN, 1), fit->plain);
        FOR_EACH_PARAMETER_WITH (biases, &prepared->config.network.parameters,
                                 PARAMETER_LAST_LAYER | PARAMETER_BIASES)
            memcpy(fit->plain + biases->offset, prepared->constants, biases->rows * sizeof(double));
    }
    fitting_from_plain(fit, fit->plain, x);
}

void fitting_initialise(fitting *fit, void *x)
{
    choose_start(fit, x);
    fitting_release_plain(fit);
}

/* Of the penalised values, each by its feature's penalty. Only a few at a time become doubles. */
static double squared_norm(const problem *prepared, const char *stored)
{
    element_type type = prepared->config.type;
    double values[CONVERTED_TOGETHER], sum = 0;
    FOR_EACH_PARAMETER (each, &prepared->config.network.parameters)
        for (size_t done = 0, count; each->flags & PARAMETER_PENALISED && done < parameter_size(each);
             done += count) {
            size_t column = done % each->columns;
            count = MIN(each->columns - column, CONVERTED_TOGETHER);
            elements_convert(count, type, stored + (each->offset + done) * element_size(type), ELEMENT_F64,
                             values);
            bool emphasised = prepared->penalties && each->flags & PARAMETER_FIRST_LAYER;
            for (size_t j = 0; j < count; j++)
                sum += values[j] * values[j] * (emphasised ? prepared->penalties[column + j] : 1);
        }
    return sum;
}

double fitting_penalty(fitting *fit, const void *x)
{
    const problem *prepared = fit->prepared;
    if (model_config_is_factors(&prepared->config))
        return factors_penalty(prepared, fit->options, x) * model_config_loss_unit(&prepared->config);
    if (fit->options->l2 == 0)
        return 0;
    model_to_stored(fit->model, x, fit->plain);
    double norm = squared_norm(prepared, (const char *)fit->plain);
    fitting_release_plain(fit);
    return (prepared->penalties ? 1 : fit->options->l2) * norm / 2 *
           model_config_loss_unit(&prepared->config);
}

void fitting_free(fitting *fit)
{
    loader_free(fit->rows);
    model_free(fit->model);
    free(fit->plain);
    free(fit->schema_text);
    free(fit->quadratic);
}
