/* Prepares a problem: loads its data, and chooses its model and its defaults. */
#include "train/prepare.h"

#include "base/clock.h"
#include "base/memory.h"
#include "dataset/host_local.h"
#include "engine/config.h"
#include "predict/model_file.h"
#include "train/checks.h"
#include "train/class_weights.h"
#include "train/factors/advice.h"
#include "train/factors/setup.h"
#include "train/learning_rate_probe.h"
#include "train/networks/augmentation_probe.h"
#include "train/networks/length_search.h"
#include "train/networks/table_network.h"
#include "train/penalty.h"
#include "train/resolve.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Collective. */
static easgd_status open_data(const comm *world, const settings *s, const text_list *paths,
                              const schema *known, const logger *logs, problem *prepared, error *err)
{
    /* Rows keep the type of their files, since the precision is chosen from them. */
    settings reading = *s;
    reading.has.precision = false;
    data_request request = {.paths = paths,
                            .options = &reading,
                            .use = USE_TRAINING,
                            .known = known,
                            .labels = resolve_labels(s),
                            .coded = takes_codes(s),
                            .identifiers = asks_for_factors(s),
                            .stopping_rows = resolve_stopping_rows,
                            .logs = logs};
    if (dataset_open(world, &request, &prepared->data, err) != EASGD_OK)
        return err->status;
    prepared->facts = dataset_statistics(prepared->data);
    prepared->validation = dataset_held_out(prepared->data);
    if (s->validate.count > 0) {
        request.paths = &s->validate;
        request.use = USE_VALIDATION;
        request.stopping_rows = NULL;
        request.known = dataset_schema(prepared->data);
        dataset_open(world, &request, &prepared->validation_files, err);
        prepared->validation = prepared->validation_files;
    }
    return err->status;
}

/* Whether the covariance is small enough to invert, and tells more than the variances do. */
static bool covariance_is_useful(const problem *prepared)
{
    const statistics *facts = prepared->facts;
    size_t widest = prepared->config.schema.sparse ? WIDEST_WHITENED / 2 : WIDEST_WHITENED;
    return facts->width <= widest &&
           (facts->width <= WIDEST_WHITENED / 8 || (double)facts->width <= 2 * (double)facts->rows);
}

/* Collective. All ranks go by the bits of rank 0. Does nothing a second time. */
static easgd_status share_covariance(const comm *world, problem *prepared, covariance *standard, error *err)
{
    size_t width = prepared->config.schema.width;
    if (standard->values)
        return err->status;
    comm readers = dataset_readers(prepared->data, world);
    if (world->rank < readers.size)
        covariance_estimate(&readers, prepared->data, standard, err);
    else
        *standard = (covariance){.width = width, .values = allocate(width * width, sizeof(double), err)};
    if (comm_agree(world, err) == EASGD_OK)
        comm_broadcast(world, 0, standard->values, width * width * sizeof(double));
    return err->status;
}

/* Collective. A warm start's scores keep their meaning. */
static void choose_labels(const comm *world, const settings *s, problem *prepared,
                          const model_config *earlier, const logger *logs, error *err)
{
    model_config *config = &prepared->config;
    target_request request = target_request_of(s);
    request.earlier = earlier->targets;
    if (s->has.class_weights)
        prepared->class_weights = class_weights_read(s->class_weights, &config->schema, prepared->facts, err);
    prepared->constants = allocate(model_config_outputs(config), sizeof(double), err);
    if (comm_agree(world, err) == EASGD_OK && model_config_has_targets(config))
        prepared->baseline =
            targets_choose(world, &request, prepared->data, config, prepared->constants, logs, err);
    else if (!failed(err))
        problem_weigh_classes(prepared);
}

/* Collective. The model and its objective, on which all the other choices depend. */
static void choose_objective(const comm *world, settings *s, problem *prepared, const model_config *earlier,
                             covariance *standard, const logger *logs, error *err)
{
    const statistics *facts = prepared->facts;
    if (facts->weight_mean == 0)
        fail(err, EASGD_ERR_INPUT, "every training row has a weight of zero");
    if (resolve_model(s, dataset_schema(prepared->data), facts, dataset_type(prepared->data),
                      &prepared->config, err) == EASGD_OK &&
        prepared->start)
        resolve_same_network(s, earlier, &prepared->config, err);
    if (comm_agree(world, err) == EASGD_OK)
        choose_labels(world, s, prepared, earlier, logs, err);
    if (comm_agree(world, err) == EASGD_OK && l2_is_automatic(s) &&
        penalty_is_open(&prepared->config, facts) &&
        (!covariance_is_useful(prepared) || share_covariance(world, prepared, standard, err) == EASGD_OK)) {
        penalty_request request = {.data = prepared->data,
                                   .standardises = scaling_config_of(s).standardises,
                                   .warm_start = s->has.warm_start,
                                   .config = &prepared->config,
                                   .class_weights = prepared->class_weights,
                                   .standard = standard,
                                   .baseline = prepared->baseline};
        s->l2 = penalty_choose(world, &request, err);
        s->has.l2 = true;
    }
}

static void choose_scaling(const settings *s, problem *prepared, model_config *earlier, error *err)
{
    const statistics *facts = prepared->facts;
    prepared->scaling = scaling_config_of(s);
    if (standardise(&prepared->scaling, facts, &prepared->config, err) != EASGD_OK)
        return;
    prepared->penalties = standardise_penalties(&prepared->scaling, facts, &prepared->config, err);
    prepared->whitened = prepared->scaling.precondition == PRECONDITION_FULL;
    if (prepared->whitened || (refines(s) && covariance_is_useful(prepared)))
        prepared->matrix = allocate((facts->width + 1) * (facts->width + 1), sizeof *prepared->matrix, err);
    if (prepared->start &&
        !model_config_find(earlier, PARAMETER_FIRST_LAYER)) { /* no weights can take up a change */
        model_config *config = &prepared->config;
        double *shift = config->shift, *factor = config->factor;
        config->shift = earlier->shift;
        config->factor = earlier->factor;
        earlier->shift = shift;
        earlier->factor = factor;
    }
    if (prepared->start) {
        model_config_unscale(earlier, prepared->start);
        model_config_scale(&prepared->config, prepared->start);
    }
}

/* Collective. All ranks go by the bits of rank 0. */
static curvature measure_curvature(const comm *world, const settings *s, problem *prepared,
                                   covariance *standard, error *err)
{
    model_config *config = &prepared->config;
    curvature measured = {0};
    comm readers = dataset_readers(prepared->data, world);
    if (world->rank < readers.size && prepared->matrix) {
        model_config finest = *config;
        finest.type = s->has.precision ? config->type : ELEMENT_F64;
        if (standard->values || covariance_estimate(&readers, prepared->data, standard, err) == EASGD_OK)
            curvature_whiten(&readers, prepared->data, standard, &finest, prepared->penalties,
                             prepared->whitened, prepared->matrix, &measured, err);
    }
    if (world->rank == 0 && !prepared->whitened && !failed(err))
        curvature_measure(prepared->data, config, &measured, err);
    if (comm_agree(world, err) != EASGD_OK)
        return measured;
    comm_broadcast(world, 0, &measured, sizeof measured);
    if (prepared->matrix) {
        size_t side = config->schema.width + 1;
        comm_broadcast(world, 0, prepared->matrix, side * side * sizeof *prepared->matrix);
        if (!s->has.precision && measured.smallest_eigenvalue < LEAST_FLOAT32_EIGENVALUE)
            config->type = ELEMENT_F64;
    }
    return measured;
}

static training_facts gather_facts(const settings *s, const problem *prepared, int workers)
{
    const statistics *data = prepared->facts;
    training_facts facts = {.config = &prepared->config,
                            .data = data,
                            .curvature = prepared->curvature,
                            .heaviest_class = 1,
                            .least_penalty = s->l2,
                            .most_penalty = s->l2,
                            .workers = workers,
                            .method = method_traits_of(s, workers),
                            .optimizer = prepared->optimizer,
                            .whitened = prepared->whitened,
                            .constant_schedule = strcmp(s->schedule, "constant") == 0,
                            .window = s->has.min_change ? s->window : 0};
    for (size_t k = 0; prepared->class_weights && k < data->classes; k++)
        facts.heaviest_class = fmax(k ? facts.heaviest_class : 0, prepared->class_weights[k]);
    facts.heaviest_class *= data->weight_square_mean / (data->weight_mean * data->weight_mean);
    if (prepared->penalties) {
        facts.least_penalty = INFINITY;
        facts.most_penalty = 0;
    }
    for (size_t j = 0; prepared->penalties && j < data->width; j++) {
        facts.least_penalty = MIN(facts.least_penalty, prepared->penalties[j]);
        facts.most_penalty = MAX(facts.most_penalty, prepared->penalties[j]);
    }
    return facts;
}

/* Collective. The formulas give a first answer, which short fits may correct. */
static void choose_hyperparameters(const comm *world, settings *s, problem *prepared,
                                   const problem_request *request, error *err)
{
    const training_facts facts = gather_facts(s, prepared, request->workers);
    bool may_probe = learning_rate_is_automatic(s) && !refines(s) && dataset_resident(prepared->data) &&
                     !dataset_is_host_local(prepared->data),
         may_lengthen = length_is_automatic(s);
    int folds = dataset_stopping(prepared->data) ? 0 : resolve_folds(s, facts.data->rows);
    record_hyperparameters(s, hyperparameters_choose(hyperparameters_of(s), &facts));
    if (request->divisor > 1 && !refines(s))
        shorten_run(s, request->divisor);
    if (check_batch_fits(world, prepared, s->batch, err) != EASGD_OK)
        return;
    if (recipe_is_automatic(s) && !s->has.augment)
        probe_augmentation(world, prepared, s, err);
    if (folds > 0)
        s->epochs = length_search(world, prepared, s, folds, err);
    int64_t steps = may_probe ? probe_steps(hyperparameters_of(s), &facts) : 0;
    if (steps == 0)
        return;
    probe_result found = world->rank == 0 ? probe_learning_rate(prepared, s, steps, err) : (probe_result){0};
    comm_broadcast(world, 0, &found, sizeof found);
    hyperparameters corrected = hyperparameters_after_probe(hyperparameters_of(s), s->l2, found.learning_rate,
                                                            may_lengthen ? found.last_gain : 0);
    s->lr = corrected.learning_rate;
    s->epochs = corrected.epochs;
    comm_agree(world, err);
}

/* Collective. Rank 0's processor decides. */
static void choose_precision(const comm *world, settings *s, model_config *config)
{
    bool rounds = architecture_gains_by_rounding(config) && isa_has_bfloat16();
    comm_broadcast(world, 0, &rounds, sizeof rounds);
    CHOOSE_TEXT(s, precision, rounds ? "bfloat16" : element_name(config->type));
    config->rounds = strcmp(s->precision, "bfloat16") == 0;
}

static json_t *fingerprint_of(const dataset *data)
{
    return data ? json_sprintf("%016" PRIx64, dataset_statistics(data)->fingerprint) : NULL;
}

json_t *problem_identify_rows(const problem *opened)
{
    const statistics *facts = opened->facts;
    return json_pack("{sI sI sI so so*}", "training rows", (json_int_t)facts->rows, "features",
                     (json_int_t)facts->width, "classes", (json_int_t)facts->classes,
                     "fingerprint of the training data", fingerprint_of(opened->data),
                     "fingerprint of the validation data", fingerprint_of(opened->validation_files));
}

static json_t *identify(const problem *prepared)
{
    json_t *identity = problem_identify_rows(prepared);
    json_object_set_new(identity, "model", json_string(model_config_name(&prepared->config)));
    return identity;
}

/* Collective. A factorisation machine has its own choices for all but the labels. */
static void prepare_factors(const comm *world, settings *s, const problem_request *request,
                            model_config *earlier, problem *prepared, error *err)
{
    factors_choose_model(s, prepared, earlier, err);
    if (comm_agree(world, err) == EASGD_OK)
        choose_labels(world, s, prepared, earlier, request->logs, err);
    if (comm_agree(world, err) == EASGD_OK &&
        factors_choose_settings(world, s, prepared, earlier, request->workers, request->logs, err) ==
            EASGD_OK) {
        prepared->identity = identify(prepared);
        shorten_run(s, MAX(request->divisor, 1));
        dataset *stopping = dataset_stopping(prepared->data);
        resolve_evaluations(s, dataset_rows(prepared->data), stopping ? dataset_rows(stopping) : 0);
        prepared->tuning_seconds += clock_seconds();
    }
    model_config_free(earlier);
}

/* Collective. Loads any warm start, and opens or borrows the rows. */
static easgd_status find_rows(const comm *world, settings *s, const problem_request *request,
                              model_config *earlier, problem *prepared, error *err)
{
    const problem *lender = request->lender;
    if (!failed(err) && s->has.warm_start &&
        model_config_load(s->warm_start, earlier, &prepared->start, err) == EASGD_OK)
        resolve_warm_start(s, earlier, err);
    if (comm_agree(world, err) != EASGD_OK)
        return err->status;
    prepared->watcher = request->watcher;
    if (!lender)
        return open_data(world, s, request->paths, prepared->start ? &earlier->schema : NULL, request->logs,
                         prepared, err);
    prepared->borrows_rows = true;
    prepared->data = lender->data;
    prepared->facts = lender->facts;
    prepared->validation = lender->validation;
    prepared->validation_files = lender->validation_files;
    return EASGD_OK;
}

static easgd_status hand_over(problem *prepared, problem **out, const error *err)
{
    if (failed(err))
        problem_free(prepared);
    *out = failed(err) ? NULL : prepared;
    return err->status;
}

easgd_status problem_open(const comm *world, settings *s, const problem_request *request, problem **out,
                          error *err)
{
    model_config earlier = {0};
    problem *opened = allocate(1, sizeof *opened, err);
    find_rows(world, s, request, &earlier, opened, err);
    model_config_free(&earlier);
    return hand_over(opened, out, err);
}

easgd_status problem_prepare_as(const comm *world, settings *s, const problem_request *request, problem **out,
                                error *err)
{
    model_config earlier = {0};
    covariance standard = {0};
    const logger *logs = request->logs;
    int workers = request->workers;
    problem *prepared = allocate(1, sizeof *prepared, err);
    resolve_check(s, err);
    if (find_rows(world, s, request, &earlier, prepared, err) == EASGD_OK) {
        prepared->tuning_seconds = -clock_seconds();
        check_host_local(s, prepared->data, workers, err);
        check_held_out_weights(world, prepared->data, err);
        if (asks_for_factors(s)) {
            prepare_factors(world, s, request, &earlier, prepared, err);
            return hand_over(prepared, out, err);
        }
        if (!s->has.model && !asks_for_network(s) && world->rank == 0)
            factors_advise(prepared->data, logs);
        choose_objective(world, s, prepared, &earlier, &standard, logs, err);
    }
    if (!failed(err))
        prepared->optimizer = resolve_optimizer(s, &prepared->config, prepared->facts, err);
    if (!failed(err))
        choose_scaling(s, prepared, &earlier, err);
    if (comm_agree(world, err) == EASGD_OK && plan_embeds(&prepared->config.network) && !prepared->start)
        table_network_scale(world, prepared->data, prepared->scaling.standardises, &prepared->config, err);
    model_config_free(&earlier);
    if (comm_agree(world, err) == EASGD_OK)
        prepared->curvature = measure_curvature(world, s, prepared, &standard, err);
    covariance_free(&standard);
    if (!failed(err)) {
        choose_precision(world, s, &prepared->config);
        prepared->identity = identify(prepared);
        choose_hyperparameters(world, s, prepared, request, err);
        dataset *stopping = dataset_stopping(prepared->data);
        resolve_evaluations(s, dataset_rows(prepared->data), stopping ? dataset_rows(stopping) : 0);
        prepared->tuning_seconds += clock_seconds();
    }
    return hand_over(prepared, out, err);
}
