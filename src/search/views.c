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

/* What decides how the data is read, as far as the options alone can tell. */
static json_t *reading_key(const settings *s)
{
    static const char *const others[] = {"model", "scale", "stop_holdout"};
    json_t *given = settings_to_json(s, true);
    json_t *key = json_pack("{si sb si}", "kind of label", (int)resolve_labels(s), "coded", takes_codes(s),
                            "family", (int)family_of(s));
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if (row->commands & FOR_IMPORT || text_find(others, COUNT_OF(others), row->field) < COUNT_OF(others))
            json_object_set(key, option_key(row), json_object_get(given, option_key(row)));
    json_decref(given);
    return key;
}

static unsigned families_of(const search_config *config, error *err)
{
    unsigned families = 0;
    for (size_t c = 1; c <= config->rounds.combinations; c++) {
        settings s;
        search_config_combine(config, c, &s, err);
        families |= family_of(&s);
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

static bool view_serves(const data_view *view, const settings *s)
{
    json_t *own = reading_key(&view->options), *wanted = reading_key(s);
    bool same = json_equal(own, wanted);
    json_decref(own);
    json_decref(wanted);
    const problem *rows = view->rows;
    return same &&
           (!rows || rows_in(dataset_stopping(rows->data)) ==
                         resolve_stopping_rows(s, dataset_schema(rows->data), unvalidated_rows(rows)));
}

/* Collective, and agrees on err. Adds the view for a combination. */
static void add_view(const comm *world, search_config *config, size_t combination,
                     const problem_request *request, data_views *views, error *err)
{
    data_view *view = allocate(1, sizeof *view, err);
    if (view) {
        views->items[views->count++] = view;
        search_config_combine(config, combination, &view->options, err);
    }
    if (comm_agree(world, err) != EASGD_OK || !view)
        return;
    settings reading = view->options; /* a warm start fills in its model */
    if (problem_open(world, &reading, request, &view->rows, &view->failure) != EASGD_OK) {
        if (view->failure.status != EASGD_ERR_INPUT)
            fail(err, view->failure.status, "%s", view->failure.message);
    } else if (views->first) {
        check_comparable(views->first, view);
    } else {
        views->first = view->rows;
        agree_on_labels(config, views, families_of(config, err), request->logs);
        /* It has read the labels in that way already, so it serves the trials that now ask for it. */
        json_t *agreed = json_pack("{sO* sO*}", "label_kind", json_object_get(config->shared, "label_kind"),
                                   "target_scale", json_object_get(config->shared, "target_scale"));
        settings_set_json(&view->options, agreed, err);
        json_decref(agreed);
        comm_agree(world, err);
    }
}

easgd_status views_open(const comm *world, search_config *config, const text_list *paths, const logger *logs,
                        data_views *out, error *err)
{
    size_t count = config->rounds.combinations;
    /* Models that need one kind of label come first, and the others follow them. */
    for (size_t turn = 0; turn < 2 * count && !failed(err); turn++) {
        size_t c = turn % count, v = 0;
        settings s;
        search_config_combine(config, c + 1, &s, err);
        if (comm_agree(world, err) == EASGD_OK && !out->of_combination[c] &&
            (turn >= count || resolve_labels(&s) != LABELS_AUTOMATIC)) {
            while (v < out->count && !view_serves(out->items[v], &s))
                v++;
            if (v == out->count)
                add_view(world, config, c + 1,
                         &(problem_request){.paths = paths, .logs = out->first ? NULL : logs}, out, err);
            out->of_combination[c] = out->items[v];
        }
        settings_free(&s);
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
