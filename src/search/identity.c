/* Comparing a search with the one that it resumes. */
#include "search/identity.h"

#include "base/memory.h"
#include "report/run_view.h"
#include "report/wording.h"
#include <string.h>
#include <zlib.h>

static const char warm_start_key[] = "the checksum of the warm start";

static json_t *model_checksum(const char *path, error *err)
{
    archive *file;
    shape extent;
    archive_open(path, &file, err);
    double *values = archive_get_array(file, "/model/parameters", ELEMENT_F64, &extent, err);
    char *layout = archive_get_text(file, "/model/schema", err);
    unsigned long crc = 0;
    if (values && layout)
        crc = crc32_z(crc32_z(0, (const void *)values, extent.sizes[0] * sizeof *values),
                      (const void *)layout, strlen(layout));
    free(values);
    free(layout);
    archive_close(file);
    return json_sprintf("%08lx", crc);
}

json_t *search_identity(const settings *s, const problem *data_problem, error *err)
{
    json_t *identity = json_copy(problem_identity(data_problem));
    if (s->has.warm_start)
        json_object_set_new(identity, warm_start_key, model_checksum(s->warm_start, err));
    return identity;
}

static void require_same(const char *path, const char *key, json_t *before, json_t *now, error *err)
{
    if (json_equal(now, before) || (!before && json_is_null(now)))
        return;
    json_t *was = value_wording(before), *is = value_wording(now);
    fail(err, EASGD_ERR_INPUT,
         "cannot resume %s: %s was %s and is now %s; --force without --resume starts over", path, key,
         json_string_value(was), json_string_value(is));
    json_decref(was);
    json_decref(is);
}

/* Data may move, since its identity is checked. */
static bool shapes_trials(const char *key, error *err)
{
    static const char *const exempt[] = {"data", "labels", "validate", "memory", "deterministic"};
    for (size_t i = 0; i < COUNT_OF(exempt); i++)
        if (strcmp(key, exempt[i]) == 0)
            return false;
    const option_row *row = option_find(FOR_SEARCH, key, err);
    return row && !row->momentary;
}

easgd_status search_check_same(const settings *s, const trial_log *saved, json_t *identity, error *err)
{
    /* So may a warm start, unless the saved search knows it by its path alone. */
    bool summed = json_object_get(saved->identity, warm_start_key) != NULL;
    const char *key = NULL;
    json_t *all = settings_to_json(s, false), *value = NULL;
    json_object_foreach (identity, key, value)
        if (summed || strcmp(key, warm_start_key) != 0)
            require_same(s->out, key, json_object_get(saved->identity, key), value, err);
    json_object_foreach (all, key, value)
        if (shapes_trials(key, err) && !(summed && strcmp(key, "warm_start") == 0))
            require_same(s->out, key, json_object_get(saved->settings, key), value, err);
    json_decref(all);
    return err->status;
}
