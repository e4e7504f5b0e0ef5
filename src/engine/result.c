/* A run's result as JSON. */
#include "engine/result.h"

#include <math.h>

json_t *session_result_to_json(const session_result *result, const char *method_name, const char *center_name)
{
    const struct run_figures *found = &result->figures;
    const progress *at = &found->at;
    json_t *summary =
        json_pack("{s:s, s:s, s:s, s:s*, s:s, s:i, s:I, s:I, s:o?, s:f, s:o?, s:o?, s:o?, s:f, s:i, s:o?, "
                  "s:o?, s:o?, s:o*}",
                  "status", result->reason->status, "reason", result->reason->name, "method", method_name,
                  "center", center_name, "transport", result->transport, "workers", found->workers, "steps",
                  (json_int_t)at->steps, "samples", (json_int_t)at->samples, "epochs",
                  json_real(found->epochs), "train_seconds", at->seconds, "samples_per_second",
                  json_real((double)at->samples / at->seconds), "alpha", json_real(found->alpha), "tau",
                  isnan(found->tau) ? NULL : json_integer(llround(found->tau)), "lr", found->learning_rate,
                  "rollbacks", found->rollbacks, "train_loss", json_real(found->scores.train_loss),
                  "validation_loss", json_real(found->scores.validation_loss), "validation_accuracy",
                  json_real(found->scores.validation_accuracy), "objective", json_real(found->objective));
    json_object_update_new(
        summary, json_pack("{s:i, s:i}", "hosts", found->hosts, "lost_workers", found->lost_workers));
    if (found->full_passes > 0)
        json_object_update_new(summary,
                               json_pack("{s:I, s:o?}", "full_passes", (json_int_t)found->full_passes,
                                         "optimality_gap", json_real(found->optimality_gap)));
    return summary;
}

void session_result_free(session_result *result)
{
    json_decref(result->summary);
    series_free(&result->center);
    series_free(&result->workers);
    series_free(&result->parameters);
    *result = (session_result){0};
}
