/* A linear system whose rows are spread over ranks, and the passes over it. Vectors of the columns' length
 * are whole on every rank. */
#pragma once

#include "comm/comm.h"
#include "data/row_buffer.h"
#include "solve/passes.h"

/* The ridge term is rows of its own, sqrt(ridge) I with b = 0, so that no method treats it apart. */
enum { PART_DATA, PART_RIDGE, PART_COUNT };

typedef struct linear_system {
    const comm *world;
    row_block parts[PART_COUNT]; /* this rank's rows; either part may have none */
    size_t n;                    /* columns */
    size_t rows, first_row;      /* of the data: on all ranks together, and on the ranks before this one */
    double entries;              /* of the data, on all ranks together */
    bool sparse;
    double ridge;        /* the weight of |x|^2 beside |A x - b|^2 */
    size_t penalised;    /* the leading columns that the ridge applies to */
    size_t observations; /* the rows whose weight is not zero */
    row_block sides;     /* with several right-hand sides: the data, with all of them as its labels */
    double *selected;    /* and b, a copy of one of those */
    double *scratch;     /* 4 x LANE_COUNT x n, and a few more */
    row_buffer storage[PART_COUNT]; /* behind the parts, where the system owns them */
} linear_system;

/* Collective, and agrees on err. Views `data`, which is float64 and must outlive the system. */
easgd_status system_create(const comm *world, const row_block *data, double ridge, size_t penalised,
                           linear_system *out, error *err);

/* Collective, and agrees on err. */
easgd_status system_set_ridge(linear_system *system, double ridge, error *err);

/* Not collective. Gives the system the several right-hand sides that are the labels of `rows`, which are its
 * own rows, and makes the first one b. */
easgd_status system_take_sides(linear_system *system, const row_block *rows, error *err);

/* Makes that right-hand side b, if there are several. */
void system_select_side(const linear_system *system, size_t side);

static inline size_t system_side_count(const linear_system *system)
{
    return label_count(system->sides.layout);
}

/* Collective, and agrees on err. A copy of the columns that are `kept`. The others have their values in x,
 * and move over to b. */
easgd_status system_restrict(const linear_system *whole, const bool *kept, const double *x,
                             linear_system *out, error *err);

/* Collective, and agrees on err. A copy of about `rows` rows of the data, drawn evenly from all of them. */
easgd_status system_sample(const linear_system *whole, size_t rows, uint64_t seed, linear_system *out,
                           error *err);

/* Collective, and agrees on err. A copy of A^T with no b, and with the same ridge on all of its columns. */
easgd_status system_transpose(const linear_system *whole, linear_system *out, error *err);

/* A zeroed one is allowed. */
void system_free(linear_system *system);

static inline size_t system_local_rows(const linear_system *system)
{
    return system->parts[PART_DATA].count + system->parts[PART_RIDGE].count;
}

/* `count` rows of a block, from `first`. */
row_block block_slice(const row_block *block, size_t first, size_t count);

/* Collective, and agrees on err. On the other ranks *block becomes a view of the owner's rows, which replace
 * those in `received`: a labelled buffer of the same layout. */
easgd_status block_broadcast(const comm *world, int owner, row_block *block, row_buffer *received,
                             error *err);

/* Collective. A fused pass over all rows, which sets w and squares. Returns the data's share of the system
 * lane's squares. */
double system_pass(const linear_system *system, fused_pass *pass);

typedef struct residual_norms {
    double data, whole; /* without and with the ridge rows */
} residual_norms;

/* Collective. gradient = A^T (A x - b), in twice the precision if `extended`. u, which may be NULL, gets
 * A x - b for this rank's rows as a fused pass lays it out. */
residual_norms system_gradient(const linear_system *system, const double *x, bool extended, double *u,
                               double *gradient);

/* Collective. */
void system_column_norms(const linear_system *system, double *norms);

/* Rough nanoseconds of one pass. Like every cost here it comes from sizes alone, so runs repeat. */
double system_pass_cost(const linear_system *system);

/* Collective. Rank 0's value of a condition on computed numbers, whose last bits may differ between hosts. */
bool agreed(const comm *world, bool condition);

double vector_norm(size_t n, const double *x);
