/* Sorts the combinations by how they read the data, and keeps their losses comparable. */
#include "search/views.h"

#include "base/memory.h"
#include "train/prepare.h"
#include "train/resolve.h"
#include <string.h>

typedef enum model_family { FAMILY_LINEAR = 1, FAMILY_NETWORK = 2, FAMILY_FACTORS = 4 } model_family;

static model_family family_of(const settings *s)
{
    return asks_for_factors(s) ? FAMILY_FACTORS : asks_for_network(s) ? FAMILY_NETWORK : FAMILY_LINEAR;
}

static json_t *reading_key(const settings *s)
{
    enum { SOME_ROWS = 10000, MANY_ROWS = 1000000 };
    const schema table = {0};
    json_t *given = settings_to_json(s, true);
    json_t *key = json_pack("{si s[II] sb si}", "kind of label", (int)resolve_labels(s), "rows to stop on",
                            (json_int_t)resolve_stopping_rows(s, &table, SOME_ROWS),
                            (json_int_t)resolve_stopping_rows(s, &table, MANY_ROWS), "coded", takes_codes(s),
                            "family", (int)family_of(s));
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if (row->commands & FOR_IMPORT || strcmp(option_key(row), "model") == 0 ||
            strcmp(option_key(row), "scale") == 0)
            json_object_set(key, option_key(row), json_object_get(given, option_key(row)));
    json_decref(given);
    return key;
}

/* Fills in each view's key, and `leaders` with the number of its first combination. Returns the set of their
 * models' families. */
static unsigned sort_combinations(const search_config *config, data_views *out, size_t *leaders, error *err)
{
    size_t count = config->rounds.combinations;
    unsigned families = 0;
    for (size_t c = 0; c < count && !failed(err); c++) {
        settings s;
        search_config_combine(config, c + 1, &s, err);
        json_t *key = reading_key(&s);
        size_t v = 0;
        while (v < out->count && !json_equal(out->items[v]->key, key))
            v++;
        if (v == out->count && (out->items[v] = allocate(1, sizeof(data_view), err))) {
            out->items[v]->key = json_incref(key);
            leaders[out->count++] = c + 1;
        }
        out->of_combination[c] = v;
        families |= family_of(&s);
        json_decref(key);
        settings_free(&s);
    }
    return families;
}

static bool has_targets(const problem *rows) { return dataset_schema(rows->data)->labels == LABELS_TARGETS; }

static const char *label_wording(const problem *rows)
{
    return has_targets(rows) ? "numbers to predict" : "classes";
}

static int64_t rows_in(dataset *data) { return data ? dataset_rows(data) : 0; }

static int64_t unvalidated_rows(const problem *rows)
{
    return rows_in(rows->data) + rows_in(dataset_stopping(rows->data));
}

static void check_comparable(const problem *first, data_view *view)
{
    if (has_targets(view->rows) != has_targets(first))
        fail(&view->failure, EASGD_ERR_INPUT, "the labels would be %s, but are %s in the other trials",
             label_wording(view->rows), label_wording(first));
    else if (rows_in(view->rows->validation) != rows_in(first->validation) ||
             unvalidated_rows(view->rows) != unvalidated_rows(first))
        fail(&view->failure, EASGD_ERR_INPUT, "it reads other rows than the other trials");
    if (failed(&view->failure)) {
        problem_free(view->rows);
        view->rows = NULL;
    }
}

/* Left to itself, a network may take for classes what a linear model takes for numbers, or fit their
 * logarithms. */
static void agree_on_labels(search_config *config, const data_views *views, unsigned families,
                            const logger *logs)
{
    const settings *s = config->options;
    bool targets = has_targets(views->first);
    if (targets && families != FAMILY_LINEAR && !json_object_get(config->shared, "target_scale"))
        json_object_set_new(config->shared, "target_scale", json_string("auto"));
    if (__builtin_popcount(families) == 1)
        return;
    if (!json_object_get(config->shared, "label_kind"))
        json_object_set_new(config->shared, "label_kind", json_string(targets ? "targets" : "classes"));
    const char *scale = json_string_value(json_object_get(config->shared, "target_scale"));
    bool fixes_scale =
        targets && strcmp(scale, "auto") == 0 && !(s->has.loss && strcmp(s->loss, "poisson") == 0);
    if (fixes_scale)
        json_object_set_new(config->shared, "target_scale", json_string("linear"));
    log_note(logs, "So that their losses compare, all models take the labels for %s%s",
             label_wording(views->first), fixes_scale ? ", on a linear scale" : "");
}

/* Collective. */
static void open_view(const comm *world, const search_config *config, size_t combination,
                      const problem_request *request, data_view *view, error *err)
{
    search_config_combine(config, combination, &view->options, err);
    if (comm_agree(world, err) == EASGD_OK &&
        problem_open(world, &view->options, request, &view->rows, &view->failure) != EASGD_OK &&
        view->failure.status != EASGD_ERR_INPUT)
        fail(err, view->failure.status, "%s", view->failure.message);
}

easgd_status views_open(const comm *world, search_config *config, const text_list *paths, const logger *logs,
                        data_views *out, error *err)
{
    size_t leaders[MOST_COMBINATIONS] = {0};
    unsigned families = sort_combinations(config, out, leaders, err);
    comm_agree(world, err);
    /* Models that need one kind of label come first, and the others follow them. */
    for (size_t turn = 0; turn < 2 * out->count && !failed(err); turn++) {
        data_view *view = out->items[turn % out->count];
        bool follows = json_integer_value(json_object_get(view->key, "kind of label")) == LABELS_AUTOMATIC;
        if (follows != (turn >= out->count))
            continue;
        open_view(world, config, leaders[turn % out->count],
                  &(problem_request){.paths = paths, .logs = out->first ? NULL : logs}, view, err);
        if (view->rows && out->first) {
            check_comparable(out->first, view);
        } else if (view->rows) {
            out->first = view->rows;
            agree_on_labels(config, out, families, logs);
        }
    }
    if (!failed(err) && !out->first)
        fail(err, EASGD_ERR_INPUT, "%s", out->items[0]->failure.message);
    return err->status;
}

void views_close(data_views *views)
{
    for (size_t v = 0; v < views->count; v++) {
        problem_free(views->items[v]->rows);
        settings_free(&views->items[v]->options);
        json_decref(views->items[v]->key);
        free(views->items[v]);
    }
    views->count = 0;
}

json_t *views_identity(const data_views *views)
{
    const problem *first = views->first;
    json_t *others = json_array();
    for (size_t v = 0; v < views->count; v++)
        if (views->items[v]->rows && views->items[v]->rows != first)
            json_array_append_new(others, problem_identify_rows(views->items[v]->rows));
    json_t *identity = problem_identify_rows(first);
    json_object_set_new(identity, "the data as other trials read it", others);
    return identity;
}
