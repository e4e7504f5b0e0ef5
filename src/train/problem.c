/* Prepares a problem: loads its data, and settles its model and its defaults. */
#include "train/problem_private.h"

#include "base/clock.h"
#include "base/memory.h"
#include "train/architecture.h"
#include "train/class_weights.h"
#include "train/early_stopping.h"
#include "train/hyperparameters.h"
#include "train/learning_rate_probe.h"
#include "train/length_search.h"
#include "train/penalty.h"
#include "train/standardise.h"
#include <float.h>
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
                            .labels = architecture_labels(s),
                            .stopping_rows = early_stopping_rows,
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

static void check_options(const settings *s, error *err)
{
    bool validates = s->validate.count > 0 || s->holdout > 0;
    if (s->validate.count > 0 && s->holdout > 0)
        fail(err, EASGD_ERR_INPUT, "--validate and --holdout both give validation data; use one of them");
    if (s->has.patience && s->stop_holdout > 0)
        fail(err, EASGD_ERR_INPUT, "--patience and --stop-holdout both say when to stop; use one of them");
    if (!validates && (s->has.patience || s->has.target_accuracy))
        fail(err, EASGD_ERR_INPUT, "--%s needs validation data; add --holdout 0.1 or --validate FILE",
             s->has.patience ? "patience" : "target-accuracy");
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

/* Collective. The other choices depend on the penalty, so it starts from a draft of the model. */
static void settle_objective(const comm *world, settings *s, problem *task, covariance *standard, error *err)
{
    const statistics *facts = dataset_statistics(task->data);
    settings draft = *s;
    if (architecture_choose(&draft, task->data, &task->plan, err) == EASGD_OK && s->has.class_weights)
        task->class_weights = class_weights_read(s->class_weights, &task->plan.layout, facts, err);
    bool is_ours =
        s->command == FOR_TRAIN && !s->has.lr && !s->given.weight_decay && !task->plan.hidden.count;
    if (s->command == FOR_TRAIN)
        CHOOSE_TEXT(s, refine, is_ours && !s->has.epochs && !s->has.steps && !s->has.patience ? "yes" : "no");
    if (refines(s) && task->plan.hidden.count)
        fail(err, EASGD_ERR_INPUT, "--refine is for models without hidden layers");
    if (comm_agree(world, err) == EASGD_OK && is_ours && !s->given.l2 &&
        penalty_is_open(&task->plan, facts) &&
        (!covariance_is_useful(task) || share_covariance(world, task, standard, err) == EASGD_OK)) {
        penalty_request request = {task->data,          s,        &task->plan,
                                   task->class_weights, standard, problem_baseline(task)};
        s->l2 = penalty_choose(world, &request, err);
        s->has.l2 = true;
    }
    model_config_free(&task->plan);
}

static void settle_model(settings *s, problem *task, const model_config *earlier, error *err)
{
    const statistics *facts = dataset_statistics(task->data);
    if (architecture_choose(s, task->data, &task->plan, err) != EASGD_OK ||
        standardise(s, facts, &task->plan, err) != EASGD_OK)
        return;
    if (s->has.target_accuracy && task->plan.loss == LOSS_SQUARED)
        fail(err, EASGD_ERR_INPUT, "--target-accuracy needs classes; for numbers use --target-loss");
    task->penalties = standardise_penalties(s, facts, &task->plan, err);
    task->whitened = strcmp(s->precondition, "full") == 0;
    if (task->whitened || (refines(s) && covariance_is_useful(task)))
        task->matrix = allocate((facts->width + 1) * (facts->width + 1), sizeof *task->matrix, err);
    if (task->start) {
        model_config_unscale(earlier, task->start);
        model_config_scale(&task->plan, task->start);
    }
}

/* Collective. Rank 0 measures, so that all ranks go by the same bits. */
static curvature survey(const comm *world, const settings *s, problem *task, covariance *standard, error *err)
{
    model_config *plan = &task->plan;
    curvature bend = {0};
    if (world->rank == 0 && task->matrix) {
        model_config finest = *plan;
        finest.type = s->has.precision ? plan->type : ELEMENT_F64;
        if (standard->values || covariance_estimate(task->data, standard, err) == EASGD_OK)
            curvature_whiten(task->data, standard, &finest, task->penalties, task->whitened, task->matrix,
                             &bend, err);
    }
    if (world->rank == 0 && !task->whitened && !failed(err))
        curvature_measure(task->data, plan, &bend, err);
    if (comm_agree(world, err) != EASGD_OK)
        return bend;
    comm_broadcast(world, 0, &bend, sizeof bend);
    if (task->matrix) {
        size_t side = plan->layout.width + 1;
        comm_broadcast(world, 0, task->matrix, side * side * sizeof *task->matrix);
        if (!s->has.precision && bend.flattest < FLATTEST_IN_FLOAT32)
            plan->type = ELEMENT_F64;
    }
    return bend;
}

/* A run that keeps its best center evaluates it once an epoch, and more often if it has few. */
static void choose_evaluations(settings *s, const problem *task)
{
    int64_t rows = dataset_rows(task->data);
    dataset *stopping = dataset_stopping(task->data);
    if (s->command == FOR_TRAIN)
        CHOOSE(s, stop_holdout, stopping ? dataset_rows(stopping) : 0);
    double epoch = ceil((double)rows / (double)s->batch);
    if ((stopping || s->has.patience) && !s->has.min_change)
        CHOOSE(s, eval_every, (int64_t)fmax(fmin(epoch, planned_steps(s, rows, 1) / FEWEST_EVALUATIONS), 1));
}

/* Collective. */
static void settle_pace(const comm *world, settings *s, problem *task, curvature bend, int workers,
                        error *err)
{
    const statistics *data = dataset_statistics(task->data);
    pace_facts facts = {&task->plan, data, bend, 1, s->l2, s->l2, workers};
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
    bool rate_is_open = s->command == FOR_TRAIN && !s->has.lr,
         length_is_open = !s->has.epochs && !s->has.steps;
    int folds = early_stopping_folds(s, data->rows);
    pace_choose(s, &facts);
    if (folds > 0)
        s->epochs = length_search(world, task, s, folds, err);
    int64_t steps =
        rate_is_open && !refines(s) && dataset_resident(task->data) ? pace_rehearsal_steps(s, &facts) : 0;
    if (steps == 0)
        return;
    rehearsal found = world->rank == 0 ? probe_learning_rate(task, s, steps, err) : (rehearsal){0};
    comm_broadcast(world, 0, &found, sizeof found);
    pace_correct(s, found.rate, length_is_open ? found.last_gain : 0);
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
    check_options(s, err);
    if (!failed(err) && s->has.warm_start &&
        model_config_load(s->warm_start, &earlier, &task->start, err) == EASGD_OK)
        architecture_follow(s, &earlier, err);
    if (comm_agree(world, err) == EASGD_OK &&
        open_data(world, s, paths, task->start ? &earlier.layout : NULL, logs, task, err) == EASGD_OK) {
        task->tuning_seconds = -clock_seconds();
        settle_objective(world, s, task, &standard, err);
    }
    if (!failed(err))
        settle_model(s, task, &earlier, err);
    model_config_free(&earlier);
    curvature bend =
        comm_agree(world, err) == EASGD_OK ? survey(world, s, task, &standard, err) : (curvature){0};
    covariance_free(&standard);
    if (!failed(err)) {
        CHOOSE_TEXT(s, precision, element_name(task->plan.type));
        task->identity = identify(task);
        settle_pace(world, s, task, bend, workers, err);
        choose_evaluations(s, task);
        task->tuning_seconds += clock_seconds();
    }
    if (failed(err)) {
        problem_free(task);
        task = NULL;
    }
    *out = task;
    return err->status;
}

int64_t problem_rows(const problem *task) { return dataset_rows(task->data); }

double problem_baseline(const problem *task)
{
    const statistics *facts = dataset_statistics(task->data);
    if (task->plan.loss == LOSS_SQUARED)
        return facts->label_variance / 2;
    double total = 0, sum = 0; /* of the classes' masses m, and of m log m */
    for (size_t k = 0; k < facts->classes; k++) {
        double mass = facts->class_rows[k] * (task->class_weights ? task->class_weights[k] : 1);
        total += mass;
        sum += mass > 0 ? mass * log(mass) : 0;
    }
    return fmax(total * log(total) - sum, 0) / (double)facts->rows;
}

/* A class with no training rows counts as half a row. */
static double log_mass(const problem *task, size_t k)
{
    double rows = dataset_statistics(task->data)->class_rows[k];
    return log(fmax(rows * (task->class_weights ? task->class_weights[k] : 1), rows > 0 ? DBL_MIN : 0.5));
}

void problem_constant_scores(const problem *task, double *out)
{
    const model_config *plan = &task->plan;
    size_t outputs = model_config_outputs(plan);
    if (plan->loss == LOSS_SQUARED)
        *out = (dataset_statistics(task->data)->label_mean - plan->label_shift) * plan->label_factor;
    else if (plan->loss == LOSS_LOGISTIC)
        *out = log_mass(task, 1) - log_mass(task, 0);
    for (size_t k = 0; plan->loss == LOSS_SOFTMAX && k < outputs; k++)
        out[k] = log_mass(task, k) - log((double)dataset_rows(task->data) / (double)outputs);
}

json_t *problem_identity(const problem *task) { return task->identity; }

void problem_free(problem *task)
{
    if (!task)
        return;
    dataset_close(task->validation_files);
    dataset_close(task->data);
    model_config_free(&task->plan);
    free(task->class_weights);
    free(task->penalties);
    free(task->matrix);
    free(task->start);
    json_decref(task->identity);
    free(task);
}
