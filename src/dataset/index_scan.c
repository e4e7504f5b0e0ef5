/* Scanning all files with all ranks, and giving every rank the joined findings. */
#include "base/memory.h"
#include "data/holdout.h"
#include "data/input_limits.h"
#include "dataset/index.h"
#include "formats/table/kept_runs.h"
#include <string.h>

enum { SMALLEST_DIVIDED_BYTES = 1 << 20 };

void scan_result_free(scan_result *found, size_t columns)
{
    for (size_t j = 0; found->columns && j < columns; j++)
        tally_free(&found->columns[j]);
    tally_free(&found->labels);
    free(found->columns);
    free(found->chunks);
    *found = (scan_result){0};
}

static bool is_divided(const comm *world, const source *from)
{
    return world->size > 1 && from->format->divisible && from->file.size >= SMALLEST_DIVIDED_BYTES;
}

/* Files go to the ranks in turn. With `dividing`, every rank takes a run of the chunks of a large text. */
static void scan_my_share(const comm *world, dataset_index *files, bool dividing, scan_result *found,
                          error *err)
{
    const reading *rules = &files->rules;
    int64_t step = (int64_t)rules->chunk_bytes;
    for (size_t i = 0; i < files->source_count && !failed(err); i++) {
        source *from = &files->sources[i];
        bool owner = i % (size_t)world->size == (size_t)world->rank,
             divided = dividing && is_divided(world, from);
        int64_t steps = from->file.size / step + 1;
        int64_t start = divided ? share_start(steps, world->rank, world->size) * step : 0;
        int64_t end = (divided ? share_start(steps, world->rank + 1, world->size) : steps) * step;
        size_t first = found->chunk_count;
        if ((owner || divided) && start < end)
            from->format->scan(from, rules, start, end, found, err);
        bool counted = rules->known ? rules->data_schema.labels == LABELS_CLASSES : !rules->exact;
        if (owner && from->labels.present && counted && !failed(err))
            label_array_scan(&from->labels, rules, found, err);
        if (owner && from->weights.present && !failed(err))
            weight_array_scan(&from->weights, found, err);
        for (size_t k = first; k < found->chunk_count; k++)
            found->chunks[k].source = (int32_t)i;
        source_rest(from);
    }
}

static void pack(const scan_result *found, size_t columns, parcel *box, error *err)
{
    parcel_put(box, &found->counts, sizeof found->counts, err);
    parcel_put(box, &found->chunk_count, sizeof found->chunk_count, err);
    parcel_put(box, found->chunks, found->chunk_count * sizeof *found->chunks, err);
    tally_pack(&found->labels, box, err);
    for (size_t j = 0; j < columns; j++)
        tally_pack(&found->columns[j], box, err);
}

static void merge(scan_result *found, size_t columns, parcel *box, error *err)
{
    struct scan_counts more;
    size_t chunks;
    parcel_take(box, &more, sizeof more);
    found->counts.index_end = MAX(found->counts.index_end, more.index_end);
    found->counts.zero_indices += more.zero_indices;
    found->counts.unlabelled += more.unlabelled;
    found->counts.placeholder_labels += more.placeholder_labels;
    found->counts.empty_rows += more.empty_rows;
    found->counts.total_rows += more.total_rows;
    found->counts.decimal_commas += more.decimal_commas;
    found->counts.longest_label_list = MAX(found->counts.longest_label_list, more.longest_label_list);
    found->counts.not_one_hot |= more.not_one_hot;
    found->counts.any_weight |= more.any_weight;
    if (!*found->counts.missing_label)
        memcpy(found->counts.missing_label, more.missing_label, sizeof more.missing_label);
    parcel_take(box, &chunks, sizeof chunks);
    for (chunk part; chunks--; scan_add_chunk(found, &part, err))
        parcel_take(box, &part, sizeof part);
    tally_merge(&found->labels, box, MAX_CLASSES, err);
    for (size_t j = 0; j < columns; j++)
        tally_merge(&found->columns[j], box, MAX_LEVELS, err);
}

/* Collective, and agrees on err. The findings flow up a binary tree in rank order, and the sum comes back
 * down. */
static void join(const comm *world, size_t columns, scan_result *found, error *err)
{
    parcel box = {0};
    for (int reach = 1; reach < world->size && !failed(err); reach *= 2) {
        bool sending = world->rank % (2 * reach) == reach,
             receiving = world->rank % (2 * reach) == 0 && world->rank + reach < world->size;
        box.size = box.taken = 0;
        if (sending) {
            pack(found, columns, &box, err);
            comm_send(world, world->rank - reach, &box.size, sizeof box.size);
        } else if (receiving) {
            comm_receive(world, world->rank + reach, &box.size, sizeof box.size);
            reserve(&box.bytes, &box.capacity, box.size, 1, err);
        }
        if (comm_agree(world, err))
            break;
        if (sending) {
            comm_send(world, world->rank - reach, box.bytes, box.size);
        } else if (receiving) {
            comm_receive(world, world->rank + reach, box.bytes, box.size);
            merge(found, columns, &box, err);
        }
        comm_agree(world, err);
    }
    box.size = box.taken = 0;
    if (!world->rank && !failed(err))
        pack(found, columns, &box, err);
    comm_broadcast(world, 0, &box.size, sizeof box.size);
    reserve(&box.bytes, &box.capacity, box.size, 1, err);
    scan_result_free(found, columns);
    found->columns = allocate(columns, sizeof *found->columns, err);
    if (!comm_agree(world, err)) {
        comm_broadcast(world, 0, box.bytes, box.size);
        merge(found, columns, &box, err);
    }
    free(box.bytes);
    comm_agree(world, err);
}

void dataset_index_join_hosts(const comm *world, const comm *host, size_t columns, scan_result *found,
                              error *err)
{
    scan_result own = *found;
    found->chunks = NULL;
    found->chunk_count = found->chunk_capacity = 0;
    if (host->rank > 0) {
        scan_result_free(found, columns);
        found->columns = allocate(columns, sizeof *found->columns, err);
    }
    if (!comm_agree(world, err))
        join(world, columns, found, err);
    found->chunks = own.chunks;
    found->chunk_count = own.chunk_count;
    found->chunk_capacity = own.chunk_capacity;
}

static int compare_chunks(const void *a, const void *b)
{
    const chunk *left = a, *right = b;
    if (left->source != right->source)
        return left->source < right->source ? -1 : 1;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return (left->bytes > right->bytes) - (left->bytes < right->bytes);
}

/* Whether each chunk of text starts where the one before it ended. */
static bool is_seamless(const scan_result *found)
{
    for (size_t i = 1; i < found->chunk_count; i++) {
        const chunk *before = &found->chunks[i - 1], *part = &found->chunks[i];
        if (before->source == part->source && part->bytes && before->offset + before->bytes != part->offset)
            return false;
    }
    return true;
}

static bool try_scan(const comm *world, dataset_index *files, bool dividing, scan_result *found, error *err)
{
    size_t columns = files->rules.data_schema.column_count;
    scan_result_free(found, columns);
    found->columns = allocate(columns, sizeof *found->columns, err);
    kept_runs_restart(files->rules.kept);
    scan_my_share(world, files, dividing, found, err);
    if (!comm_agree(world, err) && world->size > 1)
        join(world, columns, found, err);
    if (!failed(err) && found->chunk_count)
        qsort(found->chunks, found->chunk_count, sizeof *found->chunks, compare_chunks);
    return !failed(err) && is_seamless(found);
}

/* A rank that starts in the middle of a text guesses that it is not inside quotes, and knows no line numbers.
 * So after a wrong guess or an error, each file is scanned from its start. */
easgd_status dataset_index_scan(const comm *world, dataset_index *files, scan_result *found, error *err)
{
    bool dividing = false;
    for (size_t i = 0; i < files->source_count; i++)
        dividing |= is_divided(world, &files->sources[i]);
    if (!dividing || !try_scan(world, files, true, found, &(error){0}))
        try_scan(world, files, false, found, err);
    return err->status;
}
