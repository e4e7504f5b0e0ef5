/* A flip can turn one class into another, and so can a shift. So the network is trained briefly on the plain
 * images, and a change is used only if it then does nearly as well on changed ones. */
#include "train/networks/augmentation_probe.h"

#include "base/memory.h"
#include "dataset/host_local.h"
#include "train/fit.h"
#include "train/learning_rate_probe.h"
#include "train/resolve.h"

enum { PROBE_STEPS = 60, PROBE_BATCH = 32, SCORED_BATCHES = 16 };

/* A change may take this share of what the network has gained over a constant, if that is at least this share
 * of the constant's loss. */
static const double HARMLESS_SHARE = 0.25, LEAST_GAIN = 0.05;

/* A run that sees each row this seldom has nothing to learn by heart. */
static const double FEWEST_EPOCHS = 4;

/* The mean loss of a sample, as steps with these changes would find it. */
static double loss_under(fitting *fit, const void *x, augmentation changes, error *err)
{
    model_spec spec = fit->model->spec;
    model *changing = NULL;
    batch sample = {0};
    double sum = 0;
    spec.augment = changes;
    if (dataset_sample(fit->prepared->data, SCORED_BATCHES * spec.largest_batch, &sample, err) != EASGD_OK ||
        model_config_build(&spec, NULL, &changing, err) != EASGD_OK)
        return NAN;
    for (size_t first = 0; first < sample.count; first += spec.largest_batch) {
        batch part = {sample.block, sample.rows + first, MIN(sample.count - first, spec.largest_batch)};
        changing->position = (int64_t)first;
        sum += model_forward_backward(changing, &part, x) * (double)part.count;
    }
    model_free(changing);
    return sum / (double)sample.count;
}

static void judge(void *harmless, fitting *fit, const void *x, error *err)
{
    double plain = loss_under(fit, x, (augmentation){0}, err), gain = fit->prepared->baseline - plain;
    double most = plain + HARMLESS_SHARE * gain;
    if (gain > LEAST_GAIN * fit->prepared->baseline)
        *(augmentation *)harmless =
            (augmentation){loss_under(fit, x, (augmentation){.flips = true}, err) < most,
                           loss_under(fit, x, (augmentation){.shifts = true}, err) < most, 0};
}

void probe_augmentation(const comm *world, problem *prepared, settings *s, error *err)
{
    augmentation harmless = {0};
    int64_t rows = dataset_rows(prepared->data);
    double epochs =
        planned_steps(hyperparameters_of(s), rows, 1) * (double)MIN(s->batch, rows) / (double)rows;
    if (world->rank == 0 && !model_config_has_targets(&prepared->config) && epochs >= FEWEST_EPOCHS &&
        dataset_own_rows(prepared->data) > 0) {
        problem unvalidated = *prepared;
        unvalidated.validation = NULL;
        unvalidated.scores_sample = true;
        settings brief = lone_probe_settings(s, PROBE_STEPS);
        brief.batch = PROBE_BATCH;
        comm alone = comm_solo();
        session_result result = {0};
        error trouble = {0};
        problem_fit_and_look(&unvalidated, &alone, &brief, &(session_setup){0},
                             &(fit_observer){judge, &harmless}, &result, &trouble);
        if (failed(&trouble) && trouble.status != EASGD_ERR_DIVERGED && trouble.status != EASGD_STOPPED)
            fail(err, trouble.status, "%s", trouble.message);
        session_result_free(&result);
    }
    comm_broadcast(world, 0, &harmless, sizeof harmless);
    comm_agree(world, err);
    CHOOSE_TEXT(s, augment,
                harmless.flips    ? (harmless.shifts ? "flip,shift" : "flip")
                : harmless.shifts ? "shift"
                                  : "none");
}
