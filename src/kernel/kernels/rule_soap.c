/* SOAP (Vyas and others, 2024): Adam in the eigenbases of a matrix's G G' and G' G. m and v are kept in those
 * bases. The factors are, for each side that is short enough, that mean product and then its eigenvectors, in
 * rows. */
#include "kernel/matrix_rule.h"
#include <lapacke.h>

/* The products are sampled, and the bases follow them, every so many updates; more often in the first ones.
 */
enum { SAMPLE_GAP = 4, REFRESH_GAP = 32 };
static const double KEPT_PRODUCT = 0.9;

typedef struct basis {
    plain_matrix mean, vectors; /* no rows if the side is left as it is */
} basis;

static bool takes(const panel_matrix *weights)
{
    return MIN(weights->inputs, weights->outputs) <= LONGEST_FACTOR_SIDE;
}

static size_t square_count(size_t side)
{
    return side > 1 && side <= LONGEST_FACTOR_SIDE ? side * spread_stride(side, LINE) : 0;
}

static size_t factor_count(const panel_matrix *weights)
{
    return 2 * (square_count(weights->inputs) + square_count(weights->outputs));
}

static basis basis_in(real *factors, size_t side)
{
    size_t count = square_count(side);
    return (basis){matrix_in(factors, count ? side : 0, side),
                   matrix_in(factors + count, count ? side : 0, side)};
}

/* left X right', or with `back` left' X right, in the place of X. `rooms` are two. */
static void rotate(plain_matrix left, plain_matrix right, bool back, plain_matrix x, real **rooms)
{
    plain_matrix now = left.rows ? matrix_product(left, back, x, rooms[0], false) : x;
    if (right.rows)
        now = matrix_product(now, false, back ? right : transposed(right, rooms[1]),
                             left.rows ? x.values : rooms[0], false);
    if (now.values != x.values)
        memcpy(x.values, now.values, x.rows * x.stride * sizeof(real));
}

/* Each sample counts alike, however large its gradient. */
static void sample_product(basis side, plain_matrix columns, real *room)
{
    if (!side.mean.rows)
        return;
    plain_matrix found = matrix_product(columns, true, columns, room, false);
    real trace = trace_of(found);
    if (trace > BY_PRECISION(1e-30F, 1e-200) && isfinite(trace))
        blend((real)KEPT_PRODUCT, side.mean, 1 / trace, found);
}

typedef struct ranked_vector {
    double negated_value;
    size_t row;
} ranked_vector;

/* One step of the QR iteration, largest eigenvalues first. Returns what takes the old basis to the new one,
 * in `room`; `rooms` are two more. */
static plain_matrix refresh(basis side, real *room, real **rooms)
{
    size_t n = side.mean.rows;
    if (n == 0)
        return side.mean;
    plain_matrix old = transposed(side.vectors, rooms[0]);
    plain_matrix images = matrix_product(side.vectors, false, side.mean, rooms[1], false);
    ranked_vector order[LONGEST_FACTOR_SIDE];
    for (size_t i = 0; i < n; i++) {
        vector sum = {0};
        for (size_t j = 0; j < n; j += LANES)
            sum += load(matrix_row(images, i) + j) * load(matrix_row(side.vectors, i) + j);
        order[i] = (ranked_vector){-sum_lanes(sum), i};
    }
    qsort(order, n, sizeof *order, compare_doubles);
    for (size_t i = 0; i < n; i++)
        memcpy(matrix_row(side.vectors, i), matrix_row(images, order[i].row), n * sizeof(real));
    real reflections[LONGEST_FACTOR_SIDE];
    lapack_int size = (lapack_int)n, stride = (lapack_int)side.vectors.stride;
    BY_PRECISION(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work)
    (LAPACK_COL_MAJOR, size, size, side.vectors.values, stride, reflections, rooms[1], size * stride);
    BY_PRECISION(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work)
    (LAPACK_COL_MAJOR, size, size, size, side.vectors.values, stride, reflections, rooms[1], size * stride);
    return matrix_product(side.vectors, false, old, room, false);
}

static void square_entries(plain_matrix of)
{
    for (size_t j = 0; j < of.rows * of.stride; j += LANES)
        store(of.values + j, flush_to_zero(load(of.values + j) * load(of.values + j)));
}

/* m moves to the new bases exactly, and v as if the entries of the gradient were uncorrelated. */
static void change_bases(update *step, const panel_matrix *weights, basis left, basis right, real **rooms)
{
    plain_matrix changes[2] = {refresh(left, scratch_of(step, weights, 3), rooms),
                               refresh(right, scratch_of(step, weights, 4), rooms)};
    real *moments[] = {step->m, step->v};
    for (size_t k = 0; k < COUNT_OF(moments); k++) {
        plain_matrix moment = read_matrix(weights, moments[k], scratch_of(step, weights, 5));
        rotate(changes[0], changes[1], false, moment, rooms);
        FOR_EACH_RUN (place, at, weights, moment)
            store(moments[k] + place, load(moment.values + at));
        square_entries(changes[0]);
        square_entries(changes[1]);
    }
}

static void start_basis(basis side)
{
    for (size_t i = 0; i < side.vectors.rows; i++)
        matrix_row(side.vectors, i)[i] = 1;
}

static void update_matrix(update *step, const panel_matrix *weights, void *factors)
{
    basis left = basis_in(factors, weights->inputs),
          right = basis_in((real *)factors + 2 * square_count(weights->inputs), weights->outputs);
    real *rooms[] = {scratch_of(step, weights, 1), scratch_of(step, weights, 2)}, *m = step->m, *v = step->v;
    plain_matrix g = read_gradient(step, weights, scratch_of(step, weights, 0));
    int64_t number = step->number;
    bool early = number < REFRESH_GAP;
    if (number == 0) {
        start_basis(left);
        start_basis(right);
    }
    /* The bases are those of earlier gradients, so that no step is fitted to its own noise. */
    if (number > 0 && (early ? (number & (number - 1)) == 0 : number % REFRESH_GAP == 0))
        change_bases(step, weights, left, right, rooms);
    if (number < 2 * SAMPLE_GAP || number % SAMPLE_GAP == SAMPLE_GAP - 1) {
        sample_product(left, transposed(g, rooms[0]), rooms[1]);
        sample_product(right, g, rooms[1]);
    }
    rotate(left.vectors, right.vectors, false, g, rooms);
    real_constants c = constants_of(step, true);
    FOR_EACH_RUN (place, at, weights, g) {
        vector mean = load(m + place), squares = load(v + place);
        store(g.values + at, direction(&c, load(g.values + at), &mean, &squares));
        store(m + place, flush_to_zero(mean));
        store(v + place, squares);
    }
    rotate(left.vectors, right.vectors, true, g, rooms);
    move_weights(step, weights, c.learning_rate, g);
}

const update_rule VARIANT(rule_soap) = {
    RULE_LOOPS,
    .usual = {.beta1 = 0.9, .beta2 = 0.9, .epsilon = 1e-8, .weight_decay = 0.01},
    .adaptive = true,
    .corrects_bias = true,
    .takes = takes,
    .factor_count = factor_count,
    .matrix = update_matrix};
