/* A linear system whose rows are spread over ranks. */
#include "solve/system.h"

#include "base/memory.h"
#include "base/random.h"
#include <cblas.h>
#include <math.h>
#include <string.h>

static void make_ridge_rows(linear_system *system, error *err)
{
    row_buffer *rows = &system->storage[PART_RIDGE];
    *rows = (row_buffer){.width = system->n, .type = ELEMENT_F64, .sparse = true, .labelled = true};
    if (row_buffer_reserve(rows, system->penalised, system->penalised, err) != EASGD_OK)
        return;
    rows->count = system->penalised;
    rows->starts[0] = 0;
    for (size_t j = 0; j < rows->count; j++) {
        ((double *)rows->values)[j] = sqrt(system->ridge);
        rows->columns[j] = (int32_t)j;
        rows->starts[j + 1] = (int64_t)j + 1;
        rows->labels[j] = 0;
    }
    system->parts[PART_RIDGE] = row_buffer_view(rows);
}

easgd_status system_set_ridge(linear_system *system, double ridge, error *err)
{
    row_buffer_free(&system->storage[PART_RIDGE]);
    system->parts[PART_RIDGE] = (row_block){0};
    system->ridge = ridge;
    if (ridge > 0 && system->penalised > 0 && system->world->rank == system->world->size - 1)
        make_ridge_rows(system, err);
    return comm_agree(system->world, err);
}

easgd_status system_create(const comm *world, const row_block *data, double ridge, size_t penalised,
                           linear_system *out, error *err)
{
    *out = (linear_system){.world = world, .parts = {*data}, .n = data->width, .penalised = penalised};
    out->scratch = allocate((size_t)4 * LANE_COUNT * (out->n + 1), sizeof(double), err);
    struct share {
        size_t rows, entries, sparse;
    } mine = {data->count, data->count * data->width, data->starts != NULL};
    struct share *all = allocate((size_t)world->size, sizeof mine, err);
    if (data->starts && data->count > 0)
        mine.entries = (size_t)(data->starts[data->count] - data->starts[0]);
    if (system_set_ridge(out, ridge, err) == EASGD_OK) {
        comm_allgather(world, &mine, sizeof mine, all);
        for (int rank = 0; rank < world->size; rank++) {
            out->first_row += rank < world->rank ? all[rank].rows : 0;
            out->rows += all[rank].rows;
            out->entries += (double)all[rank].entries;
            out->sparse |= all[rank].sparse != 0;
        }
    }
    out->observations = out->rows;
    free(all);
    return err->status;
}

easgd_status system_take_sides(linear_system *system, const row_block *rows, error *err)
{
    if (label_count(rows->layout) == 1 || !(system->selected = allocate(rows->count, sizeof(double), err)))
        return err->status;
    system->sides = *rows;
    system->parts[PART_DATA].labels = system->selected;
    system->parts[PART_DATA].layout = (label_layout){0};
    system_select_side(system, 0);
    return EASGD_OK;
}

void system_select_side(const linear_system *system, size_t side)
{
    for (size_t i = 0; i < system->sides.count; i++)
        system->selected[i] = row_labels(&system->sides, i)[side];
}

/* `places` has the new number of each column, or -1. */
static void copy_columns(const row_block *data, const int32_t *places, const double *x, row_buffer *out,
                         error *err)
{
    size_t entries = 0;
    for (size_t i = 0; out->sparse && i < data->count; i++) {
        equation row = equation_at(data, i);
        for (size_t k = 0; k < row.count; k++)
            entries += places[row.columns[k]] >= 0;
    }
    if (row_buffer_reserve(out, MAX(data->count, 1), entries, err) != EASGD_OK)
        return;
    double *values = out->values;
    for (size_t used = 0; out->count < data->count; out->count++) {
        equation row = equation_at(data, out->count);
        for (size_t k = 0; k < row.count; k++) {
            size_t j = row.columns ? (size_t)row.columns[k] : k;
            if (places[j] < 0) {
                row.target -= row.values[k] * x[j];
                continue;
            }
            if (out->sparse)
                out->columns[used] = places[j];
            values[used++] = row.values[k];
        }
        out->labels[out->count] = row.target;
        if (out->sparse)
            out->starts[out->count + 1] = (int64_t)used;
    }
}

easgd_status system_restrict(const linear_system *whole, const bool *kept, const double *x,
                             linear_system *out, error *err)
{
    row_buffer copy = {.type = ELEMENT_F64, .sparse = whole->sparse, .labelled = true};
    int32_t *places = allocate(whole->n, sizeof *places, err);
    size_t penalised = 0;
    for (size_t j = 0; places && j < whole->n; j++) {
        places[j] = kept[j] ? (int32_t)copy.width++ : -1;
        penalised += kept[j] && j < whole->penalised;
    }
    if (places)
        copy_columns(&whole->parts[PART_DATA], places, x, &copy, err);
    free(places);
    row_block view = row_buffer_view(&copy);
    system_create(whole->world, &view, penalised > 0 ? whole->ridge : 0, penalised, out, err);
    out->storage[PART_DATA] = copy;
    out->observations = whole->observations;
    return err->status;
}

easgd_status system_sample(const linear_system *whole, size_t rows, uint64_t seed, linear_system *out,
                           error *err)
{
    const row_block *data = whole->selected ? &whole->sides : &whole->parts[PART_DATA];
    size_t stride = MAX(whole->rows / rows, 1), count = data->count / stride;
    random_stream draws = random_start(seed, "sample", (uint64_t)whole->world->rank);
    row_buffer copy = {.width = whole->n,
                       .type = ELEMENT_F64,
                       .sparse = whole->sparse,
                       .labelled = true,
                       .layout = data->layout};
    int64_t *chosen = allocate(count, sizeof *chosen, err);
    for (size_t k = 0; chosen && k < count; k++)
        chosen[k] = (int64_t)(k * stride + random_below(&draws, stride));
    if (chosen)
        row_buffer_append(&copy, &(batch){data, chosen, count}, err);
    free(chosen);
    row_block view = row_buffer_view(&copy);
    system_create(whole->world, &view, 0, 0, out, err);
    out->storage[PART_DATA] = copy;
    system_take_sides(out, &view, err);
    comm_agree(whole->world, err);
    return err->status;
}

void system_free(linear_system *system)
{
    for (int part = 0; part < PART_COUNT; part++)
        row_buffer_free(&system->storage[part]);
    free(system->selected);
    free(system->scratch);
    *system = (linear_system){0};
}

row_block block_slice(const row_block *block, size_t first, size_t count)
{
    row_block slice = *block;
    slice.count = count;
    slice.labels = block->labels ? row_labels(block, first) : NULL;
    if (block->starts)
        slice.starts += first;
    else
        slice.values = (const double *)block->values + first * block->width;
    return slice;
}

easgd_status block_broadcast(const comm *world, int owner, row_block *block, row_buffer *received, error *err)
{
    struct {
        size_t rows, first, entries;
    } size = {block->count, 0, block->count * block->width};
    bool sending = world->rank == owner;
    if (sending && block->starts && block->count > 0) {
        size.first = (size_t)block->starts[0];
        size.entries = (size_t)block->starts[block->count] - size.first;
    }
    comm_broadcast(world, owner, &size, sizeof size);
    if (!sending) {
        received->count = 0;
        row_buffer_reserve(received, MAX(size.rows, 1), MAX(size.entries, 1), err);
        received->count = failed(err) ? 0 : size.rows;
        *block = row_buffer_view(received);
    }
    if (comm_agree(world, err) != EASGD_OK || size.rows == 0)
        return err->status;
    size_t first = sending ? size.first : 0;
    comm_broadcast(world, owner, (double *)block->values + first, size.entries * sizeof(double));
    comm_broadcast(world, owner, (double *)block->labels,
                   size.rows * label_width(block->layout) * sizeof(double));
    if (received->sparse) {
        comm_broadcast(world, owner, (int32_t *)block->columns + first, size.entries * sizeof(int32_t));
        comm_broadcast(world, owner, (int64_t *)block->starts, (size.rows + 1) * sizeof(int64_t));
        for (size_t i = 0; !sending && i <= size.rows; i++)
            received->starts[i] -= (int64_t)size.first;
    }
    return EASGD_OK;
}

/* The scratch holds the kernels' own, then v with `keep`, then w with the squares: each one message. */
double system_pass(const linear_system *system, fused_pass *pass)
{
    size_t size = LANE_COUNT * system->n;
    double *input = system->scratch + 2 * size, *output = input + size + LANE_COUNT;
    memcpy(input, pass->v, size * sizeof *input);
    memcpy(input + size, pass->keep, sizeof pass->keep);
    comm_broadcast(system->world, 0, input, (size + LANE_COUNT) * sizeof *input);
    memset(output, 0, size * sizeof *output);
    fused_pass local = {.v = input, .w = output, .u = pass->u, .restart = pass->restart};
    memcpy(local.keep, input + size, sizeof local.keep);
    for (int part = 0; part < PART_COUNT; part++) {
        const row_block *block = &system->parts[part];
        if (block->count > 0)
            passes()->fused(block, &local, system->scratch);
        if (local.u)
            local.u += LANE_COUNT * block->count;
        if (part == PART_DATA)
            output[size + LANE_COUNT] = local.squares[LANE_SYSTEM];
    }
    memcpy(output + size, local.squares, sizeof local.squares);
    comm_reduce(system->world, REDUCE_SUM, ELEMENT_F64, output, size + LANE_COUNT + 1);
    memcpy(pass->w, output, size * sizeof *output);
    memcpy(pass->squares, output + size, sizeof pass->squares);
    return output[size + LANE_COUNT];
}

/* The ranks' sums cancel near the solution, so they too are added in twice the precision. */
static residual_norms extended_gradient(const linear_system *system, const double *x, double *u,
                                        double *gradient)
{
    size_t n = system->n, bytes = n * sizeof *x;
    double *mine = system->scratch, *theirs = mine + 2 * n, *lost = theirs + 2 * n, squares[PART_COUNT];
    memcpy(theirs, x, bytes);
    comm_broadcast(system->world, 0, theirs, bytes);
    memset(mine, 0, 2 * bytes);
    for (int part = 0; part < PART_COUNT; part++) {
        squares[part] = passes()->extended(&system->parts[part], theirs, u, mine, mine + n);
        u = u ? u + LANE_COUNT * system->parts[part].count : NULL;
    }
    comm_reduce(system->world, REDUCE_SUM, ELEMENT_F64, squares, PART_COUNT);
    memset(gradient, 0, bytes);
    memset(lost, 0, bytes);
    for (int rank = 0; rank < system->world->size; rank++) {
        double *sums = rank == system->world->rank ? mine : theirs;
        comm_broadcast(system->world, rank, sums, 2 * bytes);
        for (size_t j = 0; j < n; j++) {
            lost[j] += sums[n + j];
            gradient[j] = add_exactly(gradient[j], sums[j], &lost[j]);
        }
    }
    for (size_t j = 0; j < n; j++)
        gradient[j] += lost[j];
    return (residual_norms){sqrt(squares[PART_DATA]), sqrt(squares[PART_DATA] + squares[PART_RIDGE])};
}

residual_norms system_gradient(const linear_system *system, const double *x, bool extended, double *u,
                               double *gradient)
{
    if (extended)
        return extended_gradient(system, x, u, gradient);
    /* The kernels' scratch is free before a pass has copied v, and after it has summed w. */
    double *lanes = system->scratch;
    memcpy(lanes, x, system->n * sizeof *x);
    memset(lanes + system->n, 0, system->n * sizeof *x);
    fused_pass pass = {.v = lanes, .w = lanes, .u = u, .restart = true, .keep = {-1}};
    double data = system_pass(system, &pass);
    memcpy(gradient, lanes, system->n * sizeof *x);
    return (residual_norms){sqrt(data), sqrt(pass.squares[LANE_SYSTEM])};
}

void system_column_norms(const linear_system *system, double *norms)
{
    memset(norms, 0, system->n * sizeof *norms);
    for (int part = 0; part < PART_COUNT; part++)
        if (system->parts[part].count > 0)
            passes()->add_column_squares(&system->parts[part], norms);
    comm_reduce(system->world, REDUCE_SUM, ELEMENT_F64, norms, system->n);
    for (size_t j = 0; j < system->n; j++)
        norms[j] = sqrt(norms[j]);
}

double system_pass_cost(const linear_system *system)
{
    double reading = system->entries * (system->sparse ? 1 : 0.3) + 3 * (double)system->rows;
    double waiting = 2e5 * log2(system->world->size); /* for the several collective calls of an iteration */
    return reading / system->world->size + 12 * (double)system->n + 2000 + waiting;
}

bool agreed(const comm *world, bool condition)
{
    comm_broadcast(world, 0, &condition, sizeof condition);
    return condition;
}

/* dnrm2 is several times slower, so it runs only where squares may have left the range of a double. */
double vector_norm(size_t n, const double *x)
{
    double squares = cblas_ddot((int)n, x, 1, x, 1);
    return squares > 1e-280 && squares < 1e280 ? sqrt(squares) : cblas_dnrm2((int)n, x, 1);
}
