/* Muon against its published iteration, and SOAP by its properties, on every instruction set. */
#include "base/memory.h"
#include "base/random.h"
#include "optim/optimizer.h"
#include "support/harness.h"
#include "support/problem.h"
#include <math.h>
#include <string.h>

/* A linear model's weights, outputs x inputs, and its biases after them, under an optimizer. */
typedef struct descent {
    trial asked;
    problem *p;
    model *net;
    optimizer *rule;
    void *x;
    size_t weights, size;
    int64_t steps;
} descent;

typedef struct matrix_shape {
    size_t outputs, inputs;
} matrix_shape;

/* `constants` has no rule yet. */
static descent *descent_start(const char *name, optimizer_config constants, matrix_shape shape,
                              element_type type)
{
    descent *run = test_zeros(1, sizeof *run);
    run->asked = (trial){"", {1, 1, shape.inputs}, shape.outputs, 1, LOSS_SQUARED, .rows_type = ELEMENT_F32};
    run->p = problem_create(&run->asked, 0);
    run->net = problem_model(run->p, type);
    run->x = problem_parameters(run->p, run->net);
    run->weights = shape.outputs * shape.inputs;
    run->size = run->p->stored_size;
    settings s;
    error err = {0};
    settings_start(&s, FOR_TRAIN);
    settings_set(&s, "optimizer", name, &err);
    constants.rule = optimizer_resolve(&s, &err).rule;
    settings_free(&s);
    if (!failed(&err) && optimizer_create(&constants, type, run->net->size, &run->rule, &err) == EASGD_OK)
        optimizer_set_matrices(run->rule, run->net->matrices, run->net->matrix_count, &err);
    assert_ok(err);
    return run;
}

static void descent_free(descent *run)
{
    optimizer_free(run->rule);
    model_free(run->net);
    problem_free(run->p);
    free(run->x);
    free(run);
}

/* The gradient is in the stored order; the weights' goes in two pieces. False if the update went bad. */
static bool try_step(descent *run, const double *gradient, double rate)
{
    size_t size = element_size(run->net->spec.type), end = run->net->matrices->count, cut = end / 3;
    memcpy(run->p->stored, gradient, run->size * sizeof *gradient);
    char *laid_out = problem_parameters(run->p, run->net);
    update *step = optimizer_begin(run->rule, run->x, rate, run->steps++);
    update_range(step, end, run->net->size - end, laid_out + end * size, false);
    update_range(step, cut, end - cut, laid_out + cut * size, true);
    update_range(step, 0, cut, laid_out, true);
    free(laid_out);
    return optimizer_finish(run->rule);
}

/* Returns how far each parameter went down, over the rate. Reading them also checks their padding. */
static double *direction_of_step(descent *run, const double *gradient, double rate)
{
    double *before = stored_doubles(run->net, run->x);
    ck_assert(try_step(run, gradient, rate));
    double *after = stored_doubles(run->net, run->x);
    for (size_t i = 0; i < run->size; i++)
        before[i] = (before[i] - after[i]) / rate;
    free(after);
    return before;
}

/* Entry (i, j) is at i x down + j x across. */
typedef struct strided {
    const double *values;
    size_t down, across;
} strided;

static double *product_of(size_t rows, size_t depth, size_t columns, strided a, strided b)
{
    double *c = test_zeros(rows * columns, sizeof *c);
    for (size_t i = 0; i < rows; i++)
        for (size_t k = 0; k < depth; k++)
            for (size_t j = 0; j < columns; j++)
                c[i * columns + j] +=
                    a.values[i * a.down + k * a.across] * b.values[k * b.down + j * b.across];
    return c;
}

static double *draw_normals(size_t count, random_stream *stream)
{
    double *values = test_zeros(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = random_normal(stream);
    return values;
}

static double norm_of(size_t count, const double *values)
{
    double norm = 0;
    for (size_t i = 0; i < count; i++)
        norm += values[i] * values[i];
    return sqrt(norm);
}

/* X = G / |G|, and five times X = a X + b X X' X + c X X' X X' X. */
static void newton_schulz(matrix_shape shape, double *x)
{
    size_t rows = shape.outputs, columns = shape.inputs;
    double norm = norm_of(rows * columns, x);
    for (size_t i = 0; i < rows * columns; i++)
        x[i] /= norm;
    for (int k = 0; k < 5; k++) {
        strided plain = {x, columns, 1}, turned = {x, 1, columns};
        bool wide = rows < columns;
        size_t side = MIN(rows, columns);
        double *gram =
                   product_of(side, MAX(rows, columns), side, wide ? plain : turned, wide ? turned : plain),
               *powers[2];
        for (size_t n = 0; n < 2; n++) {
            strided square = {gram, side, 1}, last = {n ? powers[0] : x, columns, 1};
            powers[n] = product_of(rows, side, columns, wide ? square : last, wide ? last : square);
        }
        for (size_t i = 0; i < rows * columns; i++)
            x[i] = 3.4445 * x[i] - 4.7750 * powers[0][i] + 2.0315 * powers[1][i];
        free(gram);
        free(powers[0]);
        free(powers[1]);
    }
}

/* Tall and wide, with one panel and several, and with a side over 1,024. */
static const matrix_shape shapes[] = {{16, 16}, {19, 37}, {53, 17}, {211, 21}, {18, 203}, {1051, 17}};

/* Clipping shortens the gradient, and the L2 term is added to what is left. */
static double *penalised(const descent *run, const optimizer_config *constants, const double *gradient)
{
    double *x = stored_doubles(run->net, run->x);
    double share = constants->clip > 0 ? fmin(1, constants->clip / norm_of(run->size, gradient)) : 1;
    for (size_t i = 0; i < run->size; i++)
        x[i] = share * gradient[i] + (i < run->weights ? constants->l2 * x[i] : 0);
    return x;
}

/* The last gradient is of rank one, as that of a single row is. */
static void compare_muon(matrix_shape shape, optimizer_config constants, element_type type)
{
    enum { STEPS = 3 };
    descent *run = descent_start("muon", constants, shape, type);
    descent *adam = descent_start("adamw", constants, shape, type);
    random_stream stream = random_start(1, "gradients", 0);
    double *momentum = test_zeros(run->weights, sizeof *momentum);
    for (int t = 0; t < STEPS; t++) {
        double *gradient = draw_normals(run->size, &stream), *x = stored_doubles(run->net, run->x);
        for (size_t i = run->weights; t == STEPS - 1 && i-- > 0;)
            gradient[i] = gradient[i / shape.inputs * shape.inputs] * gradient[i % shape.inputs];
        double *expected = penalised(run, &constants, gradient);
        double *found = direction_of_step(run, gradient, 0.1),
               *by_adam = direction_of_step(adam, gradient, 0.1);
        for (size_t i = 0; i < run->weights; i++) {
            momentum[i] = constants.beta1 * momentum[i] + expected[i];
            expected[i] += constants.beta1 * momentum[i];
        }
        newton_schulz(shape, expected);
        for (size_t i = 0; i < run->weights; i++)
            expected[i] = 0.2 * sqrt((double)MAX(shape.inputs, shape.outputs)) * expected[i] +
                          constants.weight_decay * x[i];
        ck_assert_double_lt(relative_gap(run->weights, found, expected), type == ELEMENT_F32 ? 5e-3 : 1e-9);
        ck_assert_double_lt(relative_gap(shape.outputs, found + run->weights, by_adam + run->weights), 1e-5);
        double *arrays[] = {gradient, x, expected, found, by_adam};
        for (size_t k = 0; k < COUNT_OF(arrays); k++)
            free(arrays[k]);
    }
    free(momentum);
    descent_free(run);
    descent_free(adam);
}

START_TEST(muon_matches_its_published_iteration)
{
    const optimizer_config plain = {.beta2 = 0.9, .epsilon = 1e-8};
    const optimizer_config full = {
        .beta1 = 0.8, .beta2 = 0.9, .epsilon = 1e-8, .weight_decay = 0.3, .l2 = 0.5, .clip = 10};
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++)
        for (element_type type = ELEMENT_F32; type <= ELEMENT_F64; type++)
            compare_muon(shapes[_i / 2], _i % 2 ? full : plain, type);
}
END_TEST

/* With a huge epsilon, Adam's direction is the mean gradient over epsilon in any orthonormal bases. So this
 * holds only while the bases are that, and while m follows their changes. */
static void check_soap_against_the_mean(matrix_shape shape, element_type type, int steps)
{
    const optimizer_config constants = {.beta1 = 0.8, .beta2 = 0.9, .epsilon = 1e12, .l2 = 0.5, .clip = 4};
    descent *run = descent_start("soap", constants, shape, type);
    random_stream stream = random_start(1, "gradients", 0);
    double *mean = test_zeros(run->size, sizeof *mean), worst = 0;
    for (int t = 1; t <= steps; t++) {
        double *gradient = draw_normals(run->size, &stream), *taken = penalised(run, &constants, gradient);
        double *found = direction_of_step(run, gradient, constants.epsilon);
        for (size_t i = 0; i < run->size; i++) {
            mean[i] += (1 - constants.beta1) * (taken[i] - mean[i]);
            found[i] *= constants.epsilon * (1 - pow(constants.beta1, t));
        }
        worst = fmax(worst, relative_gap(run->size, found, mean));
        free(gradient);
        free(taken);
        free(found);
    }
    ck_assert_double_lt(worst, type == ELEMENT_F32 ? 1e-4 : 1e-9);
    free(mean);
    descent_free(run);
}

static const struct {
    matrix_shape shape;
    int steps;
} rotated[] = {{{19, 37}, 140}, {{35, 7}, 140}, {{3, 21}, 140}, {{1, 9}, 70},
               {{17, 1}, 70},   {{195, 5}, 3},  {{1051, 5}, 9}, {{9, 1030}, 9}};

START_TEST(the_bases_of_soap_stay_orthonormal)
{
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++)
        for (element_type type = ELEMENT_F32; type <= ELEMENT_F64; type++)
            check_soap_against_the_mean(rotated[_i].shape, type, rotated[_i].steps);
}
END_TEST

enum { SIDE = 11, AREA = SIDE * SIDE };

/* The orthonormal basis of the discrete cosine transform, none of whose vectors is near an axis. */
static double basis_entry(size_t k, size_t i)
{
    return sqrt(2.0 / SIDE) * cos(M_PI / SIDE * ((double)i + 0.5) * ((double)k + 0.5));
}

/* A constant gradient U S, or its transpose, is S in the eigenbases. There Adam goes along S / (S + epsilon).
 * Returns how far from that SOAP ends. */
static double gap_from_the_eigenbases(bool transposed, element_type type)
{
    const optimizer_config constants = {.beta1 = 0.5, .beta2 = 0.5, .epsilon = 0.02};
    descent *run = descent_start("soap", constants, (matrix_shape){SIDE, SIDE}, type);
    double gradient[AREA + SIDE] = {0}, expected[AREA] = {0};
    for (size_t k = 0; k < 5; k++)
        for (size_t i = 0; i < SIDE; i++) {
            size_t at = transposed ? k * SIDE + i : i * SIDE + k;
            double singular = pow(0.6, (double)k);
            gradient[at] = basis_entry(k, i) * singular;
            expected[at] = gradient[at] / (singular + constants.epsilon);
        }
    while (run->steps < 1000)
        try_step(run, gradient, 0);
    double *found = direction_of_step(run, gradient, 1), gap = relative_gap(AREA, found, expected);
    free(found);
    descent_free(run);
    return gap;
}

/* Adam is off by about 1.5. One rotated side is enough. */
START_TEST(the_bases_of_soap_approach_the_eigenvectors)
{
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++)
        for (element_type type = ELEMENT_F32; type <= ELEMENT_F64; type++)
            ck_assert_double_lt(
                fmin(gap_from_the_eigenbases(false, type), gap_from_the_eigenbases(true, type)), 0.01);
}
END_TEST

/* The loss is trace(W' H W H) / 2, where H has a condition number of 1,000. Returns the share that is left.
 */
static double minimise_quadratic(const char *name, double rate)
{
    enum { STEPS = 300 };
    descent *run = descent_start(name, (optimizer_config){.beta1 = 0.9, .beta2 = 0.95, .epsilon = 1e-12},
                                 (matrix_shape){SIDE, SIDE}, ELEMENT_F64);
    double h[AREA] = {0}, gradient[AREA + SIDE] = {0}, first = 0, loss = 0;
    for (size_t k = 0; k < SIDE; k++)
        for (size_t at = 0; at < AREA; at++)
            h[at] +=
                pow(1e-3, (double)k / (SIDE - 1)) * basis_entry(k, at / SIDE) * basis_entry(k, at % SIDE);
    for (int t = 0; t <= STEPS; t++) {
        double *w = stored_doubles(run->net, run->x);
        double *hw = product_of(SIDE, SIDE, SIDE, (strided){h, SIDE, 1}, (strided){w, SIDE, 1});
        double *hwh = product_of(SIDE, SIDE, SIDE, (strided){hw, SIDE, 1}, (strided){h, SIDE, 1});
        loss = 0;
        for (size_t at = 0; at < AREA; at++)
            loss += w[at] * (gradient[at] = hwh[at]) / 2;
        first = t == 0 ? loss : first;
        try_step(run, gradient, rate * (STEPS - t) / STEPS);
        free(w);
        free(hw);
        free(hwh);
    }
    descent_free(run);
    return loss / first;
}

START_TEST(soap_beats_adam_on_an_ill_conditioned_quadratic)
{
    double soap = INFINITY, adam = INFINITY;
    for (int k = 0; k < 5; k++) {
        soap = fmin(soap, minimise_quadratic("soap", 0.01 * pow(3, k)));
        adam = fmin(adam, minimise_quadratic("adam", 0.01 * pow(3, k)));
    }
    ck_assert_double_lt(soap, adam / 10);
}
END_TEST

START_TEST(no_gradient_moves_nothing_and_a_bad_one_is_reported)
{
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++) {
        descent *run = descent_start(_i / 2 ? "soap" : "muon",
                                     (optimizer_config){.beta1 = 0.9, .beta2 = 0.9, .epsilon = 1e-8},
                                     shapes[1], _i % 2 ? ELEMENT_F64 : ELEMENT_F32);
        double *gradient = test_zeros(run->size, sizeof *gradient);
        for (int t = 0; t < 5; t++) {
            double *found = direction_of_step(run, gradient, 0.1);
            ck_assert_double_eq(norm_of(run->size, found), 0);
            free(found);
        }
        gradient[run->weights - 1] = NAN;
        ck_assert(!try_step(run, gradient, 0.1));
        free(gradient);
        descent_free(run);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, muon_matches_its_published_iteration, 0, 2 * COUNT_OF(shapes));
    tcase_add_loop_test(tests, the_bases_of_soap_stay_orthonormal, 0, COUNT_OF(rotated));
    tcase_add_test(tests, the_bases_of_soap_approach_the_eigenvectors);
    tcase_add_test(tests, soap_beats_adam_on_an_ill_conditioned_quadratic);
    tcase_add_loop_test(tests, no_gradient_moves_nothing_and_a_bad_one_is_reported, 0, 4);
}
