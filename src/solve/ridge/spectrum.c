/* A spectrum is the squared singular values, each with the squared part of some vector along it. A small
 * system gets its own from an SVD. A large one gets the few of its Lanczos bidiagonalisation, which stand in
 * for the rest as the nodes of a quadrature do: from b for the residual, and from random signs for the
 * traces. */
#include "solve/ridge/spectrum.h"

#include "base/memory.h"
#include "base/random.h"
#include "kernel/exchange.h"
#include "solve/factors/gram_or_r.h"
#include <cblas.h>
#include <float.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* A trace of t from p vectors of signs is off by about sqrt(2 / (t p)) of itself, so t p is to reach
 * TRACE_SAMPLE. */
enum { MOST_LANCZOS_STEPS = 2000, FIRST_CHECK = 12, TRACE_SAMPLE = 1000, MOST_PROBES = 64 };

/* The weight of the plain score in the robust one. */
#define PLAIN_SHARE 0.1

/* An SVD may take this many nanoseconds or this many passes. */
#define SVD_COST 3e8
#define SVD_PASSES 400

double ridge_score(const ridge_fit *fit, size_t rows)
{
    double m = (double)rows, plain = fit->squares * m / (fit->slack * fit->slack);
    return fit->slack > 0 ? plain * (1 + (1 / PLAIN_SHARE - 1) * fit->variance / m) : INFINITY;
}

/* Adds a singular value with these weights in b and in the traces. */
static void add_node(double singular, double in_b, double in_trace, size_t count, ridge_fit *fits)
{
    for (ridge_fit *fit = fits; fit < fits + count; fit++) {
        double whole = singular * singular + fit->ridge, left = fit->ridge / whole,
               kept = singular * singular / whole;
        fit->squares += in_b * left * left;
        fit->slack += in_trace * left;
        fit->variance += in_trace * kept * kept;
    }
}

static void clear_fits(size_t count, ridge_fit *fits)
{
    for (size_t i = 0; i < count; i++)
        fits[i] = (ridge_fit){.ridge = fits[i].ridge};
}

static void check_svd(lapack_int info, error *err)
{
    if (info != 0)
        fail(err, info == LAPACK_WORK_MEMORY_ERROR ? EASGD_ERR_MEMORY : EASGD_ERR_INPUT,
             "cannot find the singular values of A for --l2 auto; give a number");
}

/* Takes the last column out of the others and out of b, since no ridge holds it back. */
static void project_out_last(int m, int n, double *a, double *b)
{
    const double *last = a + n - 1;
    double squares = cblas_ddot(m, last, n, last, n);
    for (int j = 0; j + 1 < n; j++)
        cblas_daxpy(m, -cblas_ddot(m, last, n, a + j, n) / squares, last, n, a + j, n);
    cblas_daxpy(m, -cblas_ddot(m, last, n, b, 1) / squares, last, n, b, 1);
}

/* Spoils the rows of the compressed system. To LAPACK they are the columns of the transpose. */
static void fit_by_svd(linear_system *small, size_t observations, size_t count, ridge_fit *fits, error *err)
{
    row_buffer *rows = &small->storage[PART_DATA];
    int m = (int)rows->count, n = (int)small->penalised, leading = (int)small->n, order = MIN(m, n);
    size_t unpenalised = small->n - small->penalised;
    double *b = rows->labels, *diagonal = allocate(4 * (size_t)order, sizeof(double), err);
    if (failed(err))
        return;
    double *beside = diagonal + order, *left = beside + order, *right = left + order;
    if (unpenalised > 0)
        project_out_last(m, leading, rows->values, b);
    check_svd(LAPACKE_dgebrd(LAPACK_COL_MAJOR, n, m, rows->values, leading, diagonal, beside, left, right),
              err);
    check_svd(LAPACKE_dormbr(LAPACK_COL_MAJOR, 'P', 'L', 'T', m, 1, n, rows->values, leading, right, b, m),
              err);
    check_svd(LAPACKE_dbdsqr(LAPACK_COL_MAJOR, n >= m ? 'U' : 'L', order, 1, 0, 0, diagonal, beside, b, m,
                             NULL, 1, NULL, 1),
              err);
    size_t nodes = MIN((size_t)order, observations - unpenalised);
    for (size_t k = 0; k < nodes; k++)
        add_node(diagonal[k], b[k] * b[k], 1, count, fits);
    double rest = nodes + unpenalised < observations ? vector_norm((size_t)m - nodes, b + nodes) : 0;
    add_node(0, rest * rest, (double)(observations - unpenalised - nodes), count, fits);
    free(diagonal);
}

/* Golub-Kahan bidiagonalisation in both lanes of a pass. */
typedef struct lanczos {
    solver *s;
    linear_system data;     /* without the ridge rows */
    double *means;          /* A^T c / |c|^2 for a column c that the ridge spares, or NULL */
    double *v, *w, *u;      /* as in a pass */
    double *alphas, *betas; /* LANE_COUNT x (MOST_LANCZOS_STEPS + 1) each */
    double *work;           /* 3 x (MOST_LANCZOS_STEPS + 1) */
    size_t steps, probes;
    ridge_fit *latest, *earlier; /* of this run at its last two checks */
} lanczos;

enum { BIDIAGONAL_SIZE = MOST_LANCZOS_STEPS + 1 };

/* A row of weight zero is all zeros, and is no observation. */
static double random_sign(const lanczos *run, size_t row, size_t probe)
{
    equation own = equation_at(&run->data.parts[PART_DATA], row);
    bool empty =
        run->data.observations < run->data.rows && own.target == 0 && vector_norm(own.count, own.values) == 0;
    uint64_t bits = random_mix(random_mix(run->s->config->seed + probe) + run->data.first_row + row);
    return empty ? 0 : bits >> 63 ? 1 : -1;
}

static void take_pass(lanczos *run, fused_pass *pass)
{
    pass->v = run->v;
    pass->w = run->w;
    pass->u = run->u;
    system_pass(&run->data, pass);
    run->s->samples += (int64_t)run->data.rows;
}

/* The free column's entry of v is set so that A v is orthogonal to that column. */
static void absorb_pass(lanczos *run, const fused_pass *pass)
{
    size_t n = run->data.n, penalised = run->data.penalised;
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        double *v = run->v + lane * n, beta = sqrt(pass->squares[lane]);
        vector_blend(ELEMENT_F64, penalised, beta > 0 ? 1 / beta : 0, run->w + lane * n, -beta, v);
        double alpha = vector_norm(penalised, v);
        cblas_dscal((int)penalised, alpha > 0 ? 1 / alpha : 0, v, 1);
        if (run->means)
            v[n - 1] = -cblas_ddot((int)penalised, run->means, 1, v, 1);
        run->alphas[lane * BIDIAGONAL_SIZE + run->steps] = alpha;
        run->betas[lane * BIDIAGONAL_SIZE + run->steps] = beta;
    }
}

/* The first run starts its first lane from b. Every other lane starts from random signs. */
static void start_lanes(lanczos *run)
{
    const row_block *rows = &run->data.parts[PART_DATA];
    size_t n = run->data.n;
    for (size_t i = 0; i < rows->count; i++) {
        run->u[LANE_COUNT * i] = run->probes == 0 ? rows->labels[i] : random_sign(run, i, run->probes);
        run->u[LANE_COUNT * i + 1] = random_sign(run, i, run->probes + 1);
    }
    memset(run->v, 0, LANE_COUNT * n * sizeof(double));
    fused_pass pass = {.keep = {1, 1}};
    take_pass(run, &pass);
    for (size_t lane = 0; run->means && lane < LANE_COUNT; lane++)
        run->v[lane * n + n - 1] = -run->w[lane * n + n - 1] / run->means[n - 1];
    if (run->means)
        take_pass(run, &pass);
    memset(run->v, 0, LANE_COUNT * n * sizeof(double));
    run->steps = 0;
    absorb_pass(run, &pass);
}

static void step_lanes(lanczos *run)
{
    fused_pass pass = {0};
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        pass.keep[lane] = -relative(run->alphas[lane * BIDIAGONAL_SIZE + run->steps],
                                    run->betas[lane * BIDIAGONAL_SIZE + run->steps]);
    take_pass(run, &pass);
    run->steps++;
    absorb_pass(run, &pass);
}

/* The bidiagonal matrix has one more row than columns, and a column of zeros makes it square. */
static void add_lane(lanczos *run, size_t lane, bool from_b, size_t count, error *err)
{
    size_t order = run->steps + 1;
    double *diagonal = run->work, *beside = diagonal + order, *parts = beside + order;
    memset(run->work, 0, 3 * order * sizeof(double));
    memcpy(diagonal, run->alphas + lane * BIDIAGONAL_SIZE, run->steps * sizeof(double));
    memcpy(beside, run->betas + lane * BIDIAGONAL_SIZE + 1, run->steps * sizeof(double));
    parts[0] = run->betas[lane * BIDIAGONAL_SIZE];
    check_svd(LAPACKE_dbdsqr(LAPACK_COL_MAJOR, 'L', (int)order, 0, 0, 1, diagonal, beside, NULL, 1, NULL, 1,
                             parts, (int)order),
              err);
    for (size_t k = 0; k < order; k++)
        add_node(diagonal[k], from_b ? parts[k] * parts[k] : 0, from_b ? 0 : parts[k] * parts[k], count,
                 run->latest);
}

/* The leading ridges whose fits have come to rest: moved by less than a degree of freedom in a hundred would.
 */
static size_t count_settled(const lanczos *run, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const ridge_fit *now = &run->latest[i], *then = &run->earlier[i];
        double allowed = 0.01 * (1 + now->variance) / (double)run->data.observations;
        if (fabs(now->squares - then->squares) > allowed * now->squares ||
            fabs(now->slack - then->slack) > allowed * now->slack)
            return i;
    }
    return count;
}

static size_t best_of(const ridge_fit *fits, size_t count, size_t rows)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = ridge_score(&fits[i], rows) < ridge_score(&fits[best], rows) ? i : best;
    return best;
}

/* Runs until `count` fits have come to rest or, in the first run, those to a decade past the best. Leaves
 * them in `latest`, and returns how many there are. */
static size_t run_lanes(lanczos *run, size_t count, error *err)
{
    const comm *world = run->data.world;
    bool first = run->probes == 0;
    size_t settled = 0;
    start_lanes(run);
    clear_fits(count, run->earlier);
    for (size_t check = FIRST_CHECK; solver_may_continue(run->s);
         check = MIN(check + check / 4, MOST_LANCZOS_STEPS)) {
        while (run->steps < check && solver_may_continue(run->s))
            step_lanes(run);
        log_progress(run->s->logs, 0, "choosing the ridge: pass %zu", run->steps);
        clear_fits(count, run->latest);
        for (size_t lane = 0; lane < LANE_COUNT; lane++)
            add_lane(run, lane, first && lane == 0, count, err);
        comm_broadcast(world, 0, run->latest, count * sizeof *run->latest);
        settled = count_settled(run, count);
        bool past_best =
            first && best_of(run->latest, settled, run->data.observations) + RIDGES_PER_DECADE < settled;
        if (comm_agree(world, err) != EASGD_OK ||
            agreed(world, settled == count || past_best || check == MOST_LANCZOS_STEPS))
            break;
        memcpy(run->earlier, run->latest, count * sizeof *run->latest);
    }
    comm_broadcast(world, 0, &settled, sizeof settled);
    run->probes += first ? 1 : LANE_COUNT;
    return !solver_running(run->s, err) ? 0 : first ? MAX(settled, 1) : count;
}

/* means[n - 1] is left as |c|^2. */
static void find_means(lanczos *run)
{
    size_t n = run->data.n;
    run->v[n - 1] = 1;
    take_pass(run, &(fused_pass){.restart = true});
    for (size_t j = 0; j < n; j++)
        run->means[j] = j + 1 < n ? run->w[j] / run->w[n - 1] : run->w[j];
}

static size_t average_runs(lanczos *run, size_t count, ridge_fit *fits, error *err)
{
    size_t rows = run->data.observations;
    memcpy(run->latest, fits, count * sizeof *fits);
    memcpy(run->earlier, fits, count * sizeof *fits);
    count = run_lanes(run, count, err);
    memcpy(fits, run->latest, count * sizeof *fits);
    double freedom = count > 0 ? (double)rows - fits[best_of(fits, count, rows)].slack : 0;
    while (count > 0 && agreed(run->data.world,
                               run->probes < MOST_PROBES && freedom * (double)run->probes < TRACE_SAMPLE)) {
        double before = (double)run->probes;
        count = run_lanes(run, count, err);
        for (size_t i = 0; i < count; i++) {
            fits[i].slack = (before * fits[i].slack + run->latest[i].slack) / (double)run->probes;
            fits[i].variance = (before * fits[i].variance + run->latest[i].variance) / (double)run->probes;
        }
    }
    return count;
}

static size_t fit_by_lanczos(solver *s, const linear_system *system, size_t count, ridge_fit *fits,
                             error *err)
{
    size_t n = system->n;
    double *vectors = allocate((2 * LANE_COUNT + 1) * n, sizeof(double), err);
    lanczos run = {.s = s,
                   .data = *system,
                   .u = allocate(LANE_COUNT * system->parts[PART_DATA].count, sizeof(double), err),
                   .alphas = allocate((size_t)(2 * LANE_COUNT + 3) * BIDIAGONAL_SIZE, sizeof(double), err),
                   .latest = allocate(2 * count, sizeof *fits, err)};
    run.data.parts[PART_RIDGE] = (row_block){0};
    if (comm_agree(system->world, err) == EASGD_OK) {
        run.v = vectors;
        run.w = vectors + LANE_COUNT * n;
        run.means = system->penalised < n ? run.w + LANE_COUNT * n : NULL;
        run.betas = run.alphas + (size_t)LANE_COUNT * BIDIAGONAL_SIZE;
        run.work = run.betas + (size_t)LANE_COUNT * BIDIAGONAL_SIZE;
        run.earlier = run.latest + count;
        if (run.means)
            find_means(&run);
        count = average_runs(&run, count, fits, err);
    }
    free(vectors);
    free(run.u);
    free(run.alphas);
    free(run.latest);
    return failed(err) ? 0 : count;
}

size_t spectrum_fit(solver *s, const linear_system *system, size_t count, ridge_fit *fits, error *err)
{
    double n = (double)system->n, cost = ((double)system->rows / system->world->size / 10 + n / 2) * n * n;
    clear_fits(count, fits);
    if (cost > fmax(SVD_COST, SVD_PASSES * system_pass_cost(system)) || !gram_or_r_fits(system, by_qr))
        return fit_by_lanczos(s, system, count, fits, err);
    comm alone = comm_solo();
    linear_system small;
    if (!gram_or_r_compress(s, system, &alone, &small, err))
        return 0;
    if (system->world->rank == 0)
        fit_by_svd(&small, system->observations, count, fits, err);
    system_free(&small);
    comm_broadcast(system->world, 0, fits, count * sizeof *fits);
    return comm_agree(system->world, err) == EASGD_OK ? count : 0;
}
