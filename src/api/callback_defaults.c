/* A line search for the first step size, and a test of convergence after each doubling of the run. Every
 * decision is rank 0's, since other processors may round in another way. */
#include "api/callback_defaults.h"

#include "base/memory.h"
#include "kernel/exchange.h"
#include "optim/optimizer.h"
#include <float.h>
#include <math.h>
#include <string.h>

enum { PROBE_CALLS = 4, MOST_PROBES = 200, REVIEW_CALLS = 512, MOST_DOUBLINGS = 6 };

/* Refinement may cost this many times the steps so far, and is not begun for fewer passes than this. */
enum { PASSES_PER_STEP = 2, FEWEST_PASSES = 30 };

/* Of refinement: see lbfgs_config. The floor is a share of the starting loss. */
static const double TOLERANCE = 1e-10, FLOOR = 1e-12;

/* A doubling that gains under PLATEAU of the loss, and of all the gain so far, ends the run. One that brings
 * over STILL_FAR of that gain shows that the steps are too short. */
static const double PLATEAU = 1e-3, STILL_FAR = 0.2;

/* Where there is no gradient to go by. */
static double unprobed_lr(const settings *s) { return strcmp(s->optimizer, "adagrad") == 0 ? 0.1 : 0.01; }

static double dot(size_t n, const double *a, const double *b)
{
    double sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

static double agreed(const comm *world, double value)
{
    comm_broadcast(world, 0, &value, sizeof value);
    return value;
}

static sample_request first_calls(const callback_mean *mean)
{
    return (sample_request){.calls = (PROBE_CALLS - 1) / workers_among(mean->world->size) + 1};
}

/* Collective. NaN where the loss is not finite. */
static double slope_at(callback_mean *mean, const double *start, const double *direction, double step,
                       double *point, error *err)
{
    size_t n = mean->function->n;
    for (size_t i = 0; i < n; i++)
        point[i] = start[i] + step * direction[i];
    sample_result found = callback_mean_sample(mean, point, first_calls(mean), err);
    double slope = 0;
    for (size_t i = 0; i < n; i++)
        slope += bounds_block(mean->function->bounds, i, point[i], direction[i])
                     ? 0
                     : found.gradient[i] * direction[i];
    return agreed(mean->world, isfinite(found.loss) ? slope : NAN);
}

/* Collective. Within a factor of two, how far along the direction the slope falls to half; 0 if it never
 * does. */
static double half_slope_step(callback_mean *mean, const double *start, const double *direction,
                              double *point, error *err)
{
    size_t n = mean->function->n;
    double first = slope_at(mean, start, direction, 0, point, err), size = dot(n, start, start);
    double step = agreed(mean->world, 1e-3 * sqrt((size > 0 ? size : 1e-6) / dot(n, direction, direction)));
    if (!(first < 0))
        return 0;
    bool growing = slope_at(mean, start, direction, step, point, err) <= first / 2;
    for (int probes = 0; probes < MOST_PROBES && !failed(err); probes++) {
        step *= growing ? 2 : 0.5;
        if ((slope_at(mean, start, direction, step, point, err) <= first / 2) != growing)
            return growing ? step / 2 : step;
    }
    return 0;
}

/* Collective. Adam and its kin move each parameter by about the rate, so their direction is the gradient's
 * sign.
 */
static void choose_step_size(callback_review *review, settings *s, error *err)
{
    callback_mean *mean = &review->mean;
    size_t n = mean->function->n;
    settings copy = *s;
    double *direction = allocate(2 * n, sizeof *direction, err);
    optimizer_config resolved = optimizer_resolve(&copy, err);
    if (comm_agree(mean->world, err) == EASGD_OK) {
        bool adaptive = resolved.adaptive;
        const double *gradient = callback_mean_sample(mean, review->point, first_calls(mean), err).gradient;
        double size = agreed(mean->world, sqrt(dot(n, gradient, gradient) / (double)n));
        for (size_t i = 0; i < n; i++)
            direction[i] = adaptive ? (gradient[i] < 0) - (gradient[i] > 0) : -gradient[i];
        double step = size > 0 ? half_slope_step(mean, review->point, direction, direction + n, err) : 0;
        /* Steps that are each the best for themselves add up their noise. AdaGrad's shrink by themselves. */
        double share = !adaptive ? 0.5 * (1 - resolved.momentum) : resolved.accumulates ? 1 : 0.1;
        CHOOSE(s, lr, step > 0 ? share * step : unprobed_lr(s));
        if (adaptive && size > 0 && isfinite(size))
            CHOOSE(s, epsilon, fmax(resolved.epsilon * fmin(size, 1), 1e-30));
    }
    free(direction);
}

static void to_point(void *self, const void *x, double *point)
{
    const callback *function = ((callback_review *)self)->mean.function;
    elements_convert(function->n, function->type, x, ELEMENT_F64, point);
}

static void to_parameters(void *self, const double *point, void *x)
{
    const callback *function = ((callback_review *)self)->mean.function;
    elements_convert(function->n, ELEMENT_F64, point, function->type, x);
}

static double evaluate(void *self, const double *point, int part, int parts, double *gradient, error *err)
{
    return callback_mean_share(&((callback_review *)self)->mean, point, part, parts, gradient, err);
}

/* Collective. L-BFGS needs a function that gives the same answer when it is asked again. */
static int64_t allow_passes(void *self, const void *x, int64_t steps, error *err)
{
    callback_review *review = self;
    callback_mean *mean = &review->mean;
    size_t n = mean->function->n;
    double answers[2][2];
    to_point(self, x, review->point);
    for (int i = 0; i < 2; i++) {
        sample_result found = callback_mean_sample(mean, review->point, (sample_request){1, i, NULL}, err);
        answers[i][0] = found.loss;
        answers[i][1] = dot(n, found.gradient, found.gradient);
    }
    bool repeats = fabs(answers[0][0] - answers[1][0]) <= FLT_EPSILON * fabs(answers[0][0]) &&
                   fabs(answers[0][1] - answers[1][1]) <= FLT_EPSILON * answers[0][1];
    double calls = mean->batch ? (double)mean->function->rows / (double)mean->batch : 1;
    double passes = PASSES_PER_STEP * (double)steps / calls;
    return (int64_t)agreed(mean->world, repeats && passes >= FEWEST_PASSES ? passes : 0);
}

/* Collective. The mean fall of the sample's losses since the last review, and its standard error. */
static double measure_gain(callback_review *review, double *standard_error)
{
    double sums[2] = {0}, count = (double)review->calls * workers_among(review->mean.world->size);
    for (int64_t i = 0; i < review->calls; i++) {
        double gain = review->previous[i] - review->losses[i];
        sums[0] += gain / count;
        sums[1] += gain * gain / count;
        review->previous[i] = review->losses[i];
    }
    comm_reduce(review->mean.world, REDUCE_SUM, ELEMENT_F64, sums, 2);
    *standard_error = sqrt(fmax(sums[1] - sums[0] * sums[0], 0) / count);
    return sums[0];
}

static review_verdict review_center(void *self, const void *x, error *err)
{
    callback_review *review = self;
    size_t n = review->mean.function->n;
    double standard_error = 0;
    to_point(self, x, review->point);
    sample_result now = callback_mean_sample(&review->mean, review->point,
                                             (sample_request){review->calls, 0, review->losses}, err);
    double gain = measure_gain(review, &standard_error), all_gain = review->start_loss - now.loss;
    double negligible = 2 * standard_error + PLATEAU * fmin(fabs(now.loss), fabs(all_gain)) +
                        FLOOR * fabs(review->start_loss);
    bool lost_in_noise = dot(n, now.gradient, now.gradient) <= (1 + 3 * sqrt(2 / (double)n)) * now.noise;
    bool first = review->reviews++ == 0;
    bool level = agreed(review->mean.world, !first && fabs(gain) <= negligible) > 0;
    if (agreed(review->mean.world, !first && lost_in_noise) > 0 ||
        (level && (review->settled || review->reviews > MOST_DOUBLINGS)))
        return (review_verdict){REVIEW_CONVERGED, 1};
    /* Two centers that the noise has put equally far off show no gain either, so shorter steps get a turn. */
    review->settled |= level;
    if (review->reviews > MOST_DOUBLINGS)
        return (review_verdict){REVIEW_GIVE_UP, 1};
    double factor = first ? 1 : gain < 0 || level ? 0.25 : gain > STILL_FAR * all_gain ? 8 : 1;
    return (review_verdict){REVIEW_DOUBLE, agreed(review->mean.world, factor)};
}

/* Collective. */
static void start_reviews(callback_review *review, const settings *s, error *err)
{
    const callback *function = review->mean.function;
    review->start_loss =
        callback_mean_sample(&review->mean, review->point, first_calls(&review->mean), err).loss;
    review->full = (full_objective){
        .self = review,
        .solver = {.n = function->n,
                   .first_step = s->lr,
                   .tolerance = TOLERANCE,
                   .floor = FLOOR * fabs(review->start_loss),
                   .ceiling = review->start_loss,
                   .rounding = 4 * (function->type == ELEMENT_F32 ? FLT_EPSILON : DBL_EPSILON),
                   .bounds = function->bounds},
        .allow_passes = allow_passes,
        .unit = 1,
        .to_point = to_point,
        .to_parameters = to_parameters,
        .evaluate = evaluate};
}

easgd_status callback_defaults_choose(const comm *world, callback *function, const void *x, settings *s,
                                      callback_review *out, objective *problem, session_setup *setup,
                                      error *err)
{
    /* A session has no function to probe. With rows, each is to be seen once an epoch, and no more. */
    if (!function->gradient || (function->rows > 0 && !refines(s)))
        CHOOSE(s, lr, unprobed_lr(s));
    if (s->has.lr && (!refines(s) || runfile_was_finished(setup->file)))
        return err->status;
    out->calls = (REVIEW_CALLS - 1) / workers_among(world->size) + 1;
    out->point = allocate(function->n, sizeof(double), err);
    out->losses = allocate(2 * (size_t)out->calls, sizeof(double), err);
    callback_mean_create(world, function, s, &out->mean, err);
    if (comm_agree(world, err) != EASGD_OK)
        return err->status;
    out->previous = out->losses + out->calls;
    to_point(out, x, out->point);
    comm_broadcast(world, 0, out->point, function->n * sizeof(double));
    if (!all_finite(ELEMENT_F64, function->n, out->point)) { /* the engine refuses it */
        CHOOSE(s, lr, unprobed_lr(s));
        return err->status;
    }
    if (!s->has.lr)
        choose_step_size(out, s, err);
    if (refines(s) && !failed(err)) {
        start_reviews(out, s, err);
        problem->full = &out->full;
        setup->review = review_center;
        setup->review_self = out;
    }
    return err->status;
}

void callback_review_free(callback_review *review)
{
    callback_mean_free(&review->mean);
    free(review->point);
    free(review->losses);
}
