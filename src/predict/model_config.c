/* All that turns rows into predictions, apart from the parameters, and its place in a run file. */
#include "predict/model_config.h"

#include "base/memory.h"
#include "model/sparse.h"
#include <math.h>
#include <string.h>

/* A longer vector is a dataset that the text names, since writing it out would take longer than training. */
enum { LONGEST_VECTOR_IN_TEXT = 10000 };

static const char *const SHIFT_PATH = "/model/shift", *const FACTOR_PATH = "/model/factor";
static const char *const loss_names[] = {
    [LOSS_SQUARED] = "squared", [LOSS_LOGISTIC] = "logistic", [LOSS_SOFTMAX] = "softmax"};

const char *model_config_name(const model_config *config)
{
    if (config->hidden.count)
        return "mlp";
    return config->loss == LOSS_SQUARED ? "linear" : loss_names[config->loss];
}

_Static_assert((int)OPTION_LIST_SIZE <= (int)MOST_HIDDEN_LAYERS, "the table has room for any list of layers");

void model_config_list_parameters(model_config *config)
{
    config->parameters = parameter_table_of(config->schema.width, config->hidden.count, config->hidden.items,
                                            model_config_outputs(config));
}

model_spec model_config_spec(const model_config *config)
{
    return (model_spec){.type = config->type,
                        .loss = config->loss,
                        .inputs = config->schema.width,
                        .outputs = model_config_outputs(config),
                        .hidden_count = config->hidden.count,
                        .hidden = config->hidden.items,
                        .sparse = config->schema.sparse,
                        .scale = {config->shift, config->factor, config->label_shift, config->label_factor}};
}

easgd_status model_config_build(const model_spec *spec, const double *charges, model **out, error *err)
{
    if (spec->sparse && spec->hidden_count == 0)
        return sparse_create(spec, charges, out, err);
    return network_create(spec, out, err);
}

void model_config_unscale(const model_config *config, double *stored)
{
    const parameter *first = model_config_find(config, PARAMETER_FIRST_LAYER | PARAMETER_WEIGHTS);
    double *biases = stored + model_config_find(config, PARAMETER_FIRST_LAYER | PARAMETER_BIASES)->offset;
    for (size_t k = 0; k < first->rows && (config->factor || config->shift); k++) {
        double *weights = stored + first->offset + k * first->columns;
        for (size_t j = 0; j < first->columns; j++) {
            weights[j] *= config->factor ? config->factor[j] : 1;
            biases[k] -= config->shift ? weights[j] * config->shift[j] : 0;
        }
    }
    if (config->loss != LOSS_SQUARED)
        return;
    FOR_EACH_PARAMETER (each, &config->parameters)
        for (size_t i = 0; each->flags & PARAMETER_LAST_LAYER && i < parameter_size(each); i++)
            stored[each->offset + i] /= config->label_factor;
    *model_config_output_biases(config, stored) += config->label_shift;
}

void model_config_scale(const model_config *config, double *stored)
{
    const parameter *first = model_config_find(config, PARAMETER_FIRST_LAYER | PARAMETER_WEIGHTS);
    double *biases = stored + model_config_find(config, PARAMETER_FIRST_LAYER | PARAMETER_BIASES)->offset;
    if (config->loss == LOSS_SQUARED) {
        *model_config_output_biases(config, stored) -= config->label_shift;
        parameters_multiply(&config->parameters, PARAMETER_LAST_LAYER, config->label_factor, stored);
    }
    for (size_t k = 0; k < first->rows; k++) {
        double *weights = stored + first->offset + k * first->columns;
        for (size_t j = 0; j < first->columns; j++) {
            biases[k] += config->shift ? weights[j] * config->shift[j] : 0;
            weights[j] /= config->factor ? config->factor[j] : 1;
        }
    }
}

static json_t *vector_to_json(const double *values, size_t count, const char *path)
{
    if (!values)
        return json_null();
    if (count > LONGEST_VECTOR_IN_TEXT)
        return json_string(path);
    json_t *array = json_array();
    for (size_t j = 0; j < count; j++)
        json_array_append_new(array, json_real(values[j]));
    return array;
}

char *model_config_text(const model_config *config, error *err)
{
    json_t *whole = schema_to_json(&config->schema, err), *hidden = json_array();
    for (size_t i = 0; i < config->hidden.count; i++)
        json_array_append_new(hidden, json_integer(config->hidden.items[i]));
    json_object_set_new(whole, "model",
                        json_pack("{ss ss so ss}", "name", model_config_name(config), "loss",
                                  loss_names[config->loss], "hidden", hidden, "precision",
                                  element_name(config->type)));
    json_t *scale =
        json_pack("{so so sf sf}", "shift", vector_to_json(config->shift, config->schema.width, SHIFT_PATH),
                  "factor", vector_to_json(config->factor, config->schema.width, FACTOR_PATH), "label_shift",
                  config->label_shift, "label_factor", config->label_factor);
    char *text = json_object_set_new(whole, "scaling", scale) == 0 ? json_dumps(whole, 0) : NULL;
    json_decref(whole);
    if (!text)
        fail(err, EASGD_ERR_MEMORY, "cannot put the model's schema into text");
    return text;
}

void model_config_store(const model_config *config, const char *text, archive *file, error *err)
{
    shape features = {.rank = 1, .sizes = {config->schema.width}};
    archive_put_text(file, "/model/schema", text, err);
    if (config->shift && config->schema.width > LONGEST_VECTOR_IN_TEXT)
        archive_put_array(file, SHIFT_PATH, ELEMENT_F64, features, config->shift, NULL, err);
    if (config->factor && config->schema.width > LONGEST_VECTOR_IN_TEXT)
        archive_put_array(file, FACTOR_PATH, ELEMENT_F64, features, config->factor, NULL, err);
}

/* NULL unless the dataset is a vector of that many numbers. */
static double *read_vector(archive *file, const char *path, double count, error *err)
{
    shape extent = {0};
    double *values = archive_get_array(file, path, ELEMENT_F64, &extent, err);
    if (values && extent.rank == 1 && (double)extent.sizes[0] == count)
        return values;
    free(values);
    return NULL;
}

static bool vector_from_json(json_t *stored, archive *file, size_t count, double **out, error *err)
{
    if (json_is_string(stored))
        *out = read_vector(file, json_string_value(stored), (double)count, err);
    else if (json_array_size(stored) == count && (*out = allocate(count, sizeof **out, err)))
        for (size_t j = 0; j < count; j++)
            (*out)[j] = json_number_value(json_array_get(stored, j));
    return *out || json_is_null(stored);
}

static bool hidden_from_json(json_t *stored, count_list *out)
{
    for (out->count = 0; out->count < MIN(json_array_size(stored), OPTION_LIST_SIZE); out->count++)
        if ((out->items[out->count] = json_integer_value(json_array_get(stored, out->count))) < 1)
            return false;
    return true;
}

/* False if a part is missing or does not fit the rest. */
static bool from_json(json_t *whole, archive *file, model_config *out, error *err)
{
    const char *loss = NULL, *precision = NULL;
    json_t *hidden = NULL, *shift = NULL, *factor = NULL;
    if (json_unpack(whole, "{s{ss so ss} s{so so sF sF}}", "model", "loss", &loss, "hidden", &hidden,
                    "precision", &precision, "scaling", "shift", &shift, "factor", &factor, "label_shift",
                    &out->label_shift, "label_factor", &out->label_factor) != 0 ||
        schema_from_json(whole, &out->schema, err) != EASGD_OK)
        return false;
    size_t kind = 0, classes = out->schema.classes.count;
    while (kind < COUNT_OF(loss_names) && strcmp(loss_names[kind], loss) != 0)
        kind++;
    out->loss = (loss_kind)kind;
    out->type = strcmp(precision, element_name(ELEMENT_F64)) == 0 ? ELEMENT_F64 : ELEMENT_F32;
    bool labels_fit = kind == LOSS_SQUARED    ? classes == 0
                      : kind == LOSS_LOGISTIC ? classes == 2
                                              : classes >= 2;
    if (kind == COUNT_OF(loss_names) || !labels_fit || !hidden_from_json(hidden, &out->hidden))
        return false;
    model_config_list_parameters(out);
    return out->label_factor > 0 && vector_from_json(shift, file, out->schema.width, &out->shift, err) &&
           vector_from_json(factor, file, out->schema.width, &out->factor, err);
}

easgd_status model_config_load(const char *path, model_config *out, double **stored, error *err)
{
    archive *file = NULL;
    if (archive_open(path, &file, err) != EASGD_OK)
        return err->status;
    if (!archive_has(file, "/model/schema") || !archive_has(file, "/model/parameters"))
        fail(err, EASGD_ERR_INPUT, "%s holds no model: it must be a run of easgd train", path);
    char *text = failed(err) ? NULL : archive_get_text(file, "/model/schema", err);
    json_t *whole = text ? json_loads(text, 0, NULL) : NULL;
    if (!from_json(whole, file, out, err) ||
        !(*stored = read_vector(file, "/model/parameters", out->parameters.values, err)))
        fail(err, EASGD_ERR_INPUT, "%s is damaged: /model/schema does not describe /model/parameters", path);
    json_decref(whole);
    free(text);
    archive_close(file);
    return err->status;
}

void model_config_free(model_config *config)
{
    schema_free(&config->schema);
    free(config->shift);
    free(config->factor);
    *config = (model_config){0};
}
