/* Rows for the steps of a worker.
 *
 * Resident rows are sampled one by one. For streamed rows, each epoch lines the chunks up in an order of its
 * own. A span gets the rows under its positions on that line, shuffled. One thread reads the next span while
 * the worker uses the last. */
#include "dataset/loader.h"
#include "base/clock.h"
#include "base/memory.h"
#include "dataset/dataset_parts.h"
#include "dataset/host_local.h"
#include <signal.h>
#include <string.h>

typedef enum slot_state { SLOT_FREE, SLOT_WANTED, SLOT_READING, SLOT_READY } slot_state;

/* The rows of one span. */
typedef struct prefetch_slot {
    slot_state state;
    int64_t first, count;
    int64_t turn; /* of its announcement */
    row_buffer buffer;
    row_block block;
    int64_t *rows; /* of the block, for each position */
    size_t row_capacity;
    error failure;
} prefetch_slot;

/* The resident rows at some positions. */
typedef struct row_selection {
    int64_t first, *rows;
    size_t count;
} row_selection;

struct loader {
    dataset *data;
    uint64_t seed;
    row_selection taken, peeked;
    recoded_rows recoded;
    bool in_strings;
    int64_t span_rows, batch_rows;

    prefetch_slot slots[2], *current;
    int64_t turns;
    pthread_t reader;
    bool started, closing;
    pthread_mutex_t lock; /* around the states, turns and `closing` */
    pthread_cond_t changed;

    /* The reader's place on the line. */
    chunk_order order;
    int64_t epoch, position; /* of the chunk at `place`, within that epoch */
    size_t place;
};

easgd_status loader_create(dataset *data, uint64_t seed, size_t most, loader **out, error *err)
{
    const row_store *store = data->store;
    bool resident = dataset_resident(data) || !store->files.rows;
    double row_bytes = (double)(dataset_index_row_bytes(&store->files) + sizeof(int64_t));
    double kept =
        (double)dataset_own_rows(data) / (double)MAX(store->files.rows, 1); /* held-out rows are read along */
    size_t fitting = (size_t)(kept * (double)store->files.rules.memory / 2 / row_bytes);
    *out = NULL;
    if (!resident && most > MAX(fitting, 1))
        return fail(err, EASGD_ERR_INPUT,
                    "a batch of %zu rows does not fit in %zu MiB beside the one being read; lower --batch to "
                    "%zu, or raise --memory",
                    most, store->files.rules.memory >> 20, MAX(fitting, 1));
    loader *rows = allocate(1, sizeof *rows, err);
    if (!rows)
        return err->status;
    *rows = (loader){.data = data,
                     .seed = seed,
                     .batch_rows = (int64_t)most,
                     .epoch = -1,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    rows->slots[0].buffer = rows->slots[1].buffer = dataset_index_buffer(&store->files);
    if (resident) {
        rows->taken.rows = allocate(most, sizeof(int64_t), err);
        rows->peeked.rows = allocate(most, sizeof(int64_t), err);
    } else {
        rows->span_rows = (int64_t)MAX(most, MIN((size_t)(kept * (double)store->files.span_bytes / row_bytes),
                                                 (size_t)dataset_own_rows(data)));
    }
    if (failed(err))
        loader_free(rows);
    else
        *out = rows;
    return err->status;
}

void loader_in_strings(loader *rows) { rows->in_strings = true; }

int64_t loader_span_rows(const loader *rows)
{
    return dataset_is_host_local(rows->data) ? 0 : rows->span_rows;
}

static bool is_closing(loader *rows)
{
    pthread_mutex_lock(&rows->lock);
    bool closing = rows->closing;
    pthread_mutex_unlock(&rows->lock);
    return closing;
}

/* Reads the rows at the positions from `first` up to `end` of one epoch. */
static void read_positions(loader *rows, int64_t epoch, int64_t first, int64_t end, row_buffer *buffer,
                           int64_t *out, error *err)
{
    if (epoch != rows->epoch || first < rows->position) {
        rows->order = chunk_order_start(rows->data->store->files.chunk_count, rows->seed, (uint64_t)epoch);
        rows->epoch = epoch;
        rows->position = 0;
        rows->place = 0;
    }
    for (int64_t next = first; next < end && !failed(err);) {
        size_t index = chunk_order_at(&rows->order, rows->place);
        int64_t start = dataset_chunk_start(rows->data, index),
                size = dataset_chunk_start(rows->data, index + 1) - start;
        if (next >= rows->position + size) {
            rows->position += size;
            rows->place++;
            continue;
        }
        int64_t stop = MIN(end, rows->position + size);
        if (is_closing(rows))
            fail(err, EASGD_ERR_IO, "the loader was closed");
        else
            dataset_read_chunk(rows->data, index, start + next - rows->position,
                               start + stop - rows->position, buffer, out + (next - first), err);
        next = stop;
    }
}

static void fill_slot(loader *rows, prefetch_slot *into)
{
    const dataset_index *files = &rows->data->store->files;
    int64_t epoch_rows = dataset_own_rows(rows->data);
    error *err = &into->failure;
    *err = (error){0};
    into->buffer.count = 0;
    /* The chunks at both ends are read whole. */
    double room = (double)into->count * (double)files->rows / (double)epoch_rows +
                  4.0 * (double)files->rows / (double)files->chunk_count;
    if (!into->buffer.row_capacity)
        row_buffer_reserve(&into->buffer, (size_t)room,
                           (size_t)(room * (double)files->entries / (double)files->rows), err);
    reserve(&into->rows, &into->row_capacity, (size_t)into->count, sizeof *into->rows, err);
    for (int64_t done = 0; done < into->count && !failed(err);) {
        int64_t position = into->first + done, first = position % epoch_rows,
                count = MIN(into->count - done, epoch_rows - first);
        read_positions(rows, position / epoch_rows, first, first + count, &into->buffer, into->rows + done,
                       err);
        rows_shuffle(into->rows + done, failed(err) ? 0 : (size_t)count, rows->seed, (uint64_t)position);
        done += count;
    }
    into->block = row_buffer_view(&into->buffer);
}

static void *read_ahead(void *self)
{
    loader *rows = self;
    pthread_mutex_lock(&rows->lock);
    while (!rows->closing) {
        prefetch_slot *next = NULL;
        for (prefetch_slot *each = rows->slots; each < rows->slots + COUNT_OF(rows->slots); each++)
            next = each->state == SLOT_WANTED && (!next || each->turn < next->turn) ? each : next;
        if (!next) {
            pthread_cond_wait(&rows->changed, &rows->lock);
            continue;
        }
        next->state = SLOT_READING;
        pthread_mutex_unlock(&rows->lock);
        fill_slot(rows, next);
        pthread_mutex_lock(&rows->lock);
        next->state = SLOT_READY;
        pthread_cond_broadcast(&rows->changed);
    }
    pthread_mutex_unlock(&rows->lock);
    return NULL;
}

/* Signals stay with the thread that acts on them. */
static void start_reader(loader *rows)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    rows->started = !pthread_create(&rows->reader, NULL, read_ahead, rows);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool holds(const prefetch_slot *some, const span *work)
{
    return some && some->state != SLOT_FREE && some->first == work->first && some->count == work->count;
}

/* The span's slot. A new span takes the place of the one that was announced longest ago. Called under the
 * lock. */
static prefetch_slot *announce(loader *rows, const span *work)
{
    prefetch_slot *slots = rows->slots, *oldest = &slots[slots[1].turn < slots[0].turn];
    if (holds(&slots[0], work) || holds(&slots[1], work))
        return &slots[holds(&slots[1], work)];
    while (oldest->state == SLOT_READING)
        pthread_cond_wait(&rows->changed, &rows->lock);
    rows->current = rows->current == oldest ? NULL : rows->current;
    oldest->state = SLOT_WANTED;
    oldest->first = work->first;
    oldest->count = work->count;
    oldest->turn = ++rows->turns;
    if (!rows->started)
        start_reader(rows);
    pthread_cond_broadcast(&rows->changed);
    return oldest;
}

void loader_expect(loader *rows, const span *work)
{
    if (!rows->span_rows || !work->count)
        return;
    pthread_mutex_lock(&rows->lock);
    announce(rows, work);
    pthread_mutex_unlock(&rows->lock);
}

static easgd_status await_slot(loader *rows, const span *work, double *read_seconds, error *err)
{
    double start = clock_seconds();
    pthread_mutex_lock(&rows->lock);
    prefetch_slot *wanted = announce(rows, work);
    while (rows->started && wanted->state != SLOT_READY)
        pthread_cond_wait(&rows->changed, &rows->lock);
    pthread_mutex_unlock(&rows->lock);
    *read_seconds += clock_seconds() - start;
    if (!rows->started)
        return fail(err, EASGD_ERR_MEMORY, "cannot start a thread to read the data");
    if (failed(&wanted->failure))
        return fail(err, wanted->failure.status, "%s", wanted->failure.message);
    rows->current = wanted;
    return EASGD_OK;
}

static batch resident_batch(const loader *rows, const span *work, size_t count, row_selection *into)
{
    const dataset *data = rows->data;
    if (into->first != work->first + work->used || into->count != count) {
        *into = (row_selection){work->first + work->used, into->rows, count};
        (rows->in_strings ? epoch_order_strings : epoch_order_rows)(rows->seed, dataset_own_rows(data),
                                                                    into->first, count, into->rows);
        for (size_t i = 0; data->subset.strata && i < count; i++)
            into->rows[i] = subset_row(&data->subset, into->rows[i]);
    }
    return (batch){&data->store->resident.block, into->rows, count};
}

batch loader_peek(loader *rows, const span *work, size_t count)
{
    if (rows->data->store->form.from_stored.values)
        return (batch){0};
    count = MIN(count, (size_t)(work->count - work->used));
    if (!rows->span_rows)
        return resident_batch(rows, work, count, &rows->peeked);
    prefetch_slot *held = rows->current;
    return holds(held, work) ? (batch){&held->block, held->rows + work->used, count} : (batch){0};
}

easgd_status loader_take(loader *rows, const span *work, size_t count, batch *out, double *read_seconds,
                         error *err)
{
    if (!rows->span_rows) {
        row_selection spare = rows->taken;
        rows->taken = rows->peeked;
        rows->peeked = spare;
        *out = resident_batch(rows, work, count, &rows->taken);
    } else if (holds(rows->current, work) || !await_slot(rows, work, read_seconds, err)) {
        *out = (batch){&rows->current->block, rows->current->rows + work->used, count};
    }
    return failed(err) ? err->status
                       : recoding_apply(&rows->data->store->form.from_stored, out, &rows->recoded, err);
}

easgd_status loader_take_own(loader *rows, int64_t step, size_t count, batch *out, double *read_seconds,
                             error *err)
{
    const host_place *place = &rows->data->store->hosts;
    int64_t turn_rows = MIN(rows->span_rows, dataset_own_rows(rows->data) / place->workers);
    int64_t steps = MAX(turn_rows / rows->batch_rows, 1), size = steps * rows->batch_rows;
    span work = {(step / steps * place->workers + place->worker) * size, size,
                 step % steps * rows->batch_rows};
    bool fresh = !holds(rows->current, &work);
    if (!loader_take(rows, &work, count, out, read_seconds, err) && fresh)
        loader_expect(rows, &(span){.first = work.first + place->workers * size, .count = size});
    return err->status;
}

void loader_free(loader *rows)
{
    if (!rows)
        return;
    pthread_mutex_lock(&rows->lock);
    rows->closing = true;
    pthread_cond_broadcast(&rows->changed);
    pthread_mutex_unlock(&rows->lock);
    if (rows->started)
        pthread_join(rows->reader, NULL);
    for (size_t i = 0; i < COUNT_OF(rows->slots); i++) {
        row_buffer_free(&rows->slots[i].buffer);
        free(rows->slots[i].rows);
    }
    recoded_rows_free(&rows->recoded);
    free(rows->taken.rows);
    free(rows->peeked.rows);
    free(rows);
}
