/* Loading a model, and predicting with it on any number of threads. */
#include "api/model/loaded_model.h"

#include "api/model/handles.h"
#include "api/model/matrix_view.h"
#include "base/memory.h"
#include "data/row_buffer.h"
#include "kernel/exchange.h"
#include "kernel/variant.h"
#include "predict/model_file.h"
#include <math.h>
#include <string.h>

/* Rows are checked, predicted and delivered while they are in cache. */
enum { MOST_ROWS = 256, MOST_VALUES = 1 << 20 };

/* What one thread predicts with. */
typedef struct prediction_scratch {
    model *model;
    size_t most;     /* rows at a time */
    double *outputs; /* most x outputs */
    recoded_rows recoded;
    struct prediction_scratch *next;
} prediction_scratch;

/* Where the caller wants the results. Either array may be NULL. */
typedef struct prediction_place {
    element_type type;
    void *out;
    int64_t *classes;
} prediction_place;

static void scratch_free(prediction_scratch *scratch)
{
    if (scratch) {
        model_free(scratch->model);
        free(scratch->outputs);
        recoded_rows_free(&scratch->recoded);
    }
    free(scratch);
}

static prediction_scratch *scratch_take(easgd_model *loaded, error *err)
{
    pthread_mutex_lock(&loaded->lock);
    prediction_scratch *scratch = loaded->idle;
    loaded->idle = scratch ? scratch->next : NULL;
    pthread_mutex_unlock(&loaded->lock);
    if (scratch || !(scratch = allocate(1, sizeof *scratch, err)))
        return scratch;
    model_spec spec = model_config_spec(&loaded->config);
    size_t outputs = loaded_model_outputs(loaded);
    scratch->most = MAX(MIN(MOST_VALUES / outputs, MOST_ROWS), 1);
    scratch->outputs = allocate(scratch->most, outputs * sizeof(double), err);
    if (!failed(err) && model_config_build(&spec, NULL, &scratch->model, err) == EASGD_OK)
        return scratch;
    scratch_free(scratch);
    return NULL;
}

static void scratch_return(easgd_model *loaded, prediction_scratch *scratch)
{
    pthread_mutex_lock(&loaded->lock);
    scratch->next = loaded->idle;
    loaded->idle = scratch;
    pthread_mutex_unlock(&loaded->lock);
}

static void release(easgd_model *loaded)
{
    for (prediction_scratch *scratch; (scratch = loaded->idle); scratch_free(scratch))
        loaded->idle = scratch->next;
    pthread_mutex_destroy(&loaded->lock);
    recoding_free(&loaded->to_model);
    schema_free(&loaded->inputs);
    model_config_free(&loaded->config);
    text_list_free(&loaded->input_names);
    free(loaded->stored);
    free(loaded->x);
    free(loaded->description);
    free(loaded->plain_scaling);
    free(loaded);
}

static easgd_status load(const char *path, easgd_model *loaded, error *err)
{
    if (isa_check_environment(err) != EASGD_OK ||
        model_config_load(path, &loaded->config, &loaded->stored, err) != EASGD_OK)
        return err->status;
    if (!all_finite(ELEMENT_F64, (size_t)loaded->config.network.parameters.values, loaded->stored))
        return fail(err, EASGD_ERR_INPUT, "%s is damaged: /model/parameters holds NaN or infinity", path);
    if (schema_copy(&loaded->config.schema, &loaded->inputs, err) == EASGD_OK && loaded->inputs.column_count)
        schema_set_coded(&loaded->inputs, false);
    if (!failed(err) &&
        recoding_start(&loaded->inputs, &loaded->config.schema, path, &loaded->to_model, err) == EASGD_OK &&
        (loaded->idle = scratch_take(loaded, err)))
        loaded->x = model_place_parameters(loaded->idle->model, loaded->stored, err);
    return err->status;
}

int easgd_model_load(const char *run, easgd_model **out)
{
    error err = {0};
    if (out)
        *out = NULL;
    if (!run || !out)
        fail(&err, EASGD_ERR_INPUT, "easgd_model_load needs the path of a run, and a place for the model");
    easgd_model *loaded = run && out ? allocate(1, sizeof *loaded, &err) : NULL;
    if (!loaded)
        return handles_report(&err);
    pthread_mutex_init(&loaded->lock, NULL);
    if (load(run, loaded, &err) == EASGD_OK && handles_add(loaded, HANDLE_MODEL, &err) == EASGD_OK)
        *out = loaded;
    else
        release(loaded);
    return handles_report(&err);
}

void easgd_model_free(easgd_model *loaded)
{
    if (handles_remove(loaded, HANDLE_MODEL))
        release(loaded);
}

bool loaded_model_check(const easgd_model *loaded)
{
    return handles_have(loaded, HANDLE_MODEL) ||
           !handles_report(&(error){EASGD_ERR_INPUT, "the model is not loaded, or has been freed"});
}

/* A model takes rows that are dense or sparse as those of its training were. */
static void run_model(const easgd_model *loaded, prediction_scratch *scratch, const row_block *given,
                      double *outputs, error *err)
{
    batch recoded = {.block = given, .count = given->count};
    if (recoding_apply(&loaded->to_model, &recoded, &scratch->recoded, err) != EASGD_OK)
        return;
    const row_block *rows = recoded.block;
    bool sparse = loaded->config.schema.sparse;
    row_buffer converted = {
        .width = rows->width, .type = rows->type == ELEMENT_U8 ? ELEMENT_F32 : rows->type, .sparse = sparse};
    row_block block = *rows;
    if (sparse ? !rows->starts || rows->type == ELEMENT_U8 : rows->starts != NULL) {
        row_buffer_append(&converted, &(batch){.block = rows, .count = rows->count}, err);
        block = row_buffer_view(&converted);
    }
    if (!failed(err))
        model_evaluate(scratch->model, &(batch){.block = &block, .count = block.count}, loaded->x,
                       &(model_score){0}, outputs);
    row_buffer_free(&converted);
}

/* From the second class's probability to both, in place. */
static void add_first_class(size_t rows, double *outputs)
{
    for (size_t i = rows; i-- > 0;) {
        outputs[2 * i + 1] = outputs[i];
        outputs[2 * i] = 1 - outputs[i];
    }
}

static void deliver(const double *outputs, size_t first, size_t rows, size_t width, prediction_place to,
                    error *err)
{
    void *out = to.out ? (char *)to.out + first * width * element_size(to.type) : NULL;
    if (out && out != outputs)
        elements_convert(rows * width, ELEMENT_F64, outputs, to.type, out);
    row_block result = {rows, width, out ? to.type : ELEMENT_F64, .values = out ? out : outputs};
    bool finite = all_finite(result.type, rows * width, result.values);
    for (size_t i = 0; !finite && i < rows; i++)
        if (!all_finite(result.type, width, unlabelled_slice(&result, i, 1).values))
            fail(err, EASGD_ERR_INPUT, "row %zu of x has values so large that the model overflows",
                 first + i);
    for (size_t i = 0; to.classes && i < rows; i++) {
        size_t best = 0;
        for (size_t k = 1; k < width; k++)
            best = outputs[i * width + k] > outputs[i * width + best] ? k : best;
        to.classes[first + i] = (int64_t)best;
    }
}

static void predict_rows(easgd_model *loaded, const row_block *x, prediction_place to, error *err)
{
    prediction_scratch *scratch = scratch_take(loaded, err);
    if (!scratch)
        return;
    size_t width = loaded_model_outputs(loaded);
    for (size_t first = 0; first < x->count && !failed(err); first += scratch->most) {
        row_block rows = unlabelled_slice(x, first, MIN(scratch->most, x->count - first));
        double *outputs =
            to.out && to.type == ELEMENT_F64 ? (double *)to.out + first * width : scratch->outputs;
        if (block_check_finite(x, first, rows.count, "x", err) == EASGD_OK)
            run_model(loaded, scratch, &rows, outputs, err);
        if (!failed(err) && loaded->config.loss == LOSS_LOGISTIC)
            add_first_class(rows.count, outputs);
        if (!failed(err))
            deliver(outputs, first, rows.count, width, to, err);
    }
    scratch_return(loaded, scratch);
}

static easgd_status view_rows(const easgd_model *loaded, const easgd_matrix *x, bool has_place,
                              row_block *out, error *err)
{
    if (x && x->columns != loaded->inputs.width)
        return fail(err, EASGD_ERR_INPUT, "x has %zu features in a row, but the model takes %zu", x->columns,
                    loaded->inputs.width);
    if (x && x->rows > 0 && !has_place)
        return fail(err, EASGD_ERR_INPUT, "out is NULL");
    return matrix_view(x, "x", out, err);
}

static int predict(easgd_model *loaded, const easgd_matrix *x, prediction_place to)
{
    error err = {0};
    row_block block = {0};
    if (!loaded_model_check(loaded))
        return EASGD_ERR_INPUT;
    if (to.classes && !loaded_model_classes(loaded))
        fail(&err, EASGD_ERR_INPUT, "the model predicts numbers, and has no classes");
    else if (view_rows(loaded, x, to.out || to.classes, &block, &err) == EASGD_OK)
        predict_rows(loaded, &block, to, &err);
    return handles_report(&err);
}

int easgd_model_predict(easgd_model *loaded, size_t rows, const double *x, double *out)
{
    return predict(loaded, &(easgd_matrix){rows, easgd_model_inputs(loaded), EASGD_FLOAT64, .values = x},
                   (prediction_place){ELEMENT_F64, out, NULL});
}

int easgd_model_predict_float(easgd_model *loaded, size_t rows, const float *x, float *out)
{
    return predict(loaded, &(easgd_matrix){rows, easgd_model_inputs(loaded), EASGD_FLOAT32, .values = x},
                   (prediction_place){ELEMENT_F32, out, NULL});
}

int easgd_model_predict_matrix(easgd_model *loaded, const easgd_matrix *x, double *out, int64_t *classes)
{
    return predict(loaded, x, (prediction_place){ELEMENT_F64, out, classes});
}

/* Centres are left to the shift of the description, so only codes need the recoding. */
int easgd_model_encode(easgd_model *loaded, const easgd_matrix *x, double *out)
{
    error err = {0};
    row_block block = {0};
    if (!loaded_model_check(loaded))
        return EASGD_ERR_INPUT;
    recoded_rows recoded = {0};
    row_buffer dense = {.width = loaded->config.schema.width, .type = ELEMENT_F64};
    view_rows(loaded, x, out != NULL, &block, &err);
    for (size_t first = 0; first < block.count && !failed(&err); first += MOST_ROWS) {
        row_block part = unlabelled_slice(&block, first, MIN(MOST_ROWS, block.count - first));
        batch rows = {.block = &part, .count = part.count};
        dense.count = 0;
        if (block_check_finite(&block, first, part.count, "x", &err) == EASGD_OK &&
            loaded->config.schema.coded)
            recoding_apply(&loaded->to_model, &rows, &recoded, &err);
        if (!failed(&err) && row_buffer_append(&dense, &rows, &err) == EASGD_OK)
            memcpy(out + first * dense.width, dense.values, dense.count * dense.width * sizeof *out);
    }
    row_buffer_free(&dense);
    recoded_rows_free(&recoded);
    return handles_report(&err);
}
