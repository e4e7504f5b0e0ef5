/* Surveying all files with all ranks, and giving every rank the joined findings. */
#include "base/memory.h"
#include "data/holdout.h"
#include "data/input_limits.h"
#include "dataset/index.h"
#include <string.h>

enum { SMALLEST_DIVIDED_BYTES = 1 << 20 };

void survey_free(survey *found, size_t columns)
{
    for (size_t j = 0; found->columns && j < columns; j++)
        tally_free(&found->columns[j]);
    tally_free(&found->labels);
    free(found->columns);
    free(found->pieces);
    *found = (survey){0};
}

static bool is_divided(const comm *world, const source *from)
{
    return world->size > 1 && from->format->divisible && from->file.size >= SMALLEST_DIVIDED_BYTES;
}

/* Files go to the ranks in turn. With `dividing`, every rank takes a run of the pieces of a large text. */
static void survey_my_share(const comm *world, dataset_index *files, bool dividing, survey *found, error *err)
{
    const reading *rules = &files->rules;
    int64_t step = (int64_t)rules->piece_bytes;
    for (size_t i = 0; i < files->source_count && !failed(err); i++) {
        source *from = &files->sources[i];
        bool owner = i % (size_t)world->size == (size_t)world->rank,
             divided = dividing && is_divided(world, from);
        int64_t steps = from->file.size / step + 1;
        int64_t start = divided ? share_start(steps, world->rank, world->size) * step : 0;
        int64_t end = (divided ? share_start(steps, world->rank + 1, world->size) : steps) * step;
        size_t first = found->piece_count;
        if ((owner || divided) && start < end)
            from->format->survey(from, rules, start, end, found, err);
        bool counted = rules->known ? rules->layout.labels == LABELS_CLASSES : !rules->exact;
        if (owner && from->labels.present && counted && !failed(err))
            label_array_survey(&from->labels, rules, &found->labels, err);
        for (size_t k = first; k < found->piece_count; k++)
            found->pieces[k].source = (int32_t)i;
        source_rest(from);
    }
}

static void pack(const survey *found, size_t columns, parcel *box, error *err)
{
    parcel_put(box, &found->counts, sizeof found->counts, err);
    parcel_put(box, &found->piece_count, sizeof found->piece_count, err);
    parcel_put(box, found->pieces, found->piece_count * sizeof *found->pieces, err);
    tally_pack(&found->labels, box, err);
    for (size_t j = 0; j < columns; j++)
        tally_pack(&found->columns[j], box, err);
}

static void merge(survey *found, size_t columns, parcel *box, error *err)
{
    struct survey_counts more;
    size_t pieces;
    parcel_take(box, &more, sizeof more);
    found->counts.index_end = MAX(found->counts.index_end, more.index_end);
    found->counts.zero_indices += more.zero_indices;
    found->counts.unlabelled += more.unlabelled;
    found->counts.placeholder_labels += more.placeholder_labels;
    found->counts.empty_rows += more.empty_rows;
    found->counts.total_rows += more.total_rows;
    found->counts.decimal_commas += more.decimal_commas;
    if (!*found->counts.missing_label)
        memcpy(found->counts.missing_label, more.missing_label, sizeof more.missing_label);
    parcel_take(box, &pieces, sizeof pieces);
    for (piece part; pieces--; survey_add_piece(found, &part, err))
        parcel_take(box, &part, sizeof part);
    tally_merge(&found->labels, box, MAX_CLASSES, err);
    for (size_t j = 0; j < columns; j++)
        tally_merge(&found->columns[j], box, MAX_LEVELS, err);
}

/* Collective, and agrees on err. The findings flow up a binary tree in rank order, and the sum comes back
 * down. */
static void join(const comm *world, size_t columns, survey *found, error *err)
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
    survey_free(found, columns);
    found->columns = allocate(columns, sizeof *found->columns, err);
    if (!comm_agree(world, err)) {
        comm_broadcast(world, 0, box.bytes, box.size);
        merge(found, columns, &box, err);
    }
    free(box.bytes);
    comm_agree(world, err);
}

static int compare_pieces(const void *a, const void *b)
{
    const piece *left = a, *right = b;
    if (left->source != right->source)
        return left->source < right->source ? -1 : 1;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return (left->bytes > right->bytes) - (left->bytes < right->bytes);
}

/* Whether each piece of text starts where the one before it ended. */
static bool is_seamless(const survey *found)
{
    for (size_t i = 1; i < found->piece_count; i++) {
        const piece *before = &found->pieces[i - 1], *part = &found->pieces[i];
        if (before->source == part->source && part->bytes && before->offset + before->bytes != part->offset)
            return false;
    }
    return true;
}

static bool try_survey(const comm *world, dataset_index *files, bool dividing, survey *found, error *err)
{
    size_t columns = files->rules.layout.column_count;
    survey_free(found, columns);
    found->columns = allocate(columns, sizeof *found->columns, err);
    survey_my_share(world, files, dividing, found, err);
    if (!comm_agree(world, err) && world->size > 1)
        join(world, columns, found, err);
    if (!failed(err) && found->piece_count)
        qsort(found->pieces, found->piece_count, sizeof *found->pieces, compare_pieces);
    return !failed(err) && is_seamless(found);
}

/* A rank that starts in the middle of a text guesses that it is not inside quotes, and knows no line numbers.
 * So after a wrong guess or an error, each file is surveyed from its start. */
easgd_status dataset_index_scan(const comm *world, dataset_index *files, survey *found, error *err)
{
    bool dividing = false;
    for (size_t i = 0; i < files->source_count; i++)
        dividing |= is_divided(world, &files->sources[i]);
    if (!dividing || !try_survey(world, files, true, found, &(error){0}))
        try_survey(world, files, false, found, err);
    return err->status;
}
