/* Lists a small space whole, and draws a Latin hypercube from a large one. */
#include "search/space.h"

#include "base/memory.h"
#include "base/random.h"
#include <string.h>

/* Halving takes this many combinations down to six full trials. */
enum { USUAL_COMBINATIONS = 54, USUAL_POINTS = 9 };

static easgd_status read_values(const settings *s, size_t points, space *out, error *err)
{
    space_free(out);
    *out = (space){.values = json_object(), .combinations = json_array(), .size = 1};
    for (size_t i = 0; i < s->vary.count && !failed(err); i++) {
        const option_row *row = NULL;
        json_t *values = variation_read(s->vary.items[i], points, &row, err);
        if (!values)
            break;
        if (json_object_get(out->values, option_key(row)))
            fail(err, EASGD_ERR_INPUT, "--vary names %s twice; give all its values in one list",
                 option_key(row));
        out->size *= (double)json_array_size(values);
        json_object_set_new(out->values, option_key(row), values);
    }
    return err->status;
}

/* The first option changes fastest. */
static json_t *grid_point(json_t *values, size_t index)
{
    json_t *combination = json_object(), *list = NULL;
    const char *name = NULL;
    json_object_foreach (values, name, list) {
        json_object_set(combination, name, json_array_get(list, index % json_array_size(list)));
        index /= json_array_size(list);
    }
    return combination;
}

/* Each option's values are cut into `count` strata, which the draws take in an order of that option's own. So
 * every value, or every stretch of a range, is tried about equally often. A draw that is `spare` replaces one
 * that came twice, and takes any stratum. */
static json_t *draw(json_t *values, size_t index, size_t count, uint64_t seed, bool spare,
                    random_stream *stream)
{
    json_t *combination = json_object(), *list = NULL;
    const char *name = NULL;
    json_object_foreach (values, name, list) {
        shuffle order = shuffle_start(count, seed, "search strata", json_object_size(combination));
        uint64_t stratum = spare ? random_below(stream, count) : shuffle_at(&order, index);
        size_t size = json_array_size(list),
               within = spare || size > count ? random_below(stream, size) : size / 2;
        json_object_set(combination, name, json_array_get(list, (stratum * size + within) / count));
    }
    return combination;
}

static void sample(space *out, size_t count, uint64_t seed)
{
    random_stream stream = random_start(seed, "search", 0);
    for (bool repeated = false; json_array_size(out->combinations) < count;) {
        size_t drawn = json_array_size(out->combinations);
        json_t *combination = draw(out->values, drawn, count, seed, repeated, &stream);
        repeated = false;
        for (size_t i = 0; i < drawn && !repeated; i++)
            repeated = json_equal(combination, json_array_get(out->combinations, i));
        if (!repeated)
            json_array_append(out->combinations, combination);
        json_decref(combination);
    }
}

easgd_status space_read(const settings *s, space *out, error *err)
{
    bool whole = !s->has.trials && strcmp(s->strategy, "grid") == 0;
    size_t most = s->has.trials ? (size_t)s->trials : whole ? MOST_COMBINATIONS : USUAL_COMBINATIONS;
    if (read_values(s, USUAL_POINTS, out, err) != EASGD_OK)
        return err->status;
    if (whole && out->size > (double)most)
        return fail(err, EASGD_ERR_INPUT,
                    "the grid has %.0f combinations, and the limit is %zu; --trials draws a sample of them",
                    out->size, most);
    if ((s->has.trials || out->size > (double)most) && read_values(s, MAX(most, 2), out, err) != EASGD_OK)
        return err->status;
    if (out->size > (double)most)
        sample(out, most, (uint64_t)s->seed);
    else
        for (size_t i = 0; i < (size_t)out->size; i++)
            json_array_append_new(out->combinations, grid_point(out->values, i));
    return EASGD_OK;
}

void space_free(space *options)
{
    json_decref(options->values);
    json_decref(options->combinations);
    *options = (space){0};
}
