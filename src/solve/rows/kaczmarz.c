/* Randomized Kaczmarz (Strohmer and Vershynin 2009), x += (b_j - a_j . x) a_j / |a_j|^2, and the average of
 * the tail of its iterates. */
#include "base/memory.h"
#include "solve/methods.h"
#include "solve/rows/rounds.h"
#include "solve/rows/row_sampler.h"
#include <lapacke.h>
#include <math.h>
#include <string.h>

typedef struct kaczmarz_state {
    solver *s;
    row_sampler *draws;
    const pass_kernels *kernels;
    size_t block;
    double *x;
    double *multiples; /* of each row of a block, in the step */

    /* For projecting onto a block. `spread` is n zeros between uses. */
    double *gram, *spread, *scales, *work;
    int *pivots;

    /* The tail is the window of steps since the last power of two, and the window before it. The sum of a
     * window's N iterates is N x - lag, where lag adds up (k - 1) times step k; so a step costs its
     * non-zeros. */
    bool averages;
    double *lag, *earlier_sum;
    int64_t window, earlier_window;
} kaczmarz_state;

/* The shortest step that satisfies all rows of the block, or as many as are independent. */
static void project_onto_block(kaczmarz_state *w, const equation *rows)
{
    size_t block = w->block;
    for (size_t j = 0; j < block; j++) {
        double squares = squared_norm_of(w->kernels, &rows[j]);
        w->scales[j] = squares > 0 ? 1 / sqrt(squares) : 0;
        w->kernels->add_row(&rows[j], 1, w->spread);
        for (size_t i = 0; i <= j; i++)
            w->gram[j * block + i] = w->kernels->dot(&rows[i], w->spread) * w->scales[i] * w->scales[j];
        w->kernels->add_row(&rows[j], -1, w->spread);
        w->multiples[j] = 0;
    }
    lapack_int rank = 0;
    LAPACKE_dpstrf_work(LAPACK_COL_MAJOR, 'U', (int)block, w->gram, (int)block, w->pivots, &rank, 1e-10,
                        w->work);
    for (int k = 0; k < rank; k++) {
        int row = w->pivots[k] - 1;
        w->work[k] = (rows[row].target - w->kernels->dot(&rows[row], w->x)) * w->scales[row];
    }
    LAPACKE_dpotrs_work(LAPACK_COL_MAJOR, 'U', rank, 1, w->gram, (int)block, w->work, (int)block);
    for (int k = 0; k < rank; k++)
        w->multiples[w->pivots[k] - 1] = w->work[k] * w->scales[w->pivots[k] - 1];
}

/* Brings the entries that a row has moved back within the bounds, as a part of the same step. */
static void clip_along(kaczmarz_state *w, const equation *row)
{
    for (size_t k = 0; k < row->count; k++) {
        size_t j = row->columns ? (size_t)row->columns[k] : k;
        double clipped = box_clip(&w->s->bounds, j, w->x[j]);
        if (w->averages)
            w->lag[j] += (double)w->window * (clipped - w->x[j]);
        w->x[j] = clipped;
    }
}

/* An average takes the mean of the rows' own steps. That is right in expectation on a noisy system, which a
 * projection onto the block is not. */
static void take_step(kaczmarz_state *w, const equation *rows)
{
    double share = w->s->config->relaxation;
    if (w->block > 1 && !w->averages) {
        project_onto_block(w, rows);
    } else {
        for (size_t i = 0; i < w->block; i++)
            w->multiples[i] = step_to_hyperplane(w->kernels, &rows[i], w->x);
        share /= (double)w->block;
    }
    for (size_t i = 0; i < w->block; i++) {
        w->kernels->add_row(&rows[i], share * w->multiples[i], w->x);
        if (w->averages)
            w->kernels->add_row(&rows[i], (double)w->window * share * w->multiples[i], w->lag);
    }
    for (size_t i = 0; w->s->bounds.count > 0 && i < w->block; i++)
        clip_along(w, &rows[i]);
}

static void open_window(kaczmarz_state *w)
{
    for (size_t j = 0; j < w->s->system->n; j++) {
        w->earlier_sum[j] = (double)w->window * w->x[j] - w->lag[j];
        w->lag[j] = 0;
    }
    w->earlier_window = w->window;
    w->window = 0;
}

static void advance(void *self, int64_t count, double *point, error *err)
{
    kaczmarz_state *w = self;
    solver *s = w->s;
    for (const equation *rows; count > 0 && (rows = row_sampler_take(w->draws, err)); count--) {
        take_step(w, rows);
        w->window++;
        s->steps++;
        s->samples += (int64_t)w->block;
        if (w->averages && (s->steps & (s->steps - 1)) == 0)
            open_window(w);
    }
    double window = (double)w->window, tail = window + (double)w->earlier_window;
    for (size_t j = 0; j < s->system->n; j++)
        point[j] = w->averages ? (w->earlier_sum[j] + window * w->x[j] - w->lag[j]) / tail : w->x[j];
}

static void run_kaczmarz(solver *s, bool averages, error *err)
{
    size_t n = s->system->n, block = (size_t)s->config->block;
    double *vectors = allocate(4 * n, sizeof(double), err),
           *small = allocate((block + 4) * block, sizeof(double), err);
    kaczmarz_state w = {.s = s,
                        .kernels = passes(),
                        .block = block,
                        .averages = averages,
                        .pivots = allocate(block, sizeof(int), err)};
    if (row_sampler_create(s->system, s->config, (uint64_t)s->system->world->rank, &w.draws, err) ==
        EASGD_OK) {
        w.x = memcpy(vectors, s->x, n * sizeof *s->x);
        w.spread = vectors + n;
        w.lag = vectors + 2 * n;
        w.earlier_sum = vectors + 3 * n;
        w.multiples = small;
        w.scales = small + block;
        w.work = small + 2 * block;
        w.gram = small + 4 * block;
        solver_use(s, averages ? "averaged" : "kaczmarz");
        run_rounds(s, &(stepper){.self = &w, .advance = advance, .averages = averages}, err);
    }
    row_sampler_free(w.draws);
    free(vectors);
    free(small);
    free(w.pivots);
}

void solve_by_kaczmarz(solver *s, error *err) { run_kaczmarz(s, false, err); }
void solve_by_averaging(solver *s, error *err) { run_kaczmarz(s, true, err); }
