/* Training, from data files to a run file. */
#include "train/train.h"

#include "train/factors/setup.h"
#include "train/fit.h"
#include "train/prepare.h"
#include "train/problem.h"
#include <stdio.h>
#include <string.h>

static void announce(const problem *prepared, const settings *s, int workers, const logger *logs)
{
    const model_config *config = &prepared->config;
    const network_plan *plan = &config->network;
    count_list hidden = model_config_hidden(config);
    char layers[OPTION_TEXT_SIZE + 4 * NUMBER_TEXT_SIZE], length[2 * NUMBER_TEXT_SIZE];
    volume in = plan->layers->in;
    size_t used = (size_t)(plan->spatial ? snprintf(layers, sizeof layers, "%zux%zux%zu", in.height, in.width,
                                                    in.channels)
                                         : snprintf(layers, sizeof layers, "%zu", config->schema.width));
    for (size_t i = 0; i < hidden.count; i++)
        used += (size_t)snprintf(layers + used, sizeof layers - used, "-%lld", (long long)hidden.items[i]);
    if (model_config_is_network(config) && !hidden.count)
        snprintf(layers + used, sizeof layers - used, "-%s", config->layers);
    char members[2 * NUMBER_TEXT_SIZE] = "";
    if (plan_members(plan) > 1)
        snprintf(members, sizeof members, "%zu x ", plan_members(plan));
    if (model_config_is_factors(config))
        factors_announce(prepared, s, logs);
    else
        log_note(logs, "Model: %s %s%s-%zu, %.0f parameters in %s%s%s%s%s", s->model, members, layers,
                 model_config_outputs(config), plan->parameters.values, s->precision,
                 model_config_is_network(config) ? ", " : "",
                 model_config_is_network(config) ? s->activation : "", s->has.augment ? ", augment " : "",
                 s->has.augment ? s->augment : "");
    if (s->has.steps)
        snprintf(length, sizeof length, "%s%lld steps", s->has.epochs ? "at most " : "", (long long)s->steps);
    else
        snprintf(length, sizeof length, "%g epoch%s", s->epochs, s->epochs == 1 ? "" : "s");
    const method *how = method_for(s, workers);
    log_note(logs, "Training: %s, lr %g, l2 %g, precondition %s, batch %lld, %s%s", s->optimizer, s->lr,
             s->l2, s->precondition, (long long)s->batch, length, refines(s) ? ", then L-BFGS" : "");
    log_note(logs, "Method: %s%s%s, %d worker%s", how->name, how->center ? ", center " : "",
             how->center ? how->center : "", workers, workers == 1 ? "" : "s");
}

easgd_status train_run(const comm *world, settings *s, const text_list *paths, const logger *logs,
                       json_t **summary, error *err)
{
    session_setup setup = {.logs = logs, .may_lose_workers = true, .beats_constant = true};
    problem *prepared = NULL;
    session_result result = {0};
    CHOOSE_TEXT(s, out, "run.h5");
    if (runfile_open(world, s, logs, &setup.file, err) == EASGD_OK &&
        problem_prepare(world, s, paths, workers_among(world->size), logs, &prepared, err) == EASGD_OK) {
        announce(prepared, s, workers_among(world->size), logs);
        setup.lr_is_chosen = !runfile_given(setup.file, "lr");
        problem_fit(prepared, world, s, &setup, &result, err);
    }
    *summary = json_incref(result.summary);
    if (*summary)
        json_object_update_new(*summary, json_pack("{ss sI ss ss sf sI ss*}", "model", s->model, "rows",
                                                   (json_int_t)problem_rows(prepared), "optimizer",
                                                   s->optimizer, "precondition", s->precondition, "l2", s->l2,
                                                   "batch", (json_int_t)s->batch, "out", s->out));
    session_result_free(&result);
    problem_free(prepared);
    runfile_close(setup.file);
    return err->status;
}
