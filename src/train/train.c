/* Training, from data files to a run file. */
#include "train/train.h"

#include "train/pace.h"
#include "train/problem_private.h"
#include <stdio.h>
#include <string.h>

enum { MOST_RESTARTS = 8, STEPS_TO_JUDGE = 100 };

static const double RATE_CUT = 4;

static void announce(const problem *task, const settings *s, int workers, const listener *audience)
{
    const blueprint *plan = &task->plan;
    char layers[(OPTION_LIST_SIZE + 2) * NUMBER_TEXT_SIZE], length[2 * NUMBER_TEXT_SIZE];
    size_t used = (size_t)snprintf(layers, sizeof layers, "%zu", plan->layout.width);
    for (size_t i = 0; i < plan->hidden.count; i++)
        used +=
            (size_t)snprintf(layers + used, sizeof layers - used, "-%lld", (long long)plan->hidden.items[i]);
    tell(audience, "Model: %s %s-%zu, %.0f parameters in %s", s->model, layers, blueprint_outputs(plan),
         blueprint_parameters(plan), s->precision);
    if (s->has.steps)
        snprintf(length, sizeof length, "%s%lld steps", s->has.epochs ? "at most " : "", (long long)s->steps);
    else
        snprintf(length, sizeof length, "%g epoch%s", s->epochs, s->epochs == 1 ? "" : "s");
    tell(audience, "Training: %s, lr %g, precondition %s, batch %lld, %s, %d worker%s", s->optimizer, s->lr,
         s->precondition, (long long)s->batch, length, workers, workers == 1 ? "" : "s");
}

/* Too high a rate can also wreck a model without blowing it up, as when it kills a network's units. The run
 * then ends clearly worse than a constant prediction. */
static bool went_astray(const problem *task, const settings *s, int workers, json_t *summary)
{
    return pace_steps(s, problem_rows(task), workers) >= STEPS_TO_JUDGE && !task->start &&
           !strcmp(json_string_value(json_object_get(summary, "reason")), "completed") &&
           json_number_value(json_object_get(summary, "train_loss")) > 1.02 * problem_baseline(task) &&
           problem_baseline(task) > 0;
}

static void fit_until_stable(problem *task, const comm *world, settings *s, const engine_job *job,
                             outcome *out, error *err)
{
    bool rate_is_ours = !run_files_given(job->files, "lr");
    for (int restarts = 0;; restarts++) {
        problem_fit(task, world, s, job, out, err);
        bool diverged = err->status == EASGD_ERR_DIVERGED;
        bool astray =
            !failed(err) && restarts < 2 && went_astray(task, s, engine_workers(world), out->summary);
        if (!rate_is_ours || restarts == MOST_RESTARTS || !(diverged || astray))
            return;
        tell(job->audience, "The rate %g was too high; starting over at %g", s->lr, s->lr / RATE_CUT);
        s->lr /= RATE_CUT;
        *err = (error){0};
        outcome_free(out);
    }
}

easgd_status train_run(const comm *world, settings *s, const text_list *paths, const listener *audience,
                       json_t **summary, error *err)
{
    engine_job job = {.audience = audience};
    problem *task = NULL;
    outcome result = {0};
    CHOOSE_TEXT(s, out, "run.h5");
    if (run_files_open(world, s, &job.files, err) == EASGD_OK &&
        problem_prepare(world, s, paths, engine_workers(world), audience, &task, err) == EASGD_OK) {
        announce(task, s, engine_workers(world), audience);
        fit_until_stable(task, world, s, &job, &result, err);
    }
    *summary = json_incref(result.summary);
    if (*summary)
        json_object_update_new(*summary, json_pack("{ss sI ss ss sf sI ss*}", "model", s->model, "rows",
                                                   (json_int_t)problem_rows(task), "optimizer", s->optimizer,
                                                   "precondition", s->precondition, "lr", s->lr, "batch",
                                                   (json_int_t)s->batch, "out", s->out));
    outcome_free(&result);
    problem_free(task);
    run_files_close(job.files);
    return err->status;
}
