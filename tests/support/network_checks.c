/* Compares a network with the reference, and with its own finite differences. */
#include "support/network_checks.h"

#include "base/memory.h"
#include "base/random.h"
#include "support/harness.h"
#include "support/reference.h"
#include <math.h>
#include <string.h>

enum { BATCHES = 3, MOST_DRAWS = 50 };

/* Sums in another order stay on the same side of a ReLU or a maximum that is this far away. */
static const double SAFE_MARGIN = 3e-6;

typedef struct expectation {
    size_t rows;
    reference_result training, scoring;
} expectation;

static void free_expectations(expectation *expected)
{
    for (size_t b = 0; b < BATCHES; b++) {
        reference_result_free(&expected[b].training);
        reference_result_free(&expected[b].scoring);
    }
}

/* Draws again while a step of the problem comes near a tie. */
static problem *draw_without_ties(const trial *asked, expectation *expected)
{
    const size_t rows[BATCHES] = {asked->rows, asked->rows / 3 + 1, 1};
    for (uint64_t seed = 0;; seed++) {
        ck_assert_msg(seed < MOST_DRAWS, "%s is always near a tie", asked->layers);
        problem *p = problem_create(asked, seed);
        double margin = INFINITY;
        for (size_t b = 0; b < BATCHES; b++) {
            p->rows.count = rows[b];
            expected[b] = (expectation){rows[b], .training = reference_run(&p->spec, REFERENCE_TRAINING,
                                                                           &p->rows, p->position, p->stored)};
            margin = fmin(margin, expected[b].training.margin);
        }
        for (size_t b = 0; margin > SAFE_MARGIN && b < BATCHES; b++) {
            p->rows.count = rows[b];
            expected[b].scoring = reference_run(&p->spec, REFERENCE_SCORING, &p->rows, 0, p->stored);
        }
        if (margin > SAFE_MARGIN)
            return p;
        free_expectations(expected);
        problem_free(p);
    }
}

static void assert_small(const problem *p, const model *net, const char *what, double gap, double tolerance)
{
    volume image = p->asked->image;
    ck_assert_msg(gap < tolerance, "'%s' on %zu rows of %zu x %zu x %zu, %s, %s: %s is off by %g",
                  p->asked->layers, p->rows.count, image.height, image.width, image.channels,
                  isa_name(isa_in_use()),
                  net->spec.rounds                ? "bfloat16"
                  : net->spec.type == ELEMENT_F32 ? "float32"
                                                  : "float64",
                  what, gap);
}

static double sum_of_squares(size_t count, const double *values)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

/* One row's loss may be near zero, where its error is still that of the scores. */
static double loss_gap(double found, model_score expected)
{
    return fabs(found - expected.loss) / fmax(expected.loss, 1);
}

static void compare_scores(const problem *p, model *net, const reference_result *expected, double tolerance)
{
    size_t count = p->rows.count * p->asked->outputs;
    double *predictions = test_zeros(count, sizeof *predictions);
    void *x = problem_parameters(p, net);
    model_score sums = {0};
    model_evaluate(net, &p->rows, x, &sums, predictions);
    assert_small(p, net, "the scored loss", loss_gap(sums.loss, expected->sums), tolerance);
    assert_small(p, net, "the weight", fabs(sums.weight - expected->sums.weight), 1e-9);
    assert_small(p, net, "the correct weight", fabs(sums.correct - expected->sums.correct), 1e-9);
    assert_small(p, net, "a prediction", relative_gap(count, predictions, expected->predictions), tolerance);
    free(predictions);
    free(x);
}

/* Each array by itself, so that a small one is not lost among the others. Its own size will not do as the
 * measure where its terms cancel, as before batch normalisation. Returns the gap of the whole gradient. */
static double compare_step(const problem *p, model *net, const reference_result *expected, double tolerance)
{
    double loss, *gradient = problem_gradient(p, net, &loss);
    double whole = relative_gap(p->stored_size, gradient, expected->gradient);
    double mean_square = sum_of_squares(p->stored_size, expected->gradient) / (double)p->stored_size;
    assert_small(p, net, "the step's loss", loss_gap(loss * (double)p->rows.count, expected->sums),
                 tolerance);
    assert_small(p, net, "the gradient", whole, tolerance);
    for (size_t i = 0; i < p->stored_size; i++)
        gradient[i] -= expected->gradient[i];
    FOR_EACH_PARAMETER (each, &p->plan.parameters) {
        size_t count = parameter_size(each);
        double size = sum_of_squares(count, expected->gradient + each->offset) + mean_square * (double)count;
        assert_small(p, net, each->name,
                     sqrt(sum_of_squares(count, gradient + each->offset) / (size + 1e-300)), tolerance);
    }
    free(gradient);
    return whole;
}

/* Returns the gap of the first gradient. */
static double compare_batches(problem *p, const expectation *expected, element_type type, bool rounds,
                              double slack)
{
    double exact = slack * (type == ELEMENT_F32 ? 2e-5 : 1e-12), first_gap = 0;
    p->spec.rounds = rounds;
    model *net = problem_model(p, type);
    for (size_t b = 0; b < BATCHES; b++) {
        p->rows.count = expected[b].rows;
        double gap = compare_step(p, net, &expected[b].training, rounds ? p->asked->rounded : exact);
        first_gap = b == 0 ? gap : first_gap;
        compare_scores(p, net, &expected[b].scoring, exact);
    }
    model_free(net);
    return first_gap;
}

void check_against_reference(const trial *asked, double slack)
{
    expectation expected[BATCHES];
    problem *p = draw_without_ties(asked, expected);
    setenv("EASGD_EMULATE_BFLOAT16", "1", 1);
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        compare_batches(p, expected, ELEMENT_F64, false, slack);
        double unrounded = compare_batches(p, expected, ELEMENT_F32, false, slack);
        if (asked->rounded > 0 && isa_has_bfloat16())
            ck_assert_msg(compare_batches(p, expected, ELEMENT_F32, true, slack) > 10 * unrounded,
                          "'%s' was not rounded", asked->layers);
    }
    free_expectations(expected);
    problem_free(p);
}

static double loss_after_moving(problem *p, model *net, const parameter *moved, const double *direction,
                                double step)
{
    for (size_t k = 0; k < parameter_size(moved); k++)
        p->stored[moved->offset + k] += step * direction[k];
    void *x = problem_parameters(p, net);
    double loss = model_forward_backward(net, &p->rows, x);
    free(x);
    return loss;
}

void check_finite_differences(const trial *asked)
{
    const double step = 1e-7;
    problem *p = problem_create(asked, 0);
    p->spec.loss.smoothing = 0; /* which the reported loss leaves out */
    model *net = problem_model(p, ELEMENT_F64);
    random_stream stream = random_start(1, "directions", 0);
    double loss, *gradient = problem_gradient(p, net, &loss),
                 *direction = test_zeros(p->stored_size, sizeof *direction);
    FOR_EACH_PARAMETER (each, &p->plan.parameters) {
        double slope = 0;
        for (size_t k = 0; k < parameter_size(each); k++) {
            direction[k] = random_normal(&stream) / sqrt((double)parameter_size(each));
            slope += direction[k] * gradient[each->offset + k];
        }
        double above = loss_after_moving(p, net, each, direction, step);
        double below = loss_after_moving(p, net, each, direction, -2 * step);
        for (size_t k = 0; k < parameter_size(each); k++)
            p->stored[each->offset + k] += step * direction[k];
        assert_small(p, net, each->name, fabs((above - below) / (2 * step) - slope), 1e-7 * (1 + loss));
    }
    free(gradient);
    free(direction);
    model_free(net);
    problem_free(p);
}
