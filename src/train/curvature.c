/* How sharply the objective curves, estimated from a sample of the scaled rows. */
#include "train/curvature.h"

#include "base/memory.h"
#include "data/row_buffer.h"
#include "train/standardise.h"
#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { POWER_STEPS = 8, BLOCK_ROWS = 256 };

static const double MEASURED_ENTRIES = 1e5, WHITENING_PRODUCTS = 2e8;
static const double ZERO_EIGENVALUE = 1e-12; /* of correlations: below it is the rounding of the sums */

static double factor_of(const blueprint *plan, size_t j) { return plan->factor ? plan->factor[j] : 1; }

static double shift_of(const blueprint *plan, size_t j) { return plan->shift ? plan->shift[j] : 0; }

/* The sizes of rows, as they are met. */
typedef struct row_sizes {
    double count, sum, square_sum, longest;
} row_sizes;

static void add_size(row_sizes *sizes, double size)
{
    sizes->count++;
    sizes->sum += size;
    sizes->square_sum += size * size;
    sizes->longest = fmax(sizes->longest, size);
}

/* `unseen` is the most that one feature adds to a row outside the sample. */
static void conclude_sizes(const row_sizes *sizes, double rows, double unseen, curvature *out)
{
    out->mean_row = sizes->sum / sizes->count;
    out->heavy_row = sizes->square_sum / sizes->sum;
    out->longest_row = sizes->longest;
    if (sizes->count < rows) {
        /* The tail goes on beyond the sample. The cube root suits one that still has a variance. */
        double beyond = (sizes->longest - out->mean_row) * cbrt(rows / sizes->count);
        out->longest_row = out->mean_row + fmax(beyond, unseen);
    }
}

static size_t entry_column(const row_block *block, size_t i, size_t entry)
{
    return block->starts ? (size_t)block->columns[entry] : entry - i * block->width;
}

/* One step of power iteration on Z Z^T / rows, which has the eigenvalues of the second moments. `across` has
 * a zero for each feature, before and after. Returns the length by which it divided u. */
static double power_step(const row_block *z, double *u, double *across)
{
    const double *values = z->values;
    double bias = 0, square = 0;
    for (size_t i = 0; i < z->count; i++) {
        bias += u[i];
        for (size_t e = row_block_start(z, i), end = row_block_start(z, i + 1); e < end; e++)
            across[entry_column(z, i, e)] += u[i] * values[e];
    }
    for (size_t i = 0; i < z->count; i++) {
        double sum = bias;
        for (size_t e = row_block_start(z, i), end = row_block_start(z, i + 1); e < end; e++)
            sum += across[entry_column(z, i, e)] * values[e];
        u[i] = sum / (double)z->count;
        square += u[i] * u[i];
    }
    for (size_t e = 0; e < (z->starts ? row_block_start(z, z->count) : z->width); e++)
        across[entry_column(z, 0, e)] = 0;
    for (size_t i = 0; i < z->count; i++)
        u[i] /= sqrt(square);
    return sqrt(square);
}

easgd_status curvature_measure(dataset *data, const blueprint *plan, curvature *out, error *err)
{
    const statistics *facts = dataset_statistics(data);
    double wanted = MEASURED_ENTRIES * (double)facts->rows / ((double)facts->entries + 1), unseen = 0;
    row_buffer copy = {facts->width, ELEMENT_F64, .sparse = plan->layout.sparse};
    batch sample = {0};
    if (dataset_sample(data, (size_t)fmin(fmax(wanted, 128), 4096), &sample, err) == EASGD_OK)
        row_buffer_append(&copy, &sample, err);
    double *u = allocate(sample.count, sizeof *u, err), *across = allocate(facts->width, sizeof *across, err);
    if (!failed(err)) {
        row_block z = row_buffer_view(&copy);
        row_sizes sizes = {0};
        for (size_t i = 0; i < z.count; i++) {
            double size = 1, *values = copy.values;
            for (size_t e = row_block_start(&z, i); e < row_block_start(&z, i + 1); e++) {
                size_t j = entry_column(&z, i, e);
                values[e] = (values[e] - shift_of(plan, j)) * factor_of(plan, j);
                size += values[e] * values[e];
            }
            add_size(&sizes, size);
            u[i] = 1 + sin((double)i);
        }
        for (int step = 0; step < POWER_STEPS; step++)
            out->steepest = power_step(&z, u, across);
        for (size_t j = 0; j < facts->width; j++) {
            double reach = (facts->largest[j] - fabs(shift_of(plan, j))) * factor_of(plan, j);
            unseen = MAX(unseen, reach * reach);
        }
        conclude_sizes(&sizes, (double)facts->rows, unseen, out);
    }
    row_buffer_free(&copy);
    free(u);
    free(across);
    return err->status;
}

typedef struct whitening {
    const statistics *facts;
    const blueprint *plan;
    size_t width;
    batch sample;
    row_buffer block; /* some rows of the sample: dense, centred and scaled */
    double *moments;  /* width x width; in the end, a whitened direction in each row */
    double *roots;    /* width: one over the root of each diagonal moment */
    double *products; /* BLOCK_ROWS x width */
    double unseen;
} whitening;

static const double *centred_block(whitening *job, size_t first, error *err)
{
    batch part = {job->sample.block, job->sample.rows + first, MIN(job->sample.count - first, BLOCK_ROWS)};
    job->block.count = 0;
    if (row_buffer_append(&job->block, &part, err) != EASGD_OK)
        return NULL;
    double *z = job->block.values;
    for (size_t i = 0; i < part.count; i++)
        for (size_t j = 0; j < job->width; j++)
            z[i * job->width + j] = (z[i * job->width + j] - job->facts->mean[j]) * factor_of(job->plan, j);
    return z;
}

static void add_up_moments(whitening *job, error *err)
{
    int width = (int)job->width;
    for (size_t first = 0; first < job->sample.count && !failed(err); first += BLOCK_ROWS) {
        const double *z = centred_block(job, first, err);
        if (z)
            cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, width, (int)job->block.count,
                        1 / (double)job->sample.count, z, width, 1, job->moments, width);
    }
}

/* Adds the penalties, and the variance that the sample missed in rare values; then scales to a unit diagonal.
 */
static void normalise_moments(whitening *job, const double *penalties)
{
    const statistics *facts = job->facts;
    size_t width = job->width;
    for (size_t j = 0; j < width; j++) {
        double factor = factor_of(job->plan, j), *diagonal = &job->moments[j * width + j];
        double variance = facts->variance[j] * factor * factor, missed = variance - *diagonal;
        double reach = (facts->largest[j] - fabs(facts->mean[j])) * factor, extreme = reach * reach;
        if (missed > variance / 2) {
            *diagonal = variance;
            reach += 2 * fabs(facts->mean[j]) * factor;
            extreme = fmin(missed * (double)facts->rows, reach * reach);
        }
        *diagonal += penalties ? penalties[j] / usual_curvature(job->plan->loss) : 0;
        job->roots[j] = *diagonal > 0 && (variance > 0 || penalties) ? 1 / sqrt(*diagonal) : 0;
        job->unseen = fmax(job->unseen, extreme * job->roots[j] * job->roots[j]);
    }
    for (size_t i = 0; i < width; i++)
        for (size_t j = i; j < width; j++)
            job->moments[i * width + j] *= job->roots[i] * job->roots[j];
}

/* Replaces the moments with their eigenvectors, each divided by the root of its eigenvalue. Returns the least
 * eigenvalue that is not zero. */
static double find_directions(whitening *job, error *err)
{
    size_t width = job->width;
    double *values = job->products, flattest = 1;
    double least = job->plan->type == ELEMENT_F32 ? FLATTEST_IN_FLOAT32 : 0;
    if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', (int)width, job->moments, (int)width, values) != 0)
        fail(err, EASGD_ERR_INPUT,
             "the features' correlations cannot be resolved; try --precondition diagonal");
    for (size_t k = 0; k < width; k++) {
        bool kept = values[k] > ZERO_EIGENVALUE * values[width - 1];
        double weight = kept ? 1 / sqrt(fmax(values[k], least)) : 0;
        flattest = kept ? fmin(flattest, values[k]) : flattest;
        for (size_t j = 0; j < width; j++)
            job->moments[k * width + j] *= weight * job->roots[j];
    }
    return flattest;
}

static row_sizes whitened_sizes(whitening *job, error *err)
{
    row_sizes sizes = {0};
    int width = (int)job->width;
    for (size_t first = 0; first < job->sample.count; first += BLOCK_ROWS) {
        const double *z = centred_block(job, first, err);
        if (!z)
            break;
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)job->block.count, width, width, 1, z, width,
                    job->moments, width, 0, job->products, width);
        for (size_t i = 0; i < job->block.count; i++) {
            const double *row = job->products + i * job->width;
            add_size(&sizes, 1 + cblas_ddot(width, row, 1, row, 1));
        }
    }
    return sizes;
}

/* With directions D and the scaled rows' mean m, the matrix is B^T B for B = [D, -D m; 0, 1]. */
static void write_matrix(whitening *job, double *matrix)
{
    size_t width = job->width, n = width + 1;
    double *mean = job->products, *last = matrix + width * n;
    for (size_t j = 0; j < width; j++)
        mean[j] = (job->facts->mean[j] - shift_of(job->plan, j)) * factor_of(job->plan, j);
    int size = (int)width;
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, size, size, size, 1, job->moments, size,
                job->moments, size, 0, matrix, (int)n);
    cblas_dgemv(CblasRowMajor, CblasNoTrans, size, size, -1, matrix, (int)n, mean, 1, 0, last, 1);
    last[width] = 1 - cblas_ddot(size, last, 1, mean, 1);
    for (size_t j = 0; j < width; j++)
        matrix[j * n + width] = last[j];
}

easgd_status curvature_whiten(dataset *data, const blueprint *plan, const double *penalties, double *matrix,
                              curvature *out, error *err)
{
    size_t width = plan->layout.width;
    whitening job = {.facts = dataset_statistics(data),
                     .plan = plan,
                     .width = width,
                     .block = {.width = width, .type = ELEMENT_F64},
                     .moments = allocate(width * width, sizeof(double), err),
                     .roots = allocate(width, sizeof(double), err),
                     .products = allocate(BLOCK_ROWS * width, sizeof(double), err)};
    double wanted = fmax(8 * (double)width, fmin(WHITENING_PRODUCTS / (double)(width * width), 32768));
    if (!failed(err) && dataset_sample(data, (size_t)wanted, &job.sample, err) == EASGD_OK)
        add_up_moments(&job, err);
    if (!failed(err)) {
        normalise_moments(&job, penalties);
        out->flattest = find_directions(&job, err);
        row_sizes sizes = whitened_sizes(&job, err);
        double rows = (double)job.facts->rows;
        conclude_sizes(&sizes, rows, job.unseen, out);
        /* A sample's eigenvalues reach down to (1 - root(width / rows))^2 of the truth (Marchenko-Pastur). */
        double spread = sqrt((double)width * (1 / sizes.count - 1 / rows));
        out->steepest = 1 / pow(fmax(1 - spread, 0.1), 2);
        write_matrix(&job, matrix);
    }
    row_buffer_free(&job.block);
    free(job.moments);
    free(job.roots);
    free(job.products);
    return err->status;
}
