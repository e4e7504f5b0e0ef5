/* Moving resident rows between rank 0's host and the next. */
#include "dataset/handover.h"

handover handover_plan(const comm *world, const row_store *store, size_t memory, error *err)
{
    const host_place *place = &store->hosts;
    const dataset_index *files = &store->files;
    if (!place->local)
        return (handover){0};
    bool has_rows = files->rows > 0, balanced = has_rows == (place->workers > 0);
    comm_broadcast(world, 0, &balanced, sizeof balanced);
    if (balanced)
        return (handover){0};
    int32_t next = place->first_rank ? place->first_rank : world->size;
    comm_broadcast(world, 0, &has_rows, sizeof has_rows);
    comm_reduce(world, REDUCE_MIN, ELEMENT_I32, &next, 1);
    handover plan = {.giver = has_rows ? 0 : next,
                     .taker = has_rows ? next : 0,
                     .rows = has_rows ? files->rows : files->rows / 2,
                     .entries = files->entries};
    comm_broadcast(world, plan.giver, &plan, sizeof plan);
    bool counted = world->rank == plan.giver || world->rank == plan.taker;
    double bytes = counted ? (double)files->rows * (double)dataset_index_row_bytes(files) : 0;
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, &bytes, 1);
    if (has_rows && bytes > (double)memory)
        fail(
            err, EASGD_ERR_INPUT,
            "rank 0's host has files but no worker, and its rows do not fit in the next host's memory; start "
            "a second rank there");
    else if (bytes > (double)memory || !plan.rows)
        fail(err, EASGD_ERR_INPUT,
             "rank 0's host has workers but no files, and the next host has too %s rows to share them in "
             "memory; "
             "give it files, or start only rank 0 there",
             plan.rows ? "many" : "few");
    else
        log_note(files->rules.logs, "rank 0's host has no %s, so it %s the next host %lld rows",
                 has_rows ? "worker" : "files", has_rows ? "gives" : "takes from", (long long)plan.rows);
    comm_agree(world, err);
    return plan;
}

/* On the giver's first rank and on all the taker's. Moves `count` items from `first` of the one's array to
 * `first` of the other's. */
static void move_items(const comm *world, const comm *host, const handover *plan, const host_memory *memory,
                       const void *items, size_t first, size_t count, size_t size)
{
    char *at = (char *)memory->bytes + ((const char *)items - (const char *)memory->bytes) + first * size;
    if (world->rank == plan->giver) {
        comm_send(world, plan->taker, at, count * size);
        return;
    }
    if (world->rank == plan->taker)
        comm_receive(world, plan->giver, at, count * size);
    if (!memory->shared)
        comm_broadcast(host, 0, at, count * size);
}

/* Collective. `first` is where the rows start in this host's block. */
static void move_rows(const comm *world, const comm *host, const handover *plan, size_t first,
                      row_store *store)
{
    const host_memory *memory = &store->resident.memory;
    const row_block *block = &store->resident.block;
    bool giving = world->rank == plan->giver, taking = store->hosts.first_rank == plan->taker;
    size_t rows = (size_t)plan->rows, entry = giving || taking ? row_block_start(block, first) : 0;
    size_t given[] = {entry, giving ? row_block_start(block, first + rows) - entry : 0};
    comm_broadcast(world, plan->giver, given, sizeof given);
    if (!giving && !taking)
        return;
    move_items(world, host, plan, memory, block->values, entry, given[1], element_size(block->type));
    move_items(world, host, plan, memory, block->labels, first, rows,
               label_width(block->layout) * sizeof *block->labels);
    if (block->starts) {
        move_items(world, host, plan, memory, block->columns, entry, given[1], sizeof *block->columns);
        move_items(world, host, plan, memory, block->starts, first + 1, rows, sizeof *block->starts);
    }
    if (giving)
        return;
    int64_t *starts = (int64_t *)block->starts;
    for (size_t i = 1; starts && (!memory->shared || !host->rank) && i <= rows; i++)
        starts[first + i] += (int64_t)entry - (int64_t)given[0];
    comm_barrier(host);
}

easgd_status handover_load(const comm *world, const comm *host, const handover *plan, bool resident,
                           row_store *store, error *err)
{
    dataset_index *files = &store->files;
    bool taking = plan->rows && store->hosts.first_rank == plan->taker,
         giving = plan->rows && store->hosts.first_rank == plan->giver;
    if (resident && (files->rows || taking))
        resident_load(host, files, taking ? plan->rows : 0, taking ? plan->entries : 0, &store->resident,
                      err);
    if (comm_agree(world, err) || !plan->rows)
        return err->status;
    move_rows(world, host, plan, (size_t)(files->rows - (giving ? plan->rows : 0)), store);
    if (giving || taking) {
        files->rows += taking ? plan->rows : -plan->rows;
        store->resident.block.count = (size_t)files->rows;
        files->entries = (int64_t)row_block_start(&store->resident.block, (size_t)files->rows);
    }
    if (giving && !files->rows) {
        host_memory_free(&store->resident.memory);
        store->resident.block = (row_block){0};
    }
    return EASGD_OK;
}
