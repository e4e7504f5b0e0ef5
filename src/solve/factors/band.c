/* Numbers the columns breadth first from a far end of each connected part (Cuthill and McKee 1969), unless
 * their own order is as good. Rank 0 does it, from the positions of all entries and none of their values. */
#include "solve/factors/band.h"

#include "base/memory.h"
#include <string.h>

/* A band this narrow is not worth improving; and rank 0 takes no more entries than this. */
enum { NARROW = 32, MOST_ENTRIES = 1 << 26 };

/* For each row its columns, or for each column its rows. */
typedef struct lists {
    int32_t *starts, *items;
} lists;

typedef struct graph {
    lists rows, columns;
    int32_t *order;
    uint8_t *row_marks, *column_marks; /* the last search that reached each */
} graph;

static size_t bandwidth(const linear_system *system, const int32_t *places)
{
    int32_t widest = 0;
    for (size_t i = 0; i < system->parts[PART_DATA].count; i++) {
        equation row = equation_at(&system->parts[PART_DATA], i);
        int32_t low = INT32_MAX, high = 0;
        for (size_t k = 0; k < row.count; k++) {
            low = MIN(low, places[row.columns[k]]);
            high = MAX(high, places[row.columns[k]]);
        }
        widest = MAX(widest, high - low);
    }
    comm_reduce(system->world, REDUCE_MAX, ELEMENT_I32, &widest, 1);
    return (size_t)widest;
}

/* On the other ranks, `rows` only holds the lengths of their own. */
static void gather_rows(const linear_system *system, lists *rows)
{
    const comm *world = system->world;
    const row_block *data = &system->parts[PART_DATA];
    size_t sizes[2] = {data->count, 0};
    for (size_t i = 0; i < data->count; i++)
        sizes[1] += (size_t)(rows->starts[i + 1] = (int32_t)equation_at(data, i).count);
    const int32_t *columns = data->count > 0 ? equation_at(data, 0).columns : rows->starts;
    if (world->rank > 0) {
        comm_send(world, 0, sizes, sizeof sizes);
        comm_send(world, 0, rows->starts + 1, sizes[0] * sizeof(int32_t));
        comm_send(world, 0, columns, sizes[1] * sizeof(int32_t));
        return;
    }
    memcpy(rows->items, columns, sizes[1] * sizeof(int32_t));
    for (int rank = 1; rank < world->size; rank++) {
        size_t theirs[2];
        comm_receive(world, rank, theirs, sizeof theirs);
        comm_receive(world, rank, rows->starts + 1 + sizes[0], theirs[0] * sizeof(int32_t));
        comm_receive(world, rank, rows->items + sizes[1], theirs[1] * sizeof(int32_t));
        sizes[0] += theirs[0];
        sizes[1] += theirs[1];
    }
    for (size_t i = 0; i < system->rows; i++)
        rows->starts[i + 1] += rows->starts[i];
}

/* Each column's start first stands at its end, and moves down as its rows are filled in. */
static void list_columns(graph *g, size_t rows, size_t n)
{
    int32_t *starts = g->columns.starts;
    for (int32_t k = 0; k < g->rows.starts[rows]; k++)
        starts[g->rows.items[k]]++;
    for (size_t j = 0; j < n; j++)
        starts[j + 1] += starts[j];
    for (size_t i = rows; i-- > 0;)
        for (int32_t k = g->rows.starts[i]; k < g->rows.starts[i + 1]; k++)
            g->columns.items[--starts[g->rows.items[k]]] = (int32_t)i;
}

/* Writes the columns connected to `root` into the order from `first` on. Returns where they end. */
static size_t search(graph *g, int32_t root, size_t first, uint8_t mark)
{
    size_t end = first;
    g->order[end++] = root;
    g->column_marks[root] = mark;
    for (size_t next = first; next < end; next++)
        for (int32_t e = g->columns.starts[g->order[next]]; e < g->columns.starts[g->order[next] + 1]; e++) {
            int32_t row = g->columns.items[e];
            for (int32_t k = g->rows.starts[row]; g->row_marks[row] != mark && k < g->rows.starts[row + 1];
                 k++)
                if (g->column_marks[g->rows.items[k]] != mark) {
                    g->column_marks[g->rows.items[k]] = mark;
                    g->order[end++] = g->rows.items[k];
                }
            g->row_marks[row] = mark;
        }
    return end;
}

static void number_columns(graph *g, size_t n, int32_t *places)
{
    for (size_t j = 0, first = 0; j < n; j++) {
        if (g->column_marks[j])
            continue;
        size_t end = search(g, (int32_t)j, first, 1);
        search(g, g->order[end - 1], first, 2);
        first = search(g, g->order[end - 1], first, 3);
    }
    for (size_t k = 0; k < n; k++)
        places[g->order[k]] = (int32_t)k;
}

static void reorder(const linear_system *system, int32_t *places, error *err)
{
    const comm *world = system->world;
    bool chief = world->rank == 0;
    size_t rows = chief ? system->rows : system->parts[PART_DATA].count;
    size_t entries = chief ? (size_t)system->entries : 0, n = chief ? system->n : 0;
    graph g = {.rows = {allocate(rows + 1, sizeof(int32_t), err), allocate(entries, sizeof(int32_t), err)},
               .columns = {allocate(n + 1, sizeof(int32_t), err), allocate(entries, sizeof(int32_t), err)},
               .order = allocate(n, sizeof(int32_t), err),
               .row_marks = allocate(rows, 1, err),
               .column_marks = allocate(n, 1, err)};
    if (comm_agree(world, err) == EASGD_OK) {
        gather_rows(system, &g.rows);
        if (chief) {
            list_columns(&g, rows, n);
            number_columns(&g, n, places);
        }
        comm_broadcast(world, 0, places, system->n * sizeof *places);
    }
    void *arrays[] = {g.rows.starts, g.rows.items, g.columns.starts, g.columns.items,
                      g.order,       g.row_marks,  g.column_marks};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}

static void keep_order(size_t n, int32_t *places)
{
    for (size_t j = 0; j < n; j++)
        places[j] = (int32_t)j;
}

size_t band_find(const linear_system *system, int32_t *places, error *err)
{
    keep_order(system->n, places);
    size_t given = bandwidth(system, places);
    if (given <= NARROW || system->entries > MOST_ENTRIES || system->rows > MOST_ENTRIES)
        return given;
    reorder(system, places, err);
    size_t found = bandwidth(system, places);
    if (found >= given)
        keep_order(system->n, places);
    return MIN(found, given);
}
