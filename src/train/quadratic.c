/* The objective of a small linear regression in closed form, so that a plot can draw its contours. */
#include "train/quadratic.h"

#include "base/memory.h"
#include "data/row_buffer.h"

enum { MOST_PARAMETERS = 100, SCANNED_TOGETHER = 1024 };

typedef struct moment_sums {
    row_buffer rows;
    double *gram, *moment, share;
} moment_sums;

static easgd_status add_rows(void *self, const batch *rows, int64_t first, error *err)
{
    (void)first;
    moment_sums *sums = self;
    size_t width = sums->rows.width, n = width + 1;
    sums->rows.count = 0;
    if (row_buffer_append(&sums->rows, rows, err) != EASGD_OK)
        return err->status;
    for (size_t row = 0; row < rows->count; row++) {
        const double *x = (const double *)sums->rows.values + row * width;
        for (size_t i = 0; i < n; i++) {
            double part = sums->share * (i < width ? x[i] : 1);
            for (size_t j = 0; j < width; j++)
                sums->gram[i * n + j] += part * x[j];
            sums->gram[i * n + width] += part;
            sums->moment[i] += part * sums->rows.labels[row];
        }
    }
    return EASGD_OK;
}

double *quadratic_measure(const comm *readers, problem *prepared, double l2, error *err)
{
    const model_config *config = &prepared->config;
    size_t width = config->schema.width, n = width + 1;
    bool applies = config->loss == LOSS_SQUARED && label_width(config->schema.layout) == 1 &&
                   !config->targets->logarithmic && !model_config_is_network(config) && n <= MOST_PARAMETERS;
    double *gram = applies ? allocate(n * (n + 1), sizeof *gram, err) : NULL;
    if (comm_agree(readers, err) != EASGD_OK || !gram)
        return gram;
    moment_sums sums = {
        {width, ELEMENT_F64, .labelled = true}, gram, gram + n * n, 1 / (double)problem_rows(prepared)};
    dataset_visit(prepared->data, readers->rank, readers->size, SCANNED_TOGETHER, add_rows, &sums, err);
    comm_reduce(readers, REDUCE_SUM, ELEMENT_F64, gram, n * (n + 1));
    for (size_t j = 0; j < width; j++) {
        double factor = config->factor ? config->factor[j] : 1;
        gram[j * n + j] += (prepared->penalties ? prepared->penalties[j] : l2) / (factor * factor);
    }
    row_buffer_free(&sums.rows);
    return gram;
}

void quadratic_store(size_t features, const double *quadratic, archive *file, error *err)
{
    size_t n = features + 1;
    archive_put_array(file, "/quadratic/gram", ELEMENT_F64, (shape){2, {n, n}}, quadratic, NULL, err);
    archive_put_array(file, "/quadratic/moment", ELEMENT_F64, (shape){1, {n}}, quadratic + n * n, NULL, err);
}
