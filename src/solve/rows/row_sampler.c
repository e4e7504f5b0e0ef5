/* Rows are drawn a batch ahead: first the rank that owns each, then the row within that rank. */
#include "solve/rows/row_sampler.h"

#include "base/memory.h"
#include "base/random.h"
#include <string.h>

/* Entries in a batch, and how many rows ahead of its use a row is fetched. */
enum { BATCH_ENTRIES = 1 << 17, MOST_BATCH_ROWS = 1 << 14, FETCH_AHEAD = 8 };

/* Walker's alias method: a uniform slot gives its own number with chance `keep`, and otherwise `other`. */
typedef struct alias_table {
    size_t count;
    struct slot {
        double keep;
        size_t other;
    } * slots;
    double total; /* of the weights */
} alias_table;

struct row_sampler {
    const linear_system *system;
    bool by_norm, cyclic;
    alias_table rows, ranks;
    random_stream row_draws, rank_draws; /* the second is the same on all ranks */
    size_t *rank_rows;
    size_t turn, turn_used, next_row; /* cyclic: the rank whose rows are due, and this rank's next row */

    size_t block, size, used;
    equation *batch;
    size_t *owners;
    row_buffer *copies; /* of each rank's rows in the batch, when there are several ranks */
};

/* The slots enter with their weights in `keep`. Two cursors pair each light slot with a heavy one. */
static void alias_finish(alias_table *table)
{
    struct slot *slots = table->slots;
    size_t count = table->count, heavy = 0;
    for (size_t i = 0; i < count; i++)
        table->total += slots[i].keep;
    for (size_t i = 0; i < count; i++)
        slots[i] = (struct slot){table->total > 0 ? slots[i].keep / table->total * (double)count : 1, i};
    for (size_t i = 0; i < count; i++)
        /* A heavy slot that turns light behind the outer cursor is served at once. */
        for (size_t light = i; light <= i && slots[light].keep < 1 && slots[light].other == light;
             light = heavy) {
            while (heavy < count && slots[heavy].keep < 1)
                heavy++;
            if (heavy == count)
                return;
            slots[light].other = heavy;
            slots[heavy].keep -= 1 - slots[light].keep;
        }
}

static size_t alias_draw(const alias_table *table, random_stream *draws)
{
    size_t slot = random_below(draws, table->count);
    return random_uniform(draws) < table->slots[slot].keep ? slot : table->slots[slot].other;
}

static const row_block *locate(const linear_system *system, size_t *row)
{
    if (*row < system->parts[PART_DATA].count)
        return &system->parts[PART_DATA];
    *row -= system->parts[PART_DATA].count;
    return &system->parts[PART_RIDGE];
}

static equation local_equation(const linear_system *system, size_t row)
{
    const row_block *block = locate(system, &row);
    return equation_at(block, row);
}

static void weigh(row_sampler *draws)
{
    const linear_system *system = draws->system;
    size_t count = system_local_rows(system);
    const pass_kernels *kernels = passes();
    for (size_t i = 0; i < draws->rows.count; i++) {
        equation row = local_equation(system, i);
        draws->rows.slots[i].keep = squared_norm_of(kernels, &row);
    }
    alias_finish(&draws->rows);
    struct slot mine = {.keep = draws->by_norm ? draws->rows.total : (double)count};
    comm_allgather(system->world, &mine, sizeof mine, draws->ranks.slots);
    comm_allgather(system->world, &count, sizeof count, draws->rank_rows);
    alias_finish(&draws->ranks);
}

easgd_status row_sampler_create(const linear_system *system, const solve_config *config, uint64_t stream,
                                row_sampler **out, error *err)
{
    size_t ranks = (size_t)system->world->size, block = (size_t)config->block;
    size_t rows = (size_t)(BATCH_ENTRIES * (double)system->rows / (system->entries + 1));
    row_sampler *draws = *out = allocate(1, sizeof *draws, err);
    if (draws) {
        *draws = (row_sampler){.system = system,
                               .by_norm = config->sampling == SAMPLING_NORM,
                               .cyclic = config->sampling == SAMPLING_CYCLIC,
                               .row_draws = random_start(config->seed, "rows", stream),
                               .rank_draws = random_start(config->seed, "ranks", 0),
                               .block = block};
        draws->used = draws->size = (MIN(rows, ranks > 1 ? MOST_BATCH_ROWS : 256) / block + 1) * block;
        draws->rows.count = draws->by_norm ? system_local_rows(system) : 0;
        draws->rows.slots = allocate(draws->rows.count, sizeof(struct slot), err);
        draws->ranks = (alias_table){.count = ranks, .slots = allocate(ranks, sizeof(struct slot), err)};
        draws->rank_rows = allocate(ranks, sizeof(size_t), err);
        draws->batch = allocate(draws->size + FETCH_AHEAD, sizeof(equation), err);
        draws->owners = allocate(draws->size, sizeof(size_t), err);
        draws->copies = allocate(ranks, sizeof(row_buffer), err);
    }
    if (comm_agree(system->world, err) != EASGD_OK || !draws)
        return err->status;
    for (size_t rank = 0; rank < ranks; rank++)
        draws->copies[rank] =
            (row_buffer){.width = system->n, .type = ELEMENT_F64, .sparse = system->sparse, .labelled = true};
    weigh(draws);
    return EASGD_OK;
}

void row_sampler_free(row_sampler *draws)
{
    if (!draws)
        return;
    for (size_t rank = 0; draws->copies && rank < draws->ranks.count; rank++)
        row_buffer_free(&draws->copies[rank]);
    free(draws->rows.slots);
    free(draws->ranks.slots);
    free(draws->rank_rows);
    free(draws->batch);
    free(draws->owners);
    free(draws->copies);
    free(draws);
}

static size_t draw_owner(row_sampler *draws)
{
    if (!draws->cyclic)
        return alias_draw(&draws->ranks, &draws->rank_draws);
    for (; draws->turn_used == draws->rank_rows[draws->turn]; draws->turn_used = 0)
        draws->turn = (draws->turn + 1) % draws->ranks.count;
    draws->turn_used++;
    return draws->turn;
}

static size_t draw_row(row_sampler *draws)
{
    size_t count = system_local_rows(draws->system);
    if (draws->cyclic)
        return draws->next_row++ % count;
    return draws->by_norm ? alias_draw(&draws->rows, &draws->row_draws)
                          : random_below(&draws->row_draws, count);
}

static void draw_together(row_sampler *draws, error *err)
{
    const comm *world = draws->system->world;
    row_buffer *mine = &draws->copies[world->rank];
    mine->count = 0;
    for (size_t k = 0; k < draws->size; k++) {
        draws->owners[k] = draw_owner(draws);
        if (draws->owners[k] != (size_t)world->rank)
            continue;
        size_t row = draw_row(draws);
        const row_block *block = locate(draws->system, &row);
        row_buffer_append(mine, &(batch){block, &(int64_t){(int64_t)row}, 1}, err);
    }
    for (int rank = 0; rank < world->size; rank++) {
        row_block rows = row_buffer_view(&draws->copies[rank]);
        if (block_broadcast(world, rank, &rows, &draws->copies[rank], err) != EASGD_OK)
            return;
        for (size_t k = 0, row = 0; k < draws->size; k++)
            if (draws->owners[k] == (size_t)rank)
                draws->batch[k] = equation_at(&rows, row++);
    }
}

const equation *row_sampler_take(row_sampler *draws, error *err)
{
    if (draws->used == draws->size && draws->ranks.total > 0) {
        if (draws->ranks.count > 1)
            draw_together(draws, err);
        for (size_t k = 0; draws->ranks.count == 1 && k < draws->size; k++)
            draws->batch[k] = local_equation(draws->system, draw_row(draws));
    }
    draws->used = draws->used == draws->size ? 0 : draws->used;
    const equation *rows = draws->batch + draws->used, *later = rows + FETCH_AHEAD;
    for (size_t k = 0; k < MIN(later->count, 64); k += 8)
        __builtin_prefetch(later->values + k);
    __builtin_prefetch(later->columns);
    draws->used += draws->block;
    return failed(err) ? NULL : rows;
}
