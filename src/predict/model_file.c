/* /model/schema and /model/layout; docs/run-file.md describes them. */
#include "predict/model_file.h"

#include "base/memory.h"
#include "runfile/checksum.h"
#include <stdio.h>
#include <string.h>

/* A longer vector is a dataset that the text names, since writing it out would take longer than training. */
enum { LONGEST_VECTOR_IN_TEXT = 10000 };

static const char *const SHIFT_PATH = "/model/shift", *const FACTOR_PATH = "/model/factor";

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

static bool needs_format_3(const model_config *config)
{
    return model_config_is_factors(config) || plan_embeds(&config->network) ||
           plan_members(&config->network) > 1 || schema_version(&config->schema) >= CODED_SCHEMA_VERSION;
}

/* Whether format 1 describes it: dense layers with ReLU, and at most one target, fitted as it is. */
static bool fits_format_1(const model_config *config)
{
    bool plain_layers =
        !model_config_is_network(config) ||
        (model_config_hidden(config).count > 0 && config->network.request.activation == ACTIVATION_RELU);
    return plain_layers && !needs_format_3(config) &&
           (!model_config_has_targets(config) ||
            (config->loss == LOSS_SQUARED && model_config_outputs(config) == 1 &&
             !config->targets->logarithmic && config->targets->floor == 0));
}

static json_t *network_to_json(const model_config *config)
{
    count_list widths = model_config_hidden(config);
    const network_request *request = &config->network.request;
    json_t *hidden = json_array();
    for (size_t i = 0; i < widths.count; i++)
        json_array_append_new(hidden, json_integer(widths.items[i]));
    json_t *out =
        json_pack("{ss ss so ss}", "name", model_config_name(config), "loss", loss_names[config->loss],
                  "hidden", hidden, "precision", element_name(config->type));
    if (model_config_is_factors(config))
        json_object_set_new(out, "rank", json_integer((json_int_t)config->factors.rank));
    else if (!fits_format_1(config))
        json_object_update_new(
            out, json_pack("{ss ss s[III] sb}", "layers", config->layers, "activation",
                           activation_names[request->activation], "shape", (json_int_t)request->image.height,
                           (json_int_t)request->image.width, (json_int_t)request->image.channels,
                           "channels_first", request->channels_first));
    if (plan_members(&config->network) > 1)
        json_object_set_new(out, "members", json_integer((json_int_t)request->members));
    return out;
}

json_t *model_targets_to_json(const model_config *config)
{
    json_t *targets = json_array();
    for (size_t k = 0; config->targets && k < model_config_outputs(config); k++) {
        const target_scaling *each = &config->targets[k];
        json_array_append_new(targets, json_pack("{sf sf sb sf sf}", "shift", each->shift, "factor",
                                                 each->factor, "logarithmic", each->logarithmic, "floor",
                                                 each->floor, "huber_delta", each->huber_delta));
    }
    return targets;
}

static json_t *scaling_to_json(const model_config *config)
{
    target_scaling first = config->targets ? *config->targets : (target_scaling){.factor = 1};
    json_t *out =
        json_pack("{so so sf sf}", "shift", vector_to_json(config->shift, config->schema.width, SHIFT_PATH),
                  "factor", vector_to_json(config->factor, config->schema.width, FACTOR_PATH), "label_shift",
                  first.shift, "label_factor", first.factor);
    if (config->targets && !fits_format_1(config))
        json_object_set_new(out, "targets", model_targets_to_json(config));
    return out;
}

char *model_config_text(const model_config *config, error *err)
{
    json_t *whole = schema_to_json(&config->schema, err);
    json_object_set_new(whole, "model", network_to_json(config));
    char *text =
        json_object_set_new(whole, "scaling", scaling_to_json(config)) == 0 ? json_dumps(whole, 0) : NULL;
    json_decref(whole);
    if (!text)
        fail(err, EASGD_ERR_MEMORY, "cannot put the model's schema into text");
    return text;
}

size_t model_parameter_shape(const parameter *each, size_t sizes[4])
{
    size_t area = each->kernel[0] * each->kernel[1];
    const size_t of_kernel[4] = {each->rows, each->kernel[0], each->kernel[1], each->columns / MAX(area, 1)},
                 of_matrix[4] = {each->rows / MAX(each->vector_size, 1),
                                 MAX(each->columns, each->vector_size)};
    memcpy(sizes, area > 0 ? of_kernel : of_matrix, sizeof of_kernel);
    return area > 0 ? 4 : each->flags & PARAMETER_WEIGHTS || each->vector_size ? 2 : 1;
}

static json_t *shape_of(const parameter *each)
{
    size_t sizes[4], rank = model_parameter_shape(each, sizes);
    json_t *list = json_array();
    for (size_t i = 0; i < rank; i++)
        json_array_append_new(list, json_integer((json_int_t)sizes[i]));
    return list;
}

static void store_layout(const model_config *config, archive *file, error *err)
{
    json_t *layout = json_array();
    FOR_EACH_PARAMETER (each, &config->network.parameters)
        json_array_append_new(layout, json_pack("{ss so sI}", "name", each->name, "shape", shape_of(each),
                                                "offset", (json_int_t)each->offset));
    char *text = json_dumps(layout, 0);
    if (text)
        archive_put_text(file, "/model/layout", text, err);
    free(text);
    json_decref(layout);
}

void model_config_store(const model_config *config, const char *text, archive *file, error *err)
{
    shape features = {.rank = 1, .sizes = {config->schema.width}};
    archive_put_text(file, "/model/schema", text, err);
    store_layout(config, file, err);
    int version = needs_format_3(config) ? CODED_RUN_FORMAT_VERSION : LAYERED_RUN_FORMAT_VERSION;
    json_t *root = fits_format_1(config) ? NULL : json_pack("{si}", "format_version", version);
    if (root)
        archive_put_attributes(file, "/", root, err);
    json_decref(root);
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

static bool network_from_json(json_t *stored, model_config *out)
{
    const char *loss = NULL, *precision = NULL, *layers = NULL,
               *activation = activation_names[ACTIVATION_RELU];
    json_t *hidden = NULL;
    json_int_t sizes[3] = {1, 1, (json_int_t)out->schema.width}, members = 1;
    int channels_first = false;
    count_list widths;
    if (json_unpack(stored, "{ss so ss s?s s?s s?[III] s?b s?I}", "loss", &loss, "hidden", &hidden,
                    "precision", &precision, "layers", &layers, "activation", &activation, "shape", &sizes[0],
                    &sizes[1], &sizes[2], "channels_first", &channels_first, "members", &members) != 0 ||
        members < 1 || members > MOST_PARAMETER_ARRAYS || !hidden_from_json(hidden, &widths))
        return false;
    model_config_set_hidden(out, &widths);
    if (layers)
        snprintf(out->layers, sizeof out->layers, "%s", layers);
    out->loss = (loss_kind)text_find(loss_names, LOSS_COUNT, loss);
    out->type = strcmp(precision, element_name(ELEMENT_F64)) == 0 ? ELEMENT_F64 : ELEMENT_F32;
    network_request request = {{(size_t)sizes[0], (size_t)sizes[1], (size_t)sizes[2]},
                               channels_first,
                               .activation =
                                   (activation_kind)text_find(activation_names, ACTIVATION_KINDS, activation),
                               .members = (size_t)members};
    size_t classes = out->schema.classes.count;
    bool labels_fit = model_config_has_targets(out) ? classes == 0
                      : out->loss == LOSS_LOGISTIC  ? classes == 2 && label_count(out->schema.layout) == 1
                                                    : classes >= 2;
    bool shape_fits = sizes[0] > 0 && sizes[1] > 0 &&
                      (double)sizes[0] * (double)sizes[1] * (double)sizes[2] == (double)out->schema.width;
    json_t *rank = json_object_get(stored, "rank");
    if (rank)
        return out->loss < LOSS_SOFTMAX && labels_fit && model_config_outputs(out) == 1 && !*out->layers &&
               shape_fits && json_integer_value(rank) >= 0 &&
               model_config_plan_factors(out, (size_t)json_integer_value(rank), &(error){0}) == EASGD_OK;
    return out->loss < LOSS_COUNT && request.activation < ACTIVATION_KINDS && labels_fit && shape_fits &&
           model_config_plan(out, request, &(error){0}) == EASGD_OK;
}

static bool targets_from_json(json_t *scale, model_config *out)
{
    json_t *list = json_object_get(scale, "targets");
    for (size_t k = 0; out->targets && k < model_config_outputs(out); k++) {
        target_scaling *each = &out->targets[k];
        int logarithmic = false;
        int wrong =
            list || k > 0
                ? json_unpack(json_array_get(list, k), "{sF sF sb sF sF}", "shift", &each->shift, "factor",
                              &each->factor, "logarithmic", &logarithmic, "floor", &each->floor,
                              "huber_delta", &each->huber_delta)
                : json_unpack(scale, "{sF sF}", "label_shift", &each->shift, "label_factor", &each->factor);
        each->logarithmic = logarithmic;
        if (wrong || !(each->factor > 0))
            return false;
    }
    return true;
}

/* False if a part is missing or does not fit the rest. */
static bool from_json(json_t *whole, archive *file, model_config *out, error *err)
{
    json_t *scale = json_object_get(whole, "scaling");
    return scale && schema_from_json(whole, &out->schema, err) == EASGD_OK &&
           model_config_describe_values(out, err) == EASGD_OK &&
           network_from_json(json_object_get(whole, "model"), out) && targets_from_json(scale, out) &&
           vector_from_json(json_object_get(scale, "shift"), file, out->schema.width, &out->shift, err) &&
           vector_from_json(json_object_get(scale, "factor"), file, out->schema.width, &out->factor, err);
}

easgd_status model_config_load(const char *path, model_config *out, double **stored, error *err)
{
    archive *file = NULL;
    if (checksum_verify_if_marked(path, err) != EASGD_OK || archive_open(path, &file, err) != EASGD_OK)
        return err->status;
    if (!archive_has(file, "/model/schema") || !archive_has(file, "/model/parameters"))
        fail(err, EASGD_ERR_INPUT, "%s holds no model: it must be a run of easgd train", path);
    char *text = failed(err) ? NULL : archive_get_text(file, "/model/schema", err);
    json_t *whole = text ? json_loads(text, 0, NULL) : NULL;
    if (!from_json(whole, file, out, err) ||
        !(*stored = read_vector(file, "/model/parameters", out->network.parameters.values, err)))
        fail(err, EASGD_ERR_INPUT, "%s is damaged: /model/schema does not describe /model/parameters", path);
    json_decref(whole);
    free(text);
    archive_close(file);
    return err->status;
}

void *model_place_parameters(const model *net, const double *stored, error *err)
{
    size_t size = element_size(net->spec.type);
    void *x = allocate(net->size, size, err), *converted = allocate(net->stored_size, size, err);
    if (!failed(err)) {
        elements_convert(net->stored_size, ELEMENT_F64, stored, net->spec.type, converted);
        model_from_stored(net, converted, x);
    }
    free(converted);
    return x;
}
