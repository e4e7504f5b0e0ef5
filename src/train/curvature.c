/* How sharply the objective curves, estimated from a sample of the scaled rows. */
#include "train/curvature.h"

#include "base/memory.h"
#include "data/row_buffer.h"
#include "train/standardise.h"
#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { POWER_STEPS = 8 };

static const double MEASURED_ENTRIES = 1e5;
static const double ZERO_EIGENVALUE = 1e-12; /* of correlations: below it is the rounding of the sums */

static double factor_of(const model_config *config, size_t j)
{
    return config->factor ? config->factor[j] : 1;
}

static double shift_of(const model_config *config, size_t j) { return config->shift ? config->shift[j] : 0; }

/* The sizes of rows, as they are met. */
typedef struct row_sizes {
    double count, weight, sum, square_sum, longest;
} row_sizes;

static void add_size(row_sizes *sizes, double size, double weight)
{
    sizes->count++;
    sizes->weight += weight;
    sizes->sum += weight * size;
    sizes->square_sum += weight * size * size;
    sizes->longest = fmax(sizes->longest, size);
}

/* Collective. */
static void join_sizes(const comm *readers, row_sizes *sizes)
{
    double sums[] = {sizes->count, sizes->weight, sizes->sum, sizes->square_sum};
    comm_reduce(readers, REDUCE_SUM, ELEMENT_F64, sums, COUNT_OF(sums));
    comm_reduce(readers, REDUCE_MAX, ELEMENT_F64, &sizes->longest, 1);
    *sizes = (row_sizes){sums[0], sums[1], sums[2], sums[3], sizes->longest};
}

/* `unseen` is the most that one feature adds to a row outside the sample. */
static void conclude_sizes(const row_sizes *sizes, double rows, double unseen, curvature *out)
{
    out->mean_row = sizes->sum / sizes->weight;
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

easgd_status curvature_measure(dataset *data, const model_config *config, curvature *out, error *err)
{
    const statistics *facts = dataset_statistics(data);
    double wanted = MEASURED_ENTRIES * (double)facts->rows / ((double)facts->entries + 1), unseen = 0;
    row_buffer copy = {facts->width, ELEMENT_F64, .sparse = config->schema.sparse};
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
                values[e] = (values[e] - shift_of(config, j)) * factor_of(config, j);
                size += values[e] * values[e];
            }
            add_size(&sizes, size, 1);
            u[i] = 1 + sin((double)i);
        }
        for (int step = 0; step < POWER_STEPS; step++)
            out->largest_eigenvalue = power_step(&z, u, across);
        for (size_t j = 0; j < facts->width; j++) {
            double reach = (facts->largest[j] - fabs(shift_of(config, j))) * factor_of(config, j);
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
    const model_config *config;
    size_t width;
    double *moments;    /* width x width; in the end, a whitened direction in each row */
    double *deviations; /* width: of the scaled features */
    double *roots;      /* width: one over the root of each diagonal moment */
    double *products;   /* COVARIANCE_BLOCK x width */
    double unseen;
    row_sizes sizes;
} whitening;

/* The moments of the scaled features with the penalties added, brought to a unit diagonal. */
static void normalise_moments(whitening *job, const covariance *standard, const double *penalties)
{
    const statistics *facts = job->facts;
    size_t width = job->width;
    for (size_t j = 0; j < width; j++) {
        double factor = factor_of(job->config, j),
               deviation = job->deviations[j] = sqrt(facts->variance[j]) * factor;
        double diagonal = standard->values[j * width + j] * deviation * deviation +
                          (penalties ? penalties[j] / usual_curvature(job->config->loss) : 0);
        job->roots[j] = diagonal > 0 ? 1 / sqrt(diagonal) : 0;
        double reach = (facts->largest[j] - fabs(facts->mean[j])) * factor * job->roots[j];
        job->unseen = fmax(job->unseen, reach * reach);
    }
    for (size_t i = 0; i < width; i++) {
        job->moments[i * width + i] = job->roots[i] > 0;
        for (size_t j = i + 1; j < width; j++)
            job->moments[i * width + j] = standard->values[i * width + j] * job->deviations[i] *
                                          job->roots[i] * job->deviations[j] * job->roots[j];
    }
}

/* Replaces the moments with their eigenvectors, each divided by the root of its eigenvalue. Returns the least
 * eigenvalue that is not zero. Rows outside a sample may vary in a direction in which it does not, so such a
 * direction keeps a plain step. */
static double find_directions(whitening *job, bool sampled, error *err)
{
    size_t width = job->width;
    double *values = job->products, smallest_eigenvalue = 1;
    double least = job->config->type == ELEMENT_F32 ? LEAST_FLOAT32_EIGENVALUE : 0;
    if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', (int)width, job->moments, (int)width, values) != 0)
        fail(err, EASGD_ERR_INPUT,
             "the features' correlations cannot be resolved; try --precondition diagonal --refine no");
    for (size_t k = 0; k < width; k++) {
        bool kept = values[k] > ZERO_EIGENVALUE * values[width - 1];
        double weight = kept ? 1 / sqrt(fmax(values[k], least)) : sampled;
        smallest_eigenvalue = kept ? fmin(smallest_eigenvalue, values[k]) : smallest_eigenvalue;
        for (size_t j = 0; j < width; j++)
            job->moments[k * width + j] *= weight * job->roots[j];
    }
    return smallest_eigenvalue;
}

static void add_whitened_sizes(void *self, size_t count, double *rows, const double *weights)
{
    whitening *job = self;
    int width = (int)job->width;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < job->width; j++)
            rows[i * job->width + j] *= job->deviations[j];
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)count, width, width, 1, rows, width,
                job->moments, width, 0, job->products, width);
    for (size_t i = 0; i < count; i++) {
        const double *row = job->products + i * job->width;
        add_size(&job->sizes, 1 + cblas_ddot(width, row, 1, row, 1), weights[i]);
    }
}

/* With directions D and the scaled rows' mean m, the matrix is B^T B for B = [D, -D m; 0, 1]. */
static void write_matrix(whitening *job, double *matrix)
{
    size_t width = job->width, n = width + 1;
    double *mean = job->products, *last = matrix + width * n;
    for (size_t j = 0; j < width; j++)
        mean[j] = (job->facts->mean[j] - shift_of(job->config, j)) * factor_of(job->config, j);
    int size = (int)width;
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, size, size, size, 1, job->moments, size,
                job->moments, size, 0, matrix, (int)n);
    cblas_dgemv(CblasRowMajor, CblasNoTrans, size, size, -1, matrix, (int)n, mean, 1, 0, last, 1);
    last[width] = 1 - cblas_ddot(size, last, 1, mean, 1);
    for (size_t j = 0; j < width; j++)
        matrix[j * n + width] = last[j];
}

easgd_status curvature_whiten(const comm *readers, dataset *data, const covariance *standard,
                              const model_config *config, const double *penalties, bool with_rows,
                              double *matrix, curvature *out, error *err)
{
    size_t width = config->schema.width;
    whitening job = {.facts = dataset_statistics(data),
                     .config = config,
                     .width = width,
                     .moments = allocate(width * width, sizeof(double), err),
                     .deviations = allocate(width, sizeof(double), err),
                     .roots = allocate(width, sizeof(double), err),
                     .products = allocate(COVARIANCE_BLOCK * width, sizeof(double), err)};
    double rows = (double)job.facts->rows;
    if (!failed(err)) {
        normalise_moments(&job, standard, penalties);
        out->smallest_eigenvalue = find_directions(&job, standard->drawn < rows, err);
        write_matrix(&job, matrix);
    }
    if (with_rows && !failed(err))
        covariance_visit_sample(readers, data, add_whitened_sizes, &job, err);
    if (comm_agree(readers, err) == EASGD_OK && with_rows) {
        join_sizes(readers, &job.sizes);
        conclude_sizes(&job.sizes, rows, job.unseen, out);
        /* A sample's eigenvalues reach down to (1 - root(width / rows))^2 of the truth (Marchenko-Pastur). */
        double spread = sqrt((double)width * (1 / standard->drawn - 1 / rows));
        out->largest_eigenvalue = 1 / pow(fmax(1 - spread, 0.1), 2);
    }
    free(job.moments);
    free(job.deviations);
    free(job.roots);
    free(job.products);
    return err->status;
}
