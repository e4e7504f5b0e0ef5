/* Comparing a search with the one that it resumes. */
#include "search/identity.h"

#include "base/memory.h"
#include "runfile/identity.h"
#include <string.h>
#include <zlib.h>

static const char warm_start_key[] = "the checksum of the warm start";

static json_t *model_checksum(const char *path, error *err)
{
    archive *file;
    shape extent;
    archive_open(path, &file, err);
    double *values = archive_get_array(file, "/model/parameters", ELEMENT_F64, &extent, err);
    char *schema_text = archive_get_text(file, "/model/schema", err);
    unsigned long crc = 0;
    if (values && schema_text)
        crc = crc32_z(crc32_z(0, (const void *)values, extent.sizes[0] * sizeof *values),
                      (const void *)schema_text, strlen(schema_text));
    free(values);
    free(schema_text);
    archive_close(file);
    return json_sprintf("%08lx", crc);
}

/* An option that is given the value it would have had is no longer left to each trial. */
static json_t *fixed_options(json_t *shared)
{
    json_t *names = json_array();
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if (row->automatic && (row->preset || row->implied) && json_object_get(shared, option_key(row)))
            json_array_append_new(names, json_string(option_key(row)));
    return names;
}

json_t *search_identity(const trial_context *context, error *err)
{
    const settings *s = context->config->options;
    json_t *identity =
        context->prepared ? json_copy(context->prepared->identity) : views_identity(&context->views);
    if (!context->prepared)
        json_object_set_new(identity, "the list of options that are not automatic",
                            fixed_options(context->config->shared));
    if (s->has.warm_start)
        json_object_set_new(identity, warm_start_key, model_checksum(s->warm_start, err));
    return identity;
}

/* Data may move, since its identity is checked. */
static bool affects_trials(const char *key, error *err)
{
    static const char *const exempt[] = {"data", "labels", "validate", "memory", "deterministic"};
    for (size_t i = 0; i < COUNT_OF(exempt); i++)
        if (strcmp(key, exempt[i]) == 0)
            return false;
    const option_row *row = option_find(FOR_SEARCH, key, err);
    return row && !row->momentary;
}

/* Drops the other options from the object, and returns it. */
static json_t *affecting_options(json_t *options, error *err)
{
    json_t *value = NULL;
    const char *key = NULL;
    void *next = NULL;
    json_object_foreach_safe(options, next, key, value) if (!affects_trials(key, err))
        json_object_del(options, key);
    return options;
}

uint32_t search_checksum(json_t *stored, json_t *identity, error *err)
{
    json_t *options = affecting_options(json_copy(stored), err),
           *both = json_pack("[O o]", identity, options);
    json_object_del(options, "warm_start"); /* it may move */
    char *text = json_dumps(both, JSON_SORT_KEYS);
    uint32_t checksum = text ? (uint32_t)crc32_z(0, (const void *)text, strlen(text)) : 0;
    free(text);
    json_decref(both);
    return checksum;
}

easgd_status search_check_same(const settings *s, json_t *identity, const runfile *file, error *err)
{
    const char *advice = "; --force without --resume starts over";
    json_t *saved_identity = archive_get_attributes(runfile_saved(file), "/identity", err);
    json_t *saved_options = runfile_saved_settings(file);
    json_t *data = json_copy(identity), *options = affecting_options(settings_to_json(s, false), err);
    /* So may a warm start, unless the saved search knows it by its path alone. */
    if (json_object_get(saved_identity, warm_start_key))
        json_object_del(options, "warm_start");
    else
        json_object_del(data, warm_start_key);
    /* The data of a search of options is known by how its trials read it, so the space comes first. */
    json_t *varied = json_pack("{sO?}", "vary", json_object_get(options, "vary"));
    identity_check(varied, saved_options, "a setting", advice, err);
    json_decref(varied);
    identity_check(data, saved_identity, "the data or the model", advice, err);
    identity_check(options, saved_options, "a setting", advice, err);
    json_decref(data);
    json_decref(options);
    json_decref(saved_identity);
    return err->status;
}
