/* Fits a prepared problem on the engine. */
#include "base/memory.h"
#include "train/fitting.h"
#include "train/quadratic.h"
#include <math.h>

static easgd_status conclude(void *self, const void *x, json_t *summary, error *err)
{
    fitting *fit = self;
    double loss = json_number_value(json_object_get(summary, "train_loss"));
    json_t *validation_loss = json_object_get(summary, "validation_loss");
    json_object_set_new(summary, "objective", json_real(loss + fitting_penalty(fit, x)));
    json_object_set_new(summary, "baseline_loss", json_real(problem_baseline(fit->task)));
    if (fit->task->plan.loss == LOSS_SQUARED) {
        json_object_set_new(summary, "train_rmse", json_real(sqrt(2 * loss)));
        json_object_set_new(summary, "train_r2", json_real(1 - loss / problem_baseline(fit->task)));
        if (json_is_number(validation_loss))
            json_object_set_new(summary, "validation_rmse",
                                json_real(sqrt(2 * json_number_value(validation_loss))));
    }
    return err->status;
}

easgd_status problem_fit(problem *task, const comm *group, const settings *s, const engine_job *job,
                         outcome *out, error *err)
{
    fitting fit = {0};
    objective goal = {0};
    void *x = NULL;
    *out = (outcome){0};
    if (fitting_start(task, s, &fit, &goal, err) == EASGD_OK)
        x = allocate(goal.size, element_size(goal.type), err);
    if (x && group->rank == 0) {
        fitting_initialise(&fit, x);
        if (job->files && s->trace_parameters)
            fit.quadratic = quadratic_measure(task, s->l2, err);
    }
    if (comm_agree(group, err) == EASGD_OK) {
        engine_job whole = *job;
        whole.goal = &goal;
        whole.conclude = group->rank == 0 ? conclude : NULL;
        engine_run(group, s, &whole, x, out, err);
    }
    free(x);
    fitting_free(&fit);
    return err->status;
}
