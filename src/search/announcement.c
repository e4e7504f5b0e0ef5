/* Says what is varied, how trials are ranked, and how the ranks share them. */
#include "search/announcement.h"

#include "report/wording.h"
#include "search/scheduler.h"

enum { MOST_LISTED = 9 };

/* Bars part the values, since a value may have commas. */
static void announce_values(const char *name, json_t *values, const logger *logs)
{
    size_t count = json_array_size(values);
    json_t *holder = json_object();
    for (size_t i = 0; i < count; i++)
        if (count <= MOST_LISTED || i < MOST_LISTED / 2 || i == count - 1)
            wording_append(holder, "line", count > MOST_LISTED && i == count - 1 ? " ... " : " | ",
                           value_wording(json_array_get(values, i)));
    log_note(logs, "Varying %s: %s", name, member_text(holder, "line"));
    json_decref(holder);
}

void announce_search(const search_config *config, const data_views *views, int ranks, const logger *logs)
{
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (config->varied.values, name, values)
        announce_values(name, values, logs);
    size_t count = config->rounds.combinations;
    log_note(logs, "Trying %zu combination%s%s, for the work of about %.3g full trials", count,
             count == 1 ? "" : "s", config->varied.size > (double)count ? " drawn by the seed" : "",
             halving_usual_work(&config->rounds));
    if (config->holdout > 0)
        log_note(logs, "Holding out %lld rows to rank the trials on; --holdout or --validate chooses others",
                 (long long)dataset_rows(views->first->validation));
    int size = trial_group_size(config->workers);
    if (size > 1)
        log_note(logs, "Each trial has %d workers on %d ranks, %d at a time", config->workers, size,
                 ranks / size);
    if (ranks % size > 0)
        log_note(logs, "%d of the %d ranks will stay idle; a multiple of %d uses all", ranks % size, ranks,
                 size);
}
