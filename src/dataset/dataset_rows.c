/* Delivering a dataset's rows in order, or a sample of them. */
#include "base/memory.h"
#include "base/random.h"
#include "dataset/dataset.h"
#include "dataset/dataset_parts.h"
#include "dataset/host_local.h"

enum { SAMPLED_CHUNKS = 128, LARGEST_BATCH = 1 << 20 };

/* A visit recodes as many rows at a time as stay in the cache. */
enum { RECODED_BYTES = 1 << 18, FEWEST_RECODED = 64 };

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* How badly steps of `stride` bunch up: the largest term of the continued fraction of stride / count. */
static uint64_t bunching(uint64_t count, uint64_t stride)
{
    uint64_t largest = 0;
    while (stride) {
        uint64_t rest = count % stride;
        largest = MAX(largest, count / stride);
        count = stride;
        stride = rest;
    }
    return largest;
}

chunk_order chunk_order_start(size_t count, uint64_t seed, uint64_t epoch)
{
    enum { CANDIDATES = 256 };
    random_stream stream = random_start(seed, "pieces", epoch);
    chunk_order order = {.count = count, .start = random_below(&stream, count), .stride = 1};
    for (int i = 0; i < CANDIDATES; i++) {
        uint64_t stride = 1 + random_below(&stream, count);
        if (common_divisor(count, stride) == 1 && bunching(count, stride) < bunching(count, order.stride))
            order.stride = stride;
    }
    return order;
}

void rows_shuffle(int64_t *rows, size_t count, uint64_t seed, uint64_t index)
{
    random_stream stream = random_start(seed, "rows", index);
    for (size_t i = count; i > 1; i--) {
        size_t other = random_below(&stream, i);
        int64_t row = rows[other];
        rows[other] = rows[i - 1];
        rows[i - 1] = row;
    }
}

easgd_status dataset_read_chunk(dataset *data, size_t index, int64_t first, int64_t end, row_buffer *buffer,
                                int64_t *rows, error *err)
{
    dataset_index *files = &data->store->files;
    int64_t shift = (int64_t)buffer->count - files->chunk_starts[index];
    bool all = !data->subset.strata && !data->subset.within;
    for (int64_t place = first; place < end; place++)
        rows[place - first] = (all ? place : subset_row(&data->subset, place)) + shift;
    return dataset_index_read(files, index, buffer, err);
}

easgd_status dataset_visit(dataset *data, int64_t part, int64_t parts, size_t most, batch_visitor *visit,
                           void *self, error *err)
{
    dataset_index *files = &data->store->files;
    if (!dataset_is_covered(data, parts))
        return fail(err, EASGD_ERR_MPI,
                    "a pass over all rows cannot be made: with --host-local, only a lost host can read its "
                    "own; launch again with --resume");
    if (dataset_is_host_local(data)) {
        part = data->store->hosts.part;
        parts = data->store->hosts.parts;
    }
    int64_t first = share_start(dataset_own_rows(data), part, parts),
            end = share_start(dataset_own_rows(data), part + 1, parts);
    most = MIN(MIN(most, LARGEST_BATCH), (size_t)(end - first));
    const recoding *plan = &data->store->form.from_stored;
    if (plan->values)
        most = MIN(most, MAX(RECODED_BYTES / row_store_row_bytes(data->store), FEWEST_RECODED));
    recoded_rows recoded = {0};
    int64_t *rows = allocate(most, sizeof *rows, err), block_start = 0;
    row_buffer buffer = dataset_index_buffer(files);
    row_block block = data->store->resident.block;
    while (first < end && !failed(err)) {
        int64_t row = subset_row(&data->subset, first);
        if (row >= block_start + (int64_t)block.count) {
            size_t index = dataset_index_find(files, row);
            buffer.count = 0;
            if (dataset_index_read(files, index, &buffer, err))
                break;
            block = row_buffer_view(&buffer);
            block_start = files->chunk_starts[index];
        }
        int64_t block_end = subset_before(&data->subset, block_start + (int64_t)block.count);
        size_t count = MIN(most, (size_t)(MIN(end, block_end) - first));
        for (size_t i = 0; i < count; i++)
            rows[i] = subset_row(&data->subset, first + (int64_t)i) - block_start;
        batch some = {&block, rows, count};
        if (!recoding_apply(plan, &some, &recoded, err))
            visit(self, &some, first, err);
        first += (int64_t)count;
    }
    recoded_rows_free(&recoded);
    row_buffer_free(&buffer);
    free(rows);
    return err->status;
}

size_t dataset_largest_copy(const dataset *data)
{
    return MAX(data->store->files.span_bytes / 4 / row_store_row_bytes(data->store), 64);
}

drawn_sample *dataset_new_sample(dataset *data, size_t count, error *err)
{
    drawn_sample *sample = allocate(1, sizeof *sample, err);
    int64_t *rows = allocate(count, sizeof *rows, err);
    if (!sample || !rows || failed(err)) {
        free(sample);
        free(rows);
        return NULL;
    }
    *sample = (drawn_sample){.earlier = data->samples, .count = count, .rows = rows};
    return data->samples = sample;
}

void dataset_free_last_sample(dataset *data)
{
    drawn_sample *sample = data->samples;
    data->samples = sample->earlier;
    row_buffer_free(&sample->copy);
    recoded_rows_free(&sample->recoded);
    free(sample->rows);
    free(sample);
}

void dataset_shuffle_copy(drawn_sample *sample)
{
    sample->block = row_buffer_view(&sample->copy);
    sample->count = sample->copy.count;
    for (size_t i = 0; i < sample->count; i++)
        sample->rows[i] = (int64_t)i;
    rows_shuffle(sample->rows, sample->count, 0, 0);
}

/* Copies rows from chunks that are spread over the files: the same share of each, from enough chunks to be
 * fair. */
static void copy_sample(dataset *data, size_t wanted, drawn_sample *sample, error *err)
{
    dataset_index *files = &data->store->files;
    chunk_order order = chunk_order_start(files->chunk_count, 0, 0);
    double reach =
        (double)dataset_own_rows(data) * MIN(1, (double)SAMPLED_CHUNKS / (double)files->chunk_count);
    double share = MIN(1, (double)wanted / reach), due = 0;
    row_buffer buffer = sample->copy = dataset_index_buffer(files);
    int64_t *rows = NULL;
    size_t capacity = 0;
    for (size_t place = 0; place < files->chunk_count && sample->copy.count < wanted && !failed(err);
         place++) {
        size_t index = chunk_order_at(&order, place);
        int64_t first = dataset_chunk_start(data, index), end = dataset_chunk_start(data, index + 1);
        due += share * (double)(end - first);
        size_t count = MIN(MIN((size_t)(due + 0.5), wanted) - sample->copy.count, (size_t)(end - first));
        buffer.count = 0;
        if (!count || !reserve(&rows, &capacity, (size_t)(end - first), sizeof *rows, err) ||
            dataset_read_chunk(data, index, first, end, &buffer, rows, err))
            continue;
        rows_shuffle(rows, (size_t)(end - first), 0, index);
        row_block block = row_buffer_view(&buffer);
        row_buffer_append(&sample->copy, &(batch){&block, rows, count}, err);
    }
    dataset_shuffle_copy(sample);
    row_buffer_free(&buffer);
    free(rows);
}

drawn_sample *dataset_draw_sample(dataset *data, size_t wanted, error *err)
{
    const row_store *store = data->store;
    size_t count = MIN(wanted, (size_t)dataset_own_rows(data));
    if (!dataset_resident(data))
        count = MIN(count, dataset_largest_copy(data));
    else if (store->form.from_stored.values)
        count = MIN(count, MAX(store->files.rules.memory / 4 / row_store_row_bytes(store),
                               dataset_largest_copy(data)));
    drawn_sample *sample = dataset_new_sample(data, count, err);
    if (!sample)
        return NULL;
    if (dataset_resident(data)) {
        shuffle order = shuffle_start((uint64_t)dataset_own_rows(data), 0, "sample", 0);
        sample->block = store->resident.block;
        for (size_t i = 0; i < count; i++)
            sample->rows[i] = subset_row(&data->subset, (int64_t)shuffle_at(&order, i));
    } else {
        copy_sample(data, count, sample, err);
    }
    sample->wanted = failed(err) ? 0 : wanted;
    return sample;
}

easgd_status dataset_sample(dataset *data, size_t wanted, batch *out, error *err)
{
    drawn_sample *sample = data->samples;
    while (sample && sample->wanted != wanted && !dataset_is_host_local(data))
        sample = sample->earlier;
    if (!sample && !(sample = dataset_draw_sample(data, wanted, err)))
        return err->status;
    batch all = {&sample->block, sample->rows, sample->count};
    if (sample->recoded.block.count)
        all = (batch){&sample->recoded.block, sample->recoded.numbers, sample->count};
    else if (recoding_apply(&data->store->form.from_stored, &all, &sample->recoded, err))
        return err->status;
    *out = (batch){all.block, all.rows, MIN(all.count, wanted)};
    return err->status;
}
