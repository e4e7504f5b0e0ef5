/* Muon (Jordan and others, 2024): Nesterov's momentum, with the singular values of each matrix's step brought
 * near one. The step has the size of Adam's (Liu and others, 2025), so that one learning rate serves both. */
#include "kernel/matrix_rule.h"

enum { ITERATIONS = 5, SHORTEST_SIDE = 16 };
static const real LINEAR = (real)3.4445, CUBIC = (real)-4.7750, QUINTIC = (real)2.0315;
static const double ROOT_MEAN_SQUARE = 0.2;

static bool takes(const panel_matrix *weights)
{
    return MIN(weights->inputs, weights->outputs) >= SHORTEST_SIDE;
}

/* The iteration X = (a + b A + c A^2) X with A = X X', taken on A alone, which is the smaller matrix. Returns
 * the product of all its factors. `rooms` are three; `gram` is overwritten. */
static plain_matrix inverse_root(plain_matrix gram, real **rooms)
{
    plain_matrix all = {0};
    for (int k = 0; k < ITERATIONS; k++) {
        plain_matrix factor = matrix_product(gram, false, gram, rooms[0], false);
        blend(QUINTIC, factor, CUBIC, gram);
        for (size_t i = 0; i < factor.rows; i++)
            matrix_row(factor, i)[i] += LINEAR;
        if (k + 1 < ITERATIONS)
            matrix_product(matrix_product(factor, false, gram, rooms[1], false), false, factor, gram.values,
                           false);
        real *spare = rooms[2];
        all = k == 0 ? factor : matrix_product(factor, false, all, rooms[1], false);
        rooms[2] = all.values;
        rooms[k > 0] = spare;
    }
    return all;
}

static void update_matrix(update *step, const panel_matrix *weights, void *factors)
{
    (void)factors;
    real *m = step->m, rest = (real)(1 - step->constants.beta1);
    plain_matrix d = read_gradient(step, weights, scratch_of(step, weights, 0));
    FOR_EACH_RUN (place, at, weights, d) {
        vector g = load(d.values + at), mean = flush_to_zero(load(m + place) + rest * (g - load(m + place)));
        store(m + place, mean);
        store(d.values + at, mean + rest * (g - mean));
    }
    bool tall = d.rows >= d.columns;
    plain_matrix turned = tall ? d : transposed(d, scratch_of(step, weights, 1));
    plain_matrix gram = matrix_product(turned, true, turned, scratch_of(step, weights, 2), false);
    real squares = trace_of(gram) + BY_PRECISION(1e-30F, 1e-200);
    blend(1 / squares, gram, 0, gram);
    plain_matrix root =
        inverse_root(gram, (real *[]){scratch_of(step, weights, 3), scratch_of(step, weights, 4),
                                      scratch_of(step, weights, 5)});
    d = matrix_product(tall ? d : root, false, tall ? root : d, scratch_of(step, weights, 1), false);
    double size = ROOT_MEAN_SQUARE * sqrt((double)MAX(d.rows, d.columns) / squares);
    move_weights(step, weights, (real)(step->learning_rate * size), d);
}

const update_rule VARIANT(rule_muon) = {
    RULE_LOOPS,       .usual = {.beta1 = 0.9, .beta2 = 0.99, .epsilon = 1e-8, .weight_decay = 0.01},
    .adaptive = true, .corrects_bias = true,
    .takes = takes,   .matrix = update_matrix};
