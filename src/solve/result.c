/* A solve's result as JSON. */
#include "solve/result.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_LISTED_UNKNOWNS = 20 };

static json_t *figure(double value) { return isfinite(value) ? json_real(value) : json_null(); }

json_t *solve_result_summary(const solve_result *r)
{
    json_t *summary = json_pack(
        "{s:s, s:s, s:b, s:s, s:s, s:I, s:I, s:o, s:o, s:o, s:o, s:o, s:f, s:I, s:f, s:i, s:f}", "status",
        r->reason->status, "reason", r->reason->name, "converged", r->reason == &solve_converged, "method",
        r->method, "methods_used", r->methods_used, "rows", (json_int_t)r->rows, "columns",
        (json_int_t)r->columns, "rank", isnan(r->rank) ? json_null() : json_integer((json_int_t)r->rank),
        "residual_norm", figure(r->residual_norm), "solution_norm", figure(vector_norm(r->columns, r->x)),
        "condition_estimate", figure(r->condition), "estimated_error", figure(r->estimated_error),
        "tolerance", r->tolerance, "steps", (json_int_t)r->steps, "epochs", r->epochs, "ranks", r->ranks,
        "solve_seconds", r->seconds);
    if (r->intercept)
        json_object_set_new(summary, "intercept", figure(r->x[r->columns - 1]));
    if (r->elastic.workers > 0)
        json_object_update_new(
            summary, json_pack("{si so so}", "workers", r->elastic.workers, "alpha", figure(r->elastic.alpha),
                               "tau", r->elastic.tau > 0 ? json_integer(r->elastic.tau) : json_null()));
    return summary;
}

json_t *solve_result_to_json(const solve_result *r)
{
    json_t *all = r->reason ? solve_result_summary(r) : NULL;
    if (all && r->kept_old)
        json_object_set_new(all, "kept_old_output", json_true());
    if (!all || r->columns > MOST_LISTED_UNKNOWNS)
        return all;
    json_t *values = json_array(), *names = json_array();
    for (size_t j = 0; j < r->columns; j++)
        json_array_append_new(values, figure(r->x[j]));
    for (size_t j = 0; j < r->names.count; j++)
        json_array_append_new(names, json_string(r->names.items[j]));
    json_object_update_new(all, json_pack("{so so}", "solution", values, "names", names));
    return all;
}

void solve_result_free(solve_result *r)
{
    free(r->x);
    text_list_free(&r->names);
    *r = (solve_result){0};
}
