/* Prepares a problem: loads its data, and chooses its model and its defaults. */
#include "train/prepare.h"

#include "base/clock.h"
#include "base/memory.h"
#include "engine/config.h"
#include "train/class_weights.h"
#include "train/learning_rate_probe.h"
#include "train/length_search.h"
#include "train/penalty.h"
#include "train/resolve.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Collective. */
static easgd_status open_data(const comm *world, const settings *s, const text_list *paths,
                              const schema *known, const logger *logs, problem *task, error *err)
{
    /* Rows keep the type of their files, since the precision is chosen from them. */
    settings reading = *s;
    reading.has.precision = false;
    data_request request = {.paths = paths,
                            .options = &reading,
                            .use = USE_TRAINING,
                            .known = known,
                            .labels = resolve_labels(s),
                            .stopping_rows = resolve_stopping_rows,
                            .logs = logs};
    if (dataset_open(world, &request, &task->data, err) != EASGD_OK)
        return err->status;
    task->validation = dataset_held_out(task->data);
    if (s->validate.count > 0) {
        request.paths = &s->validate;
        request.use = USE_VALIDATION;
        request.stopping_rows = NULL;
        request.known = dataset_schema(task->data);
        dataset_open(world, &request, &task->validation_files, err);
        task->validation = task->validation_files;
    }
    return err->status;
}

/* Whether the covariance is small enough to invert, and tells more than the variances do. */
static bool covariance_is_useful(const problem *task)
{
    const statistics *facts = dataset_statistics(task->data);
    size_t widest = task->plan.layout.sparse ? WIDEST_WHITENED / 2 : WIDEST_WHITENED;
    return facts->width <= widest &&
           (facts->width <= WIDEST_WHITENED / 8 || (double)facts->width <= 2 * (double)facts->rows);
}

/* Collective. Rank 0 measures, so that all ranks go by the same bits. Does nothing a second time. */
static easgd_status share_covariance(const comm *world, problem *task, covariance *standard, error *err)
{
    size_t width = task->plan.layout.width;
    if (standard->values)
        return err->status;
    if (world->rank == 0)
        covariance_estimate(task->data, standard, err);
    else
        *standard = (covariance){.width = width, .values = allocate(width * width, sizeof(double), err)};
    if (comm_agree(world, err) == EASGD_OK)
        comm_broadcast(world, 0, standard->values, width * width * sizeof(double));
    return err->status;
}

/* Collective. The model and its objective, on which all the other choices depend. */
static void choose_objective(const comm *world, settings *s, problem *task, covariance *standard, error *err)
{
    const statistics *facts = dataset_statistics(task->data);
    if (resolve_model(s, dataset_schema(task->data), facts, dataset_type(task->data), &task->plan, err) ==
            EASGD_OK &&
        s->has.class_weights)
        task->class_weights = class_weights_read(s->class_weights, &task->plan.layout, facts, err);
    if (comm_agree(world, err) == EASGD_OK && l2_is_automatic(s) && penalty_is_open(&task->plan, facts) &&
        (!covariance_is_useful(task) || share_covariance(world, task, standard, err) == EASGD_OK)) {
        penalty_request request = {.data = task->data,
                                   .standardises = scaling_config_of(s).standardises,
                                   .warm_start = s->has.warm_start,
                                   .plan = &task->plan,
                                   .class_weights = task->class_weights,
                                   .standard = standard,
                                   .baseline = problem_baseline(task)};
        s->l2 = penalty_choose(world, &request, err);
        s->has.l2 = true;
    }
}

static void choose_scaling(const settings *s, problem *task, const model_config *earlier, error *err)
{
    const statistics *facts = dataset_statistics(task->data);
    task->scaling = scaling_config_of(s);
    if (standardise(&task->scaling, facts, &task->plan, err) != EASGD_OK)
        return;
    task->penalties = standardise_penalties(&task->scaling, facts, &task->plan, err);
    task->whitened = task->scaling.precondition == PRECONDITION_FULL;
    if (task->whitened || (refines(s) && covariance_is_useful(task)))
        task->matrix = allocate((facts->width + 1) * (facts->width + 1), sizeof *task->matrix, err);
    if (task->start) {
        model_config_unscale(earlier, task->start);
        model_config_scale(&task->plan, task->start);
    }
}

/* Collective. Rank 0 measures, so that all ranks go by the same bits. */
static curvature measure_curvature(const comm *world, const settings *s, problem *task, covariance *standard,
                                   error *err)
{
    model_config *plan = &task->plan;
    curvature measured = {0};
    if (world->rank == 0 && task->matrix) {
        model_config finest = *plan;
        finest.type = s->has.precision ? plan->type : ELEMENT_F64;
        if (standard->values || covariance_estimate(task->data, standard, err) == EASGD_OK)
            curvature_whiten(task->data, standard, &finest, task->penalties, task->whitened, task->matrix,
                             &measured, err);
    }
    if (world->rank == 0 && !task->whitened && !failed(err))
        curvature_measure(task->data, plan, &measured, err);
    if (comm_agree(world, err) != EASGD_OK)
        return measured;
    comm_broadcast(world, 0, &measured, sizeof measured);
    if (task->matrix) {
        size_t side = plan->layout.width + 1;
        comm_broadcast(world, 0, task->matrix, side * side * sizeof *task->matrix);
        if (!s->has.precision && measured.flattest < FLATTEST_IN_FLOAT32)
            plan->type = ELEMENT_F64;
    }
    return measured;
}

static training_facts gather_facts(const settings *s, const problem *task, int workers)
{
    const statistics *data = dataset_statistics(task->data);
    training_facts facts = {.plan = &task->plan,
                            .data = data,
                            .curvature = task->curvature,
                            .heaviest_class = 1,
                            .least_penalty = s->l2,
                            .most_penalty = s->l2,
                            .workers = workers,
                            .method = method_traits_of(s, workers),
                            .optimizer = task->optimizer,
                            .whitened = task->whitened,
                            .constant_schedule = strcmp(s->schedule, "constant") == 0,
                            .window = s->has.min_change ? s->window : 0};
    for (size_t k = 0; task->class_weights && k < data->classes; k++)
        facts.heaviest_class = fmax(k ? facts.heaviest_class : 0, task->class_weights[k]);
    if (task->penalties) {
        facts.least_penalty = INFINITY;
        facts.most_penalty = 0;
    }
    for (size_t j = 0; task->penalties && j < data->width; j++) {
        facts.least_penalty = MIN(facts.least_penalty, task->penalties[j]);
        facts.most_penalty = MAX(facts.most_penalty, task->penalties[j]);
    }
    return facts;
}

/* Collective. The formulas give a first answer, which short fits may correct. */
static void choose_hyperparameters(const comm *world, settings *s, problem *task, int workers, error *err)
{
    const training_facts facts = gather_facts(s, task, workers);
    bool may_probe = learning_rate_is_automatic(s) && !refines(s) && dataset_resident(task->data),
         may_lengthen = length_is_automatic(s);
    int folds = resolve_folds(s, facts.data->rows);
    record_hyperparameters(s, hyperparameters_choose(hyperparameters_of(s), &facts));
    if (folds > 0)
        s->epochs = length_search(world, task, s, folds, err);
    int64_t steps = may_probe ? probe_steps(hyperparameters_of(s), &facts) : 0;
    if (steps == 0)
        return;
    probe_result found = world->rank == 0 ? probe_learning_rate(task, s, steps, err) : (probe_result){0};
    comm_broadcast(world, 0, &found, sizeof found);
    hyperparameters corrected = hyperparameters_after_probe(hyperparameters_of(s), s->l2, found.rate,
                                                            may_lengthen ? found.last_gain : 0);
    s->lr = corrected.learning_rate;
    s->epochs = corrected.epochs;
    comm_agree(world, err);
}

static json_t *fingerprint_of(const dataset *data)
{
    return data ? json_sprintf("%016" PRIx64, dataset_statistics(data)->fingerprint) : NULL;
}

static json_t *identify(const problem *task)
{
    const statistics *facts = dataset_statistics(task->data);
    return json_pack("{sI sI sI ss so so*}", "training rows", (json_int_t)facts->rows, "features",
                     (json_int_t)facts->width, "classes", (json_int_t)facts->classes, "model",
                     model_config_name(&task->plan), "fingerprint of the training data",
                     fingerprint_of(task->data), "fingerprint of the validation data",
                     fingerprint_of(task->validation_files));
}

easgd_status problem_prepare(const comm *world, settings *s, const text_list *paths, int workers,
                             const logger *logs, problem **out, error *err)
{
    model_config earlier = {0};
    covariance standard = {0};
    problem *task = allocate(1, sizeof *task, err);
    resolve_check(s, err);
    if (!failed(err) && s->has.warm_start &&
        model_config_load(s->warm_start, &earlier, &task->start, err) == EASGD_OK)
        resolve_warm_start(s, &earlier, err);
    if (comm_agree(world, err) == EASGD_OK &&
        open_data(world, s, paths, task->start ? &earlier.layout : NULL, logs, task, err) == EASGD_OK) {
        task->tuning_seconds = -clock_seconds();
        choose_objective(world, s, task, &standard, err);
    }
    if (!failed(err))
        task->optimizer = resolve_optimizer(s, &task->plan, dataset_statistics(task->data), err);
    if (!failed(err))
        choose_scaling(s, task, &earlier, err);
    model_config_free(&earlier);
    if (comm_agree(world, err) == EASGD_OK)
        task->curvature = measure_curvature(world, s, task, &standard, err);
    covariance_free(&standard);
    if (!failed(err)) {
        CHOOSE_TEXT(s, precision, element_name(task->plan.type));
        task->identity = identify(task);
        choose_hyperparameters(world, s, task, workers, err);
        dataset *stopping = dataset_stopping(task->data);
        resolve_evaluations(s, dataset_rows(task->data), stopping ? dataset_rows(stopping) : 0);
        task->tuning_seconds += clock_seconds();
    }
    if (failed(err)) {
        problem_free(task);
        task = NULL;
    }
    *out = task;
    return err->status;
}
