/* Reduces rows to a Gram matrix, or to the R of a QR factorisation taken a panel of rows at a time. */
#include "solve/factors/gram_or_r.h"

#include "base/memory.h"
#include "solve/factors/null_space.h"
#include "solve/gram.h"
#include <lapacke.h>
#include <string.h>

enum { QR_PANEL_ROWS = 512, QR_BLOCK = 32 };

/* Sparse rows fuller than this are quicker to multiply as dense ones. */
#define DENSE_SHARE 0.15

typedef struct factor_builder {
    const linear_system *system;
    factor_method how;
    factor *result;
    double *moment;
    double *panel;        /* scratch for the kernel, or for LAPACK's copy of the rows */
    double *reflectors;   /* QR: 2 x QR_BLOCK x (n + 1) */
    row_buffer densified; /* a panel of sparse rows, written out */
} factor_builder;

static row_block as_dense(factor_builder *job, const row_block *rows, error *err)
{
    if (!rows->starts)
        return *rows;
    job->densified.count = 0;
    row_buffer_append(&job->densified, &(batch){.block = rows, .count = rows->count}, err);
    return row_buffer_view(&job->densified);
}

static void add_sparse_to_gram(factor_builder *job, const row_block *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        equation row = equation_at(rows, i);
        for (size_t k = 0; k < row.count; k++) {
            double *column = factor_column(job->result, (size_t)row.columns[k]), value = row.values[k];
            job->moment[row.columns[k]] += value * row.target;
            for (size_t before = 0; before <= k; before++)
                column[row.columns[before]] += value * row.values[before];
        }
    }
}

static void add_to_band(factor_builder *job, const row_block *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        equation row = equation_at(rows, i);
        for (size_t k = 0; k < row.count; k++) {
            job->moment[row.columns[k]] += row.values[k] * row.target;
            for (size_t before = 0; before <= k; before++) {
                int32_t one = job->how.places[row.columns[k]], other = job->how.places[row.columns[before]];
                factor_column(job->result, (size_t)MAX(one, other))[MIN(one, other)] +=
                    row.values[k] * row.values[before];
            }
        }
    }
}

static void add_to_gram(factor_builder *job, const row_block *rows, error *err)
{
    size_t n = rows->width;
    if (job->how.kind == BY_BANDED_GRAM) {
        add_to_band(job, rows);
        return;
    }
    if (rows->starts &&
        (double)(rows->starts[rows->count] - rows->starts[0]) < DENSE_SHARE * (double)(rows->count * n)) {
        add_sparse_to_gram(job, rows);
        return;
    }
    row_block dense = as_dense(job, rows, err);
    gram_sums sums = {n, job->result->leading, job->result->triangle, job->moment, job->panel};
    CHOOSE_VARIANT(grams, job->how.type)->add_panel(&sums, dense.count, dense.values, dense.labels);
}

/* Folds `count` rows of [A b], stored by columns, into the triangle. The last `triangular` rows are a
 * triangle. */
static void fold(factor_builder *job, double *rows, size_t count, size_t triangular)
{
    int width = (int)job->result->leading, block = MIN(width, width < 512 ? QR_BLOCK / 2 : QR_BLOCK);
    LAPACKE_dtpqrt_work(LAPACK_COL_MAJOR, (int)count, width, (int)triangular, block, job->result->triangle,
                        width, rows, (int)count, job->reflectors, block,
                        job->reflectors + (size_t)QR_BLOCK * (size_t)width);
}

static void add_to_triangle(factor_builder *job, const row_block *rows, error *err)
{
    row_block dense = as_dense(job, rows, err);
    if (failed(err))
        return;
    const double *values = dense.values;
    for (size_t j = 0; j < dense.width; j++)
        for (size_t i = 0; i < dense.count; i++)
            job->panel[j * dense.count + i] = values[i * dense.width + j];
    memcpy(job->panel + dense.width * dense.count, dense.labels, dense.count * sizeof(double));
    fold(job, job->panel, dense.count, 0);
}

static void add_own_rows(factor_builder *job, const solver *s, error *err)
{
    bool folding = job->how.kind == BY_QR;
    size_t step = folding ? QR_PANEL_ROWS : GRAM_PANEL_ROWS, panels = 0;
    size_t between_looks = 1 + 100000 / (job->result->leading * job->result->leading);
    for (int part = 0; part < PART_COUNT; part++) {
        const row_block *block = &job->system->parts[part];
        for (size_t row = 0; row < block->count && !failed(err); row += step) {
            row_block rows = block_slice(block, row, MIN(step, block->count - row));
            (folding ? add_to_triangle : add_to_gram)(job, &rows, err);
            if (++panels % between_looks != 0)
                continue;
            if (solver_interrupted(s))
                return;
            log_progress(s->logs, (double)row / (double)block->count,
                         folding ? "factorising A" : "forming A'A");
        }
    }
}

/* Up a binary tree to rank 0. */
static void merge_triangles(factor_builder *job, error *err)
{
    const comm *world = job->system->world;
    size_t width = job->result->leading, bytes = width * width * sizeof(double);
    double *theirs = world->size > 1 && world->rank % 2 == 0 ? allocate(bytes, 1, err) : NULL;
    for (int gap = comm_agree(world, err) == EASGD_OK ? 1 : world->size; gap < world->size; gap *= 2) {
        if (world->rank & gap) {
            comm_send(world, world->rank - gap, job->result->triangle, bytes);
            break;
        }
        if (world->rank + gap < world->size) {
            comm_receive(world, world->rank + gap, theirs, bytes);
            fold(job, theirs, width, width);
        }
    }
    free(theirs);
}

static size_t leading_dimension(size_t n, factor_method how)
{
    if (how.kind == BY_GRAM)
        return (n + GRAM_PADDING - 1) / GRAM_PADDING * GRAM_PADDING;
    return (how.kind == BY_QR ? n : how.bandwidth) + 1;
}

static void prepare(factor_builder *job, error *err)
{
    size_t n = job->system->n, leading = leading_dimension(n, job->how);
    bool banded = job->how.kind == BY_BANDED_GRAM;
    factor_create(n, leading, banded ? n : leading, job->result, err);
    job->result->banded = banded;
    for (size_t j = 0; banded && !failed(err) && j < n; j++)
        job->result->pivots[job->how.places[j]] = (int)j;
    job->densified = (row_buffer){.width = n, .type = ELEMENT_F64, .labelled = true};
    job->panel = allocate((job->how.kind == BY_QR ? QR_PANEL_ROWS : GRAM_PANEL_ROWS + 1) * leading,
                          sizeof(double), err);
    job->reflectors = allocate((size_t)2 * QR_BLOCK * leading, sizeof(double), err);
    memset(job->moment, 0, n * sizeof(double));
}

static bool factorise(factor_builder *job, const solver *s, error *err)
{
    const linear_system *system = job->system;
    const comm *world = system->world;
    factor *f = job->result;
    bool serves = true;
    log_progress(s->logs, 0, "factorising a %zu x %zu matrix", f->n, f->n);
    if (job->how.kind == BY_QR) {
        merge_triangles(job, err);
        if (world->rank == 0 && !failed(err))
            factor_from_triangle(f, null_threshold(system), job->moment, err);
    } else {
        comm_reduce(world, REDUCE_SUM, ELEMENT_F64, f->triangle, f->leading * f->n);
        comm_reduce(world, REDUCE_SUM, ELEMENT_F64, job->moment, f->n);
        serves = world->rank > 0 || factor_from_gram(f, job->how.shifted, job->moment, err);
    }
    if (comm_agree(world, err) != EASGD_OK || !agreed(world, serves) ||
        factor_broadcast(world, f, job->moment, err) != EASGD_OK)
        return false;
    return job->how.kind == BY_QR || f->rank == f->n || null_space_holds(s, system, f, err);
}

bool gram_or_r_factorise(solver *s, const linear_system *system, factor_method how, factor *out, double *x,
                         error *err)
{
    factor_builder job = {.system = system, .how = how, .result = out};
    job.moment = x;
    prepare(&job, err);
    add_own_rows(&job, s, err);
    bool made =
        comm_agree(system->world, err) == EASGD_OK && solver_may_continue(s) && factorise(&job, s, err);
    free(job.panel);
    free(job.reflectors);
    row_buffer_free(&job.densified);
    if (!made)
        factor_free(out);
    return made;
}

/* Rows of R that the pivoting found to be null are left out, and their part of b joins the last row. */
static void write_triangle(const factor *f, row_buffer *out)
{
    const double *b = factor_column(f, f->n);
    double *values = memset(out->values, 0, (f->rank + 1) * f->n * sizeof(double));
    for (size_t j = 0; j < f->n; j++)
        for (size_t i = 0; i <= j && i < f->rank; i++)
            values[i * f->n + (size_t)f->pivots[j]] = factor_column(f, j)[i] / f->scale[f->pivots[j]];
    memcpy(out->labels, b, f->rank * sizeof *b);
    out->labels[f->rank] = vector_norm(f->n + 1 - f->rank, b + f->rank);
    out->count = f->rank + 1;
}

bool gram_or_r_compress(solver *s, const linear_system *system, const comm *alone, linear_system *out,
                        error *err)
{
    linear_system data = *system;
    data.parts[PART_RIDGE] = (row_block){0};
    row_buffer rows = {.width = system->n, .type = ELEMENT_F64, .labelled = true};
    double *x = allocate(system->n, sizeof *x, err);
    factor f;
    bool made =
        comm_agree(system->world, err) == EASGD_OK && gram_or_r_factorise(s, &data, by_qr, &f, x, err);
    free(x);
    if (!made)
        return false;
    comm_broadcast(system->world, 0, factor_column(&f, f.n), f.leading * sizeof(double));
    if (row_buffer_reserve(&rows, f.rank + 1, 0, err) == EASGD_OK)
        write_triangle(&f, &rows);
    factor_free(&f);
    row_block view = row_buffer_view(&rows);
    system_create(alone, &view, system->ridge, system->penalised, out, err);
    out->storage[PART_DATA] = rows;
    s->samples += (int64_t)system->rows;
    if (comm_agree(system->world, err) != EASGD_OK)
        system_free(out);
    return !failed(err);
}

double gram_or_r_cost(const linear_system *system, factor_method how)
{
    double order = (double)MIN(system->rows, system->n), length = (double)MAX(system->rows, system->n);
    double ranks = system->world->size, products = length * order * order / ranks;
    if (how.kind == BY_QR)
        return products / 10 + 2 * length * order / ranks + order * order * order / 10;
    double scattered = system->entries * (system->entries / length + 1) / ranks;
    if (how.kind == BY_BANDED_GRAM)
        return scattered + order * (double)(how.bandwidth + 100) * (double)(how.bandwidth + 20) / 15;
    products /= how.type == ELEMENT_F32 ? 160 : 80;
    return (system->sparse ? MIN(scattered, products) : products) + order * order * (order / 100 + 15);
}

double gram_or_r_bytes(const linear_system *system, factor_method how)
{
    size_t order = MIN(system->rows, system->n);
    return (how.kind == BY_QR ? 16 : 8) * (double)order * (double)leading_dimension(order, how);
}

/* Each rank holds a factor, and a host gives them half of the memory that they may use. */
bool gram_or_r_fits(const linear_system *system, factor_method how)
{
    double bytes = gram_or_r_bytes(system, how);
    if (bytes < 1e7)
        return true;
    comm host = comm_split_host(system->world);
    int32_t room = bytes * host.size < (double)available_memory() / 2 && bytes < 8.0 * INT32_MAX;
    comm_free(&host);
    comm_reduce(system->world, REDUCE_MIN, ELEMENT_I32, &room, 1);
    return room;
}
