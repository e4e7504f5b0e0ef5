/* The transpose of a system. Each rank ends with a range of A's columns as its rows. */
#include "base/memory.h"
#include "solve/system.h"
#include <string.h>

/* Rows travel in slabs of about this many entries, so that no rank holds more of A than its share. */
enum { SLAB_ENTRIES = 1 << 18 };

typedef struct transposition {
    const linear_system *whole;
    size_t first, end; /* the columns of A that this rank keeps */
    row_buffer kept;
    int64_t *next; /* sparse: for each column of A, where its next entry goes */
} transposition;

static void make_room(transposition *job, error *err)
{
    const linear_system *whole = job->whole;
    size_t count = job->end - job->first, entries = 0;
    if (whole->sparse) {
        job->next = allocate(whole->n, sizeof *job->next, err);
        if (comm_agree(whole->world, err) != EASGD_OK)
            return;
        const row_block *data = &whole->parts[PART_DATA];
        for (int64_t k = 0; data->count > 0 && k < data->starts[data->count] - data->starts[0]; k++)
            job->next[data->columns[data->starts[0] + k]]++;
        comm_reduce(whole->world, REDUCE_SUM, ELEMENT_I64, job->next, whole->n);
        for (size_t j = job->first; j < job->end; j++)
            entries += (size_t)job->next[j];
    }
    if (row_buffer_reserve(&job->kept, MAX(count, 1), MAX(entries, 1), err) != EASGD_OK)
        return;
    job->kept.count = count;
    memset(job->kept.labels, 0, count * sizeof(double));
    if (!whole->sparse)
        return;
    job->kept.starts[0] = 0;
    for (size_t j = 0; j < count; j++) {
        job->kept.starts[j + 1] = job->kept.starts[j] + job->next[job->first + j];
        job->next[job->first + j] = job->kept.starts[j];
    }
}

static void keep_entries(transposition *job, const row_block *slab, size_t first_row)
{
    double *values = job->kept.values;
    if (!slab->starts) {
        const double *from = slab->values;
        for (size_t j = job->first; j < job->end; j++)
            for (size_t i = 0; i < slab->count; i++)
                values[(j - job->first) * job->kept.width + first_row + i] = from[i * slab->width + j];
        return;
    }
    for (size_t i = 0; i < slab->count; i++) {
        equation row = equation_at(slab, i);
        for (size_t k = 0; k < row.count; k++)
            if ((size_t)row.columns[k] >= job->first && (size_t)row.columns[k] < job->end) {
                int64_t place = job->next[row.columns[k]]++;
                values[place] = row.values[k];
                job->kept.columns[place] = (int32_t)(first_row + i);
            }
    }
}

static void take_rows_of(transposition *job, int owner, error *err)
{
    const linear_system *whole = job->whole;
    const row_block *data = &whole->parts[PART_DATA];
    size_t range[2] = {whole->first_row, data->count};
    comm_broadcast(whole->world, owner, range, sizeof range);
    size_t step = MAX((size_t)(SLAB_ENTRIES * (double)whole->rows / (whole->entries + 1)), 16);
    row_buffer received = {.width = whole->n, .type = ELEMENT_F64, .sparse = whole->sparse, .labelled = true};
    for (size_t done = 0; done < range[1] && !failed(err); done += step) {
        row_block slab = {0};
        if (owner == whole->world->rank)
            slab = block_slice(data, done, MIN(step, range[1] - done));
        if (block_broadcast(whole->world, owner, &slab, &received, err) == EASGD_OK)
            keep_entries(job, &slab, range[0] + done);
    }
    row_buffer_free(&received);
}

easgd_status system_transpose(const linear_system *whole, linear_system *out, error *err)
{
    size_t rank = (size_t)whole->world->rank, ranks = (size_t)whole->world->size;
    transposition job = {
        .whole = whole,
        .first = whole->n * rank / ranks,
        .end = whole->n * (rank + 1) / ranks,
        .kept = {.width = whole->rows, .type = ELEMENT_F64, .sparse = whole->sparse, .labelled = true}};
    make_room(&job, err);
    comm_agree(whole->world, err);
    for (int owner = 0; owner < whole->world->size && !failed(err); owner++)
        take_rows_of(&job, owner, err);
    free(job.next);
    row_block view = row_buffer_view(&job.kept);
    system_create(whole->world, &view, whole->ridge, whole->rows, out, err);
    out->storage[PART_DATA] = job.kept;
    return err->status;
}
