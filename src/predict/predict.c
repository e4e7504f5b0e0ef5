/* Applies the model of a run to data files. */
#include "predict/predict.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "data/labels.h"
#include "dataset/dataset.h"
#include "dataset/prediction_file.h"
#include "predict/metrics.h"
#include "predict/model_file.h"
#include "predict/prediction_table.h"
#include "predict/target_metrics.h"
#include <errno.h>
#include <math.h>
#include <string.h>

enum { MOST_ROWS = 4096, MOST_OUTPUTS = 1 << 18, SENT_BYTES = 1 << 18 };

typedef struct predictor {
    model_config config;
    model *model;
    void *x;
    dataset *data;
    size_t most;       /* rows in a batch */
    double *outputs;   /* most x outputs */
    int64_t *labelled; /* most */
    metrics sums;
    target_metrics errors;
    FILE *table;              /* NULL if none is wanted; on other ranks than 0, a temporary file */
    prediction_format format; /* unless it is CSV, the table is a temporary file of doubles on every rank */
    const char *path;         /* of the table, if it is a file */
    const logger *logs;
    double share; /* of the rows that are this rank's */
} predictor;

static easgd_status load_model(predictor *self, const char *path, error *err)
{
    double *plain = NULL;
    if (model_config_load(path, &self->config, &plain, err) == EASGD_OK) {
        model_spec spec = model_config_spec(&self->config);
        model_config_build(&spec, NULL, &self->model, err);
    }
    if (!failed(err)) {
        size_t outputs = model_config_outputs(&self->config);
        self->most = MAX(MIN(MOST_OUTPUTS / outputs, MOST_ROWS), 1);
        self->outputs = allocate(self->most, outputs * sizeof *self->outputs, err);
        self->labelled = allocate(self->most, sizeof *self->labelled, err);
        self->x = model_place_parameters(self->model, plain, err);
        metrics_start(&self->sums, self->config.schema.classes.count, err);
        self->errors = target_metrics_start(&self->config, err);
    }
    free(plain);
    return err->status;
}

static double label_of(const batch *rows, size_t i)
{
    return rows->block->labels ? *row_labels(rows->block, batch_row(rows, i)) : NAN;
}

/* Fills the outputs. The loss comes from the model, which has it even where a probability has
 * rounded to zero. */
static void run_model(predictor *self, const batch *rows)
{
    batch labelled = {rows->block, self->labelled, 0};
    for (size_t i = 0; i < rows->count; i++)
        if (model_config_has_targets(&self->config) ? !isnan(label_of(rows, i)) : label_of(rows, i) >= 0)
            self->labelled[labelled.count++] = (int64_t)batch_row(rows, i);
    model_score sums = {0};
    row_block block = *rows->block;
    if (labelled.count < rows->count) {
        block.labels = NULL;
        model_evaluate(self->model, &labelled, self->x, &sums, NULL);
    }
    model_evaluate(self->model, &(batch){&block, rows->rows, rows->count}, self->x, &sums, self->outputs);
    *(model_config_has_targets(&self->config) ? &self->errors.loss : &self->sums.loss) += sums.loss;
}

static void take_class(predictor *self, const double *outputs, double label, double weight, error *err)
{
    const schema *columns = &self->config.schema;
    const double pair[] = {1 - outputs[0], outputs[0]};
    const double *probabilities = self->config.loss == LOSS_LOGISTIC ? pair : outputs;
    size_t best = 0;
    for (size_t k = 1; k < (self->config.loss == LOSS_LOGISTIC ? 2 : columns->classes.count); k++)
        if (probabilities[k] > probabilities[best])
            best = k;
    if (label == LABEL_UNSEEN) {
        self->sums.unseen += weight;
        self->sums.unseen_rows++;
    } else if (!isnan(label)) {
        metrics_add_class(&self->sums, (size_t)label, best, probabilities[1], weight, err);
    }
    if (self->format != PREDICTIONS_CSV) {
        fwrite(&(double){(double)best}, sizeof(double), 1, self->table);
        fwrite(probabilities, sizeof(double), columns->classes.count, self->table);
    } else if (self->table) {
        prediction_table_class(self->table, columns, best, probabilities);
    }
}

static void take_targets(predictor *self, const batch *rows)
{
    size_t count = model_config_outputs(&self->config);
    target_metrics_add(&self->errors, rows, self->outputs);
    if (self->format != PREDICTIONS_CSV)
        fwrite(self->outputs, count * sizeof(double), rows->count, self->table);
    for (size_t i = 0; self->format == PREDICTIONS_CSV && self->table && i < rows->count; i++)
        prediction_table_targets(self->table, count, self->outputs + i * count);
}

static easgd_status predict_batch(void *context, const batch *rows, int64_t first, error *err)
{
    predictor *self = context;
    size_t count = model_config_outputs(&self->config);
    if (self->path && stop_check_writing(self->path, err) != EASGD_OK)
        return err->status;
    run_model(self, rows);
    for (size_t i = 0; i < rows->count * count; i++)
        if (!isfinite(self->outputs[i]))
            return fail(err, EASGD_ERR_INPUT, "row %lld has values so large that the model overflows",
                        (long long)first + (long long)(i / count) + 1);
    if (model_config_has_targets(&self->config))
        take_targets(self, rows);
    for (size_t i = 0; !model_config_has_targets(&self->config) && i < rows->count; i++)
        take_class(self, self->outputs + i * count, label_of(rows, i),
                   rows->block->labels ? row_weight(rows->block, batch_row(rows, i)) : 1, err);
    if (self->table && ferror(self->table))
        fail(err, EASGD_ERR_IO, "cannot write the predictions: %s", strerror(errno));
    log_progress(self->logs, (double)first / (self->share * (double)dataset_rows(self->data)), "predicting");
    return err->status;
}

/* Collective. Appends the other ranks' tables to rank 0's. A piece shorter than the buffer ends each. */
static easgd_status join_tables(const comm *world, FILE *table, error *err)
{
    char *piece = allocate(SENT_BYTES, 1, err);
    if (world->rank > 0 && (fflush(table) != 0 || fseek(table, 0, SEEK_SET) != 0))
        fail(err, EASGD_ERR_IO, "cannot keep predictions in a temporary file: %s", strerror(errno));
    bool ready = comm_agree(world, err) == EASGD_OK;
    for (int from = 1; ready && from < world->size; from++) {
        for (size_t size = SENT_BYTES; size == SENT_BYTES && (world->rank == 0 || world->rank == from);) {
            if (world->rank == 0) {
                comm_receive(world, from, &size, sizeof size);
                comm_receive(world, from, piece, size);
                fwrite(piece, 1, size, table);
            } else {
                size = fread(piece, 1, SENT_BYTES, table);
                comm_send(world, 0, &size, sizeof size);
                comm_send(world, 0, piece, size);
            }
        }
    }
    if (ferror(table))
        fail(err, EASGD_ERR_IO, "cannot write the predictions: %s", strerror(errno));
    free(piece);
    return comm_agree(world, err);
}

/* Collective. */
static easgd_status predict_all(const comm *world, predictor *self, FILE *table, const temporary_file *file,
                                error *err)
{
    bool wanted = table != NULL;
    comm_broadcast(world, 0, &wanted, sizeof wanted);
    bool direct = world->rank == 0 && self->format == PREDICTIONS_CSV;
    self->table = !wanted ? NULL : direct ? table : tmpfile();
    if (wanted && !self->table)
        fail(err, EASGD_ERR_IO, "cannot make a temporary file for predictions: %s", strerror(errno));
    else if (wanted && direct)
        prediction_table_header(table, &self->config.schema, err);
    if (!failed(err))
        dataset_visit(self->data, world->rank, world->size, self->most, predict_batch, self, err);
    if (comm_agree(world, err) == EASGD_OK && wanted)
        join_tables(world, self->table, err);
    if (!failed(err) && world->rank == 0 && !direct)
        prediction_file_write(self->format, &self->config.schema, self->table, dataset_rows(self->data), file,
                              err);
    if (self->table && !direct)
        fclose(self->table);
    return comm_agree(world, err);
}

static json_t *start_summary(const predictor *self, const settings *s, bool written)
{
    const dictionary *classes = &self->config.schema.classes;
    json_t *names = classes->count ? json_array() : NULL;
    for (size_t k = 0; k < classes->count; k++)
        json_array_append_new(names, json_string(dictionary_text(classes, k)));
    return json_pack("{sI ss ss* sb so*}", "rows", (json_int_t)dataset_rows(self->data), "model",
                     model_config_name(&self->config), "out", s->has.out ? s->out : NULL, "written", written,
                     "classes", names);
}

easgd_status predict_run(const comm *world, const settings *s, const prediction_job *job, json_t **summary,
                         error *err)
{
    predictor self = {.path = s->has.out ? s->out : NULL, .logs = job->logs, .share = 1.0 / world->size};
    temporary_file file = {0};
    FILE *table = NULL;
    if (s->has.out)
        self.format = prediction_format_of(s->out, err);
    if (world->rank == 0 && s->has.out)
        file_check_output(s->out, s->force, err);
    if (!failed(err))
        load_model(&self, job->run_path, err);
    data_request request = {job->paths, s, USE_PREDICTION, &self.config.schema, .logs = job->logs};
    if (comm_agree(world, err) == EASGD_OK && dataset_open(world, &request, &self.data, err) == EASGD_OK &&
        self.path)
        stop_hold_signals();
    if (!failed(err) && world->rank == 0) {
        table = dataset_has_labels(self.data) ? job->labelled_table : job->unlabelled_table;
        if (s->has.out && temporary_file_open(&file, s->out, err) == EASGD_OK)
            table = file.stream;
    }
    if (comm_agree(world, err) == EASGD_OK && predict_all(world, &self, table, &file, err) == EASGD_OK) {
        *summary = start_summary(&self, s, table != NULL);
        if (model_config_has_targets(&self.config))
            target_metrics_summarise(world, &self.errors, *summary);
        else
            metrics_summarise(world, &self.sums, *summary, err);
    }
    temporary_file_close(&file, err);
    if (comm_agree(world, err) != EASGD_OK) {
        json_decref(*summary);
        *summary = NULL;
    }
    stop_release_signals();
    dataset_close(self.data);
    metrics_free(&self.sums);
    target_metrics_free(&self.errors);
    model_free(self.model);
    model_config_free(&self.config);
    free(self.x);
    free(self.outputs);
    free(self.labelled);
    return err->status;
}
