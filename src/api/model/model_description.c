/* What a loaded model tells of itself: its sizes, its names, its layers and their parameters. */
#include "api/model/loaded_model.h"

#include "api/model/handles.h"
#include "base/memory.h"
#include "data/spelling.h"
#include "formats/table/cells.h"
#include "model/norm_epsilon.h"
#include "predict/model_file.h"
#include <string.h>

static const char *const kind_names[LAYER_KINDS] = {[LAYER_DENSE] = "dense",
                                                    [LAYER_CONVOLUTION] = "conv",
                                                    [LAYER_MAX_POOL] = "max_pool",
                                                    [LAYER_AVERAGE_POOL] = "average_pool",
                                                    [LAYER_BATCH_NORM] = "batch_norm",
                                                    [LAYER_NORM] = "layer_norm",
                                                    [LAYER_DROPOUT] = "dropout",
                                                    [LAYER_BRANCH] = "branch",
                                                    [LAYER_JOIN] = "join",
                                                    [LAYER_EMBEDDING] = "embedding"};

size_t easgd_model_inputs(const easgd_model *loaded)
{
    return loaded_model_check(loaded) ? loaded->inputs.width : 0;
}

size_t easgd_model_outputs(const easgd_model *loaded)
{
    return loaded_model_check(loaded) ? loaded_model_outputs(loaded) : 0;
}

size_t easgd_model_classes(const easgd_model *loaded)
{
    return loaded_model_check(loaded) ? loaded_model_classes(loaded) : 0;
}

static bool is_among(const char *what, size_t number, size_t count)
{
    error err = {0};
    if (number >= count)
        fail(&err, EASGD_ERR_INPUT, "there is no such %s: the model has %zu", what, count);
    return !handles_report(&err);
}

const char *easgd_model_input_name(easgd_model *loaded, size_t input)
{
    error err = {0};
    if (!loaded_model_check(loaded) || !is_among("input", input, loaded->inputs.width))
        return NULL;
    pthread_mutex_lock(&loaded->lock);
    text_list *names = &loaded->input_names;
    if (names->count == 0 && schema_feature_names(&loaded->inputs, names, &err) != EASGD_OK)
        text_list_free(names);
    const char *name = input < names->count ? names->items[input] : NULL;
    pthread_mutex_unlock(&loaded->lock);
    handles_report(&err);
    return name;
}

const char *easgd_model_output_name(const easgd_model *loaded, size_t output)
{
    if (!loaded_model_check(loaded) || !is_among("output", output, loaded_model_outputs(loaded)))
        return NULL;
    const schema *columns = &loaded->config.schema;
    if (loaded_model_classes(loaded))
        return dictionary_text(&columns->classes, output);
    if (output < columns->target_names.count)
        return columns->target_names.items[output];
    return columns->label_name ? columns->label_name : "y";
}

/* The text is read as a cell of a file would be. The readers of numbers look past its end. */
static int64_t find_level(const schema *table, const schema_column *column, const char *level)
{
    char *text = text_format(&(error){0}, "%s%64c", level, '\n');
    if (!text)
        return -1;
    dialect style = {',', MARK_POINT, &table->missing, &table->not_missing};
    cell item = table_classify(&style, (slice){text, text + strlen(level)});
    table_mark_words(&style, &item, 1);
    item = table_level_in(&item);
    int64_t place = spelling_find(&column->levels, &column->spellings, item.text, item.length);
    free(text);
    return place < 0 && column->pooled ? (int64_t)column->levels.count : place;
}

int64_t easgd_model_find_input(const easgd_model *loaded, const char *column, const char *level)
{
    size_t count = loaded_model_check(loaded) && column ? loaded->config.schema.column_count : 0;
    for (size_t j = 0; j < count; j++) {
        const schema_column *each = &loaded->inputs.columns[j];
        if (strcmp(each->name, column) != 0)
            continue;
        if (each->marks_missing && level && !*level)
            return (int64_t)(each->feature + schema_column_width(each, false) - 1);
        if (level ? each->role != COLUMN_CATEGORY : each->role >= COLUMN_CATEGORY)
            continue;
        int64_t place = level ? find_level(&loaded->config.schema, each, level) : 0;
        return place < 0 ? -1 : (int64_t)each->feature + place;
    }
    return -1;
}

static json_t *sizes_to_json(size_t count, const size_t *sizes)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)sizes[i]));
    return list;
}

static json_t *volume_to_json(volume of)
{
    return sizes_to_json(3, (size_t[]){of.height, of.width, of.channels});
}

/* The places in a row of its numbers, trends and categories, and the codes of each of the last. */
static json_t *embedding_to_json(const network_plan *plan, const planned_layer *layer)
{
    json_t *numbers = json_array(), *trends = json_array(), *categories = json_array(), *codes = json_array();
    for (size_t j = 0; j < layer->in.channels; j++) {
        input_value value = input_value_at(plan->request.values, j);
        json_array_append_new(value.codes      ? categories
                              : value.is_trend ? trends
                                               : numbers,
                              json_integer((json_int_t)j));
        if (value.codes)
            json_array_append_new(codes, json_integer((json_int_t)value.codes));
    }
    return json_pack("{sI sf so so so so}", "waves", (json_int_t)layer->embedding.waves, "clip",
                     EMBEDDING_CLIP, "numbers", numbers, "trends", trends, "categories", categories, "codes",
                     codes);
}

static json_t *layer_to_json(const network_plan *plan, const planned_layer *layer)
{
    const sliding_window *window = &layer->window;
    json_t *arrays = json_object();
    for (size_t k = 0; k < layer->parameter_count; k++) {
        const char *name = plan->parameters.items[layer->first_parameter + k].name;
        json_object_set_new(arrays, strrchr(name, '.') + 1, json_string(name));
    }
    json_t *out =
        json_pack("{ss so so sb so}", "kind", kind_names[layer->kind], "in", volume_to_json(layer->in), "out",
                  volume_to_json(layer->out), "activates", layer->activates, "parameters", arrays);
    if (window_area(window) > 0)
        json_object_update_new(out, json_pack("{so so}", "size", sizes_to_json(2, window->size), "stride",
                                              sizes_to_json(2, window->stride)));
    if (layer->kind == LAYER_CONVOLUTION)
        json_object_set_new(out, "pads",
                            sizes_to_json(4, (size_t[]){window->before[0], window->before[1],
                                                        window->size[0] - 1 - window->before[0],
                                                        window->size[1] - 1 - window->before[1]}));
    if (layer->kind == LAYER_EMBEDDING)
        json_object_update_new(out, embedding_to_json(plan, layer));
    if (layer->kind == LAYER_BATCH_NORM || layer->kind == LAYER_NORM)
        json_object_set_new(out, "epsilon", json_real(NORM_EPSILON));
    return out;
}

/* A pooling that the plan has fused with its convolution is a layer of its own here. */
static json_t *layers_to_json(const network_plan *plan)
{
    json_t *list = json_array();
    for (size_t l = 0; l < plan->count; l++) {
        planned_layer layer = plan->layers[l];
        if (window_area(&layer.pool) > 0) {
            planned_layer product = layer;
            product.out = layer.window.out;
            product.activates = false;
            json_array_append_new(list, layer_to_json(plan, &product));
            layer = (planned_layer){LAYER_MAX_POOL, product.out, layer.out, layer.pool,
                                    .activates = layer.activates};
        }
        json_array_append_new(list, layer_to_json(plan, &layer));
    }
    return list;
}

static char *describe(const easgd_model *loaded, error *err)
{
    const model_config *config = &loaded->config;
    const network_request *request = &config->network.request;
    json_t *classes = json_array();
    for (size_t k = 0; k < loaded_model_classes(loaded); k++)
        json_array_append_new(classes, json_string(dictionary_text(&config->schema.classes, k)));
    json_t *whole = json_pack(
        "{ss ss ss sI sI so sb ss so so so so}", "name", model_config_name(config), "precision",
        element_name(config->type), "loss", loss_names[config->loss], "inputs",
        (json_int_t)config->schema.width, "scores", (json_int_t)model_config_outputs(config), "shape",
        volume_to_json(request->image), "channels_first", request->channels_first, "activation",
        activation_names[request->activation], "targets", model_targets_to_json(config), "classes", classes,
        "schema", schema_to_json(&config->schema, err), "layers", layers_to_json(&config->network));
    json_object_set_new(whole, "members", json_integer((json_int_t)plan_members(&config->network)));
    char *text = json_dumps(whole, 0);
    json_decref(whole);
    if (!text)
        fail(err, EASGD_ERR_MEMORY, "out of memory while describing the model");
    return text;
}

const char *easgd_model_description(easgd_model *loaded)
{
    error err = {0};
    if (!loaded_model_check(loaded))
        return NULL;
    pthread_mutex_lock(&loaded->lock);
    const char *text = loaded->description =
        loaded->description ? loaded->description : describe(loaded, &err);
    pthread_mutex_unlock(&loaded->lock);
    handles_report(&err);
    return text;
}

static const double *scaling_vector(easgd_model *loaded, bool of_factors, error *err)
{
    const double *own = of_factors ? loaded->config.factor : loaded->config.shift;
    const schema *rows = &loaded->config.schema;
    size_t width = rows->width;
    if (own)
        return own;
    pthread_mutex_lock(&loaded->lock);
    if (!loaded->plain_scaling && (loaded->plain_scaling = allocate(2 * width, sizeof(double), err))) {
        for (size_t j = 0; j < width; j++)
            loaded->plain_scaling[width + j] = 1;
        for (size_t i = 0; i < rows->centre_count; i++)
            loaded->plain_scaling[rows->centres[i].feature] = rows->centres[i].centre;
    }
    pthread_mutex_unlock(&loaded->lock);
    return failed(err) ? NULL : loaded->plain_scaling + (of_factors ? width : 0);
}

int easgd_model_array(easgd_model *loaded, const char *name, easgd_array *out)
{
    error err = {0};
    if (!loaded_model_check(loaded))
        return EASGD_ERR_INPUT;
    if (!name || !out)
        return handles_report(&(error){EASGD_ERR_INPUT, "easgd_model_array needs a name and a place"});
    *out = (easgd_array){1, {loaded->config.schema.width}, NULL};
    if (strcmp(name, "shift") == 0 || strcmp(name, "factor") == 0)
        out->values = scaling_vector(loaded, *name == 'f', &err);
    FOR_EACH_PARAMETER (each, &loaded->config.network.parameters)
        if (strcmp(each->name, name) == 0) {
            out->rank = model_parameter_shape(each, out->sizes);
            out->values = loaded->stored + each->offset;
        }
    if (!out->values)
        fail(&err, EASGD_ERR_INPUT, "the model has no array '%.60s'", name);
    return handles_report(&err);
}
