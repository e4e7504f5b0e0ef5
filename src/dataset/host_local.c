/* What the hosts of a host-local dataset know of each other's rows: their number, and a sample. */
#include "dataset/host_local.h"
#include "base/memory.h"
#include "dataset/dataset_parts.h"
#include <string.h>

bool dataset_is_host_local(const dataset *data) { return data->store->hosts.local; }

int64_t dataset_own_rows(const dataset *data) { return subset_size(&data->subset); }

double dataset_host_share(const dataset *data)
{
    return dataset_is_host_local(data) ? (double)dataset_own_rows(data) / (double)data->rows : 0;
}

comm dataset_readers(const dataset *data, const comm *world)
{
    return dataset_is_host_local(data) || !data->store->resident.memory.bytes ? *world : comm_solo();
}

void dataset_regroup(const comm *present, dataset *data, error *err)
{
    host_place *place = &data->store->hosts;
    if (!place->local)
        return;
    int *hosts = allocate((size_t)present->size, sizeof *hosts, err);
    if (!comm_agree(present, err)) {
        comm_allgather(present, &place->first_rank, sizeof *hosts, hosts);
        place->part = place->parts = 0;
        for (int rank = 0; rank < present->size; rank++) {
            place->parts += hosts[rank] == place->first_rank;
            place->part += hosts[rank] == place->first_rank && rank < present->rank;
        }
        place->present_ranks = present->size;
        place->present_rows = dataset_sum_over_hosts(present, data, data->store->files.rows);
    }
    free(hosts);
}

bool dataset_is_covered(const dataset *data, int64_t parts)
{
    const host_place *place = &data->store->hosts;
    return !place->local || (parts == place->present_ranks && place->present_rows == place->all_rows);
}

int64_t dataset_sum_over_hosts(const comm *world, const dataset *data, int64_t own)
{
    if (!dataset_is_host_local(data))
        return own;
    int64_t sum = data->store->hosts.part ? 0 : own;
    comm_reduce(world, REDUCE_SUM, ELEMENT_I64, &sum, 1);
    return sum;
}

/* Collective. The sum of `own` over the ranks before this one, and in *total over all. */
static size_t sum_before(const comm *world, size_t own, size_t *total, error *err)
{
    size_t *all = allocate((size_t)world->size, sizeof *all, err), before = 0;
    if (!comm_agree(world, err))
        comm_allgather(world, &own, sizeof own, all);
    *total = 0;
    for (int rank = 0; rank < world->size && !failed(err); *total += all[rank++])
        before += rank < world->rank ? all[rank] : 0;
    free(all);
    return before;
}

/* Collective. Each rank gives `count` items, to lie at `first` among `total`. */
static void join_items(const comm *world, const void *own, size_t first, size_t count, size_t total,
                       size_t size, void *all)
{
    if (!total)
        return;
    memset(all, 0, total * size);
    if (count)
        memcpy((char *)all + first * size, own, count * size);
    comm_reduce(world, REDUCE_SUM, ELEMENT_U8, all, total * size);
}

/* Collective, and agrees on err. Fills an empty buffer with the rows of every rank, and spoils `own`. */
static easgd_status join_rows(const comm *world, row_buffer *own, row_buffer *all, error *err)
{
    row_block block = row_buffer_view(own);
    size_t own_entries = own->count ? row_block_start(&block, own->count) : 0, rows, entries;
    size_t first = sum_before(world, own->count, &rows, err);
    size_t first_entry = sum_before(world, own_entries, &entries, err);
    row_buffer_reserve(all, rows, entries, err);
    if (comm_agree(world, err))
        return err->status;
    all->count = rows;
    join_items(world, own->values, first_entry, own_entries, entries, element_size(all->type), all->values);
    join_items(world, own->labels, first, own->count, rows, label_width(all->layout) * sizeof *all->labels,
               all->labels);
    if (!all->sparse)
        return EASGD_OK;
    for (size_t i = 0; i < own->count; i++)
        own->starts[i] += (int64_t)first_entry;
    join_items(world, own->columns, first_entry, own_entries, entries, sizeof *all->columns, all->columns);
    join_items(world, own->starts, first, own->count, rows, sizeof *all->starts, all->starts);
    all->starts[rows] = (int64_t)entries;
    return EASGD_OK;
}

/* Collective. This host's part of a sample, on its first rank. */
static size_t own_sample_rows(const comm *world, const dataset *data, size_t wanted, error *err)
{
    const dataset_index *files = &data->store->files;
    int64_t count = MIN((int64_t)wanted, data->rows);
    if (files->rows)
        count = MIN(count, (int64_t)dataset_largest_copy(data));
    comm_reduce(world, REDUCE_MIN, ELEMENT_I64, &count, 1);
    size_t own = data->store->hosts.part ? 0 : (size_t)dataset_own_rows(data), total;
    size_t before = sum_before(world, own, &total, err);
    if (!total)
        return 0;
    return (size_t)(share_start(count, (int64_t)(before + own), (int64_t)total) -
                    share_start(count, (int64_t)before, (int64_t)total));
}

easgd_status dataset_gather_sample(const comm *world, dataset *data, size_t wanted, error *err)
{
    if (!dataset_is_host_local(data))
        return err->status;
    size_t count = own_sample_rows(world, data, wanted, err);
    row_buffer own = dataset_index_buffer(&data->store->files), all = own;
    const drawn_sample *drawn = count ? dataset_draw_sample(data, count, err) : NULL;
    if (drawn && !failed(err))
        row_buffer_append(&own, &(batch){&drawn->block, drawn->rows, drawn->count}, err);
    if (drawn)
        dataset_free_last_sample(data);
    join_rows(world, &own, &all, err);
    row_buffer_free(&own);
    drawn_sample *sample = dataset_new_sample(data, all.count, err);
    if (sample) {
        sample->copy = all;
        dataset_shuffle_copy(sample);
    } else {
        row_buffer_free(&all);
    }
    return comm_agree(world, err);
}

void dataset_drop_sample(dataset *data)
{
    if (dataset_is_host_local(data) && data->samples)
        dataset_free_last_sample(data);
}
