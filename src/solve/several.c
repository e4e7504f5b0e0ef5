/* Right-hand sides that share a factor and their passes. */
#include "solve/several.h"

#include "base/memory.h"
#include "kernel/exchange.h"
#include "solve/block_pass.h"
#include "solve/methods.h"
#include <cblas.h>
#include <math.h>
#include <string.h>

enum { MOST_SHARED_CORRECTIONS = 5, SAMPLE_CORRECTIONS = 3 };

/* Solvers of consecutive right-hand sides. */
typedef struct side_group {
    solver *leader, *members; /* the leader counts the passes, and may be the first member */
    size_t count, stride, n;
    double *v, *sums, *u;       /* of a pass; `sums` has the squares and then W */
    double *points, *gradients; /* count x n each: the input of a pass and its output */
    residual_norms *norms;
    bool *open; /* the members that are being served */
} side_group;

static easgd_status group_create(solver *leader, solver *members, size_t count, side_group *out, error *err)
{
    size_t n = leader->system->n, stride = (count + SIDE_PADDING - 1) / SIDE_PADDING * SIDE_PADDING;
    *out = (side_group){.leader = leader,
                        .members = members,
                        .count = count,
                        .stride = stride,
                        .n = n,
                        .v = allocate(n * stride, sizeof(double), err),
                        .sums = allocate((n + 1) * stride, sizeof(double), err),
                        .u = allocate(SIDE_PANEL_ROWS * stride, sizeof(double), err),
                        .points = allocate(count * n, sizeof(double), err),
                        .gradients = allocate(count * n, sizeof(double), err),
                        .norms = allocate(count, sizeof(residual_norms), err),
                        .open = allocate(count, sizeof(bool), err)};
    for (size_t k = 0; out->open && k < count; k++)
        out->open[k] = !members[k].stop;
    return comm_agree(leader->system->world, err);
}

static void group_free(side_group *group)
{
    void *arrays[] = {group->v,         group->sums,  group->u,   group->points,
                      group->gradients, group->norms, group->open};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}

/* The terms of a pass. Each that is left out saves its share of the work. */
enum { WITH_POINTS = 1, WITH_SIDES = 2, WITH_GRADIENTS = 4, WITH_ALL = 7 };

/* Collective. For each member: the norms of A point - b, and A^T times that. */
static void group_pass(side_group *group, const linear_system *system, int terms)
{
    size_t n = group->n, stride = group->stride, sums = (terms & WITH_GRADIENTS ? n + 1 : 1) * stride;
    for (size_t k = 0; k < group->count; k++)
        cblas_dcopy((int)n, group->points + k * n, 1, group->v + k, (int)stride);
    comm_broadcast(system->world, 0, group->v, n * stride * sizeof(double));
    memset(group->sums, 0, sums * sizeof(double));
    const row_block *rows = &system->sides;
    block_pass pass = {.count = group->count,
                       .stride = stride,
                       .v = terms & WITH_POINTS ? group->v : NULL,
                       .b =
                           terms & WITH_SIDES && rows->count > 0 ? rows->labels + group->members->side : NULL,
                       .b_stride = label_width(rows->layout),
                       .w = terms & WITH_GRADIENTS ? group->sums + stride : NULL,
                       .squares = group->sums,
                       .u = group->u};
    CHOOSE_VARIANT_F64(block_passes)->pass(rows, &pass);
    comm_reduce(system->world, REDUCE_SUM, ELEMENT_F64, group->sums, sums);
    for (size_t k = 0; k < group->count; k++) {
        const double *point = group->points + k * n;
        double norm = sqrt(group->sums[k]), *gradient = group->gradients + k * n;
        group->norms[k] =
            (residual_norms){norm, hypot(norm, sqrt(system->ridge) * vector_norm(system->penalised, point))};
        if (!pass.w)
            continue;
        cblas_dcopy((int)n, pass.w + k, (int)stride, gradient, 1);
        cblas_daxpy((int)system->penalised, system->ridge, point, 1, gradient, 1);
    }
}

/* A pass at the members' own x. */
static void pass_at_members(side_group *group, const linear_system *system, int terms)
{
    for (size_t k = 0; k < group->count; k++)
        memcpy(group->points + k * group->n, group->members[k].x, group->n * sizeof(double));
    group_pass(group, system, terms);
}

/* Collective. Gives every rank the choice of rank 0, and returns whether any member is open. */
static bool agree_on_open(side_group *group)
{
    comm_broadcast(group->leader->system->world, 0, group->open, group->count * sizeof(bool));
    return memchr(group->open, true, group->count) != NULL;
}

/* Collective. Counts a pass, unless a limit or a signal has come. The leader's own result stands. */
static bool may_pass(side_group *group)
{
    solver *leader = group->leader;
    const stop_reason *own = leader->stop;
    leader->stop = NULL;
    bool going = solver_may_continue(leader);
    for (size_t k = 0; !going && k < group->count; k++)
        if (!group->members[k].stop)
            group->members[k].stop = leader->stop;
    leader->stop = own;
    if (going)
        solver_count_pass(leader);
    return going;
}

/* The open members start from zero, with what is known of A. Leaves their gradients. */
static void start_members(side_group *group, const linear_system *system, const accuracy_estimate *known)
{
    for (size_t k = 0; k < group->count; k++) {
        if (!group->open[k])
            continue;
        memset(group->members[k].x, 0, group->n * sizeof(double));
        group->members[k].estimate = *known;
        solver_forget(&group->members[k]);
    }
    group_pass(group, system, WITH_SIDES | WITH_GRADIENTS);
}

static void correct_members(side_group *group, const factor *f, double defect)
{
    for (size_t k = 0; k < group->count; k++)
        if (group->open[k])
            refine_once(&group->members[k], f, defect, group->norms[k], group->gradients + k * group->n);
}

/* Collective. Settles the members whose whole estimate is within that share of the tolerance. */
static void settle_members(side_group *group, double share)
{
    for (size_t k = 0; k < group->count; k++) {
        solver *s = &group->members[k];
        group->open[k] = !s->stop && s->estimate.error + s->estimate.floor <= share * s->tolerance;
    }
    agree_on_open(group);
    for (size_t k = 0; k < group->count; k++) {
        solver *s = &group->members[k];
        s->stop = group->open[k] ? &solve_settled : s->stop;
        group->open[k] = !s->stop;
    }
}

static void refine_together(side_group *group, const kept_factor *kept)
{
    const linear_system *system = group->leader->system;
    for (int round = 0; round < MOST_SHARED_CORRECTIONS; round++) {
        correct_members(group, &kept->f, kept->defect);
        if (round > 0)
            settle_members(group, 0.5);
        /* Below the floor only residuals in twice the precision help. */
        for (size_t k = 0; round > 0 && k < group->count; k++)
            group->open[k] &= group->members[k].estimate.error > group->members[k].estimate.floor;
        if (!agree_on_open(group) || !may_pass(group))
            return;
        pass_at_members(group, system, WITH_ALL);
    }
}

/* As LSQR bounds it, from |N^T gradient|. */
static void estimate_from_gap(solver *s, const kept_factor *kept, double gap, double residual_norm)
{
    s->estimate.error =
        relative(1.5 * kept->norms.inverse * gap / kept->smallest, vector_norm(kept->f.n, s->x));
    s->estimate.floor = rounding_floor(&kept->f, &kept->norms, s->x, residual_norm);
}

/* What conjugate gradients keep for a member. Its direction is its point in the group. */
typedef struct side_descent {
    double *gradient;
    double gap; /* |N^T gradient| */
} side_descent;

/* Takes the step along the direction, whose product is in the group. */
static void step_member(side_group *group, size_t k, side_descent *at)
{
    int n = (int)group->n;
    double ratio = at->gap / group->norms[k].whole, share = ratio * ratio;
    cblas_daxpy(n, share, group->points + k * group->n, 1, group->members[k].x, 1);
    cblas_daxpy(n, share, group->gradients + k * group->n, 1, at->gradient, 1);
}

/* Sets the next direction. Returns whether the member should go on. */
static bool turn_member(side_group *group, size_t k, const kept_factor *kept, side_descent *at)
{
    solver *s = &group->members[k];
    double *scaled = group->gradients + k * group->n, before = at->gap;
    factor_apply_transposed(&kept->f, at->gradient, scaled);
    at->gap = vector_norm(kept->f.rank, scaled);
    factor_apply(&kept->f, scaled, scaled);
    vector_blend(ELEMENT_F64, group->n, -1, scaled, (at->gap / before) * (at->gap / before),
                 group->points + k * group->n);
    estimate_from_gap(s, kept, at->gap, 0);
    bool going = at->gap > 0 && s->estimate.error > fmax(s->tolerance / 2, s->estimate.floor);
    solver_forget(s);
    return going;
}

/* Conjugate gradients, which in exact arithmetic take the steps of LSQR. The leader's probe has found the
 * smallest singular value, so they need none. Only a recomputed gradient counts. */
static void iterate_together(side_group *group, const kept_factor *kept, error *err)
{
    const linear_system *system = group->leader->system;
    size_t n = group->n;
    side_descent *states = allocate(group->count, sizeof *states, err);
    double *gradients = allocate(group->count * n, sizeof *gradients, err);
    if (comm_agree(system->world, err) == EASGD_OK) {
        memcpy(gradients, group->gradients, group->count * n * sizeof *gradients);
        for (size_t k = 0; k < group->count; k++)
            states[k] = (side_descent){.gradient = gradients + k * n, .gap = INFINITY};
        for (int64_t budget = 2 * group->leader->steps + 20; budget > 0; budget--) {
            for (size_t k = 0; k < group->count; k++)
                group->open[k] = group->open[k] && turn_member(group, k, kept, &states[k]);
            if (!agree_on_open(group) || !may_pass(group))
                break;
            group_pass(group, system, WITH_POINTS | WITH_GRADIENTS);
            for (size_t k = 0; k < group->count; k++)
                if (group->open[k])
                    step_member(group, k, &states[k]);
        }
        pass_at_members(group, system, WITH_ALL);
        for (size_t k = 0; k < group->count; k++) {
            if (group->members[k].stop)
                continue;
            factor_apply_transposed(&kept->f, group->gradients + k * n, gradients);
            estimate_from_gap(&group->members[k], kept, vector_norm(kept->f.rank, gradients),
                              group->norms[k].whole);
            group->members[k].estimate.residual_norm = group->norms[k].data;
        }
        settle_members(group, 1);
    }
    free(states);
    free(gradients);
}

static void find_residuals(side_group *group)
{
    for (size_t k = 0; k < group->count; k++)
        group->open[k] = group->members[k].stop && isnan(group->members[k].estimate.residual_norm);
    if (!agree_on_open(group))
        return;
    pass_at_members(group, group->leader->system, WITH_POINTS | WITH_SIDES);
    for (size_t k = 0; k < group->count; k++)
        if (group->open[k])
            group->members[k].estimate.residual_norm = group->norms[k].data;
}

static void follow_alone(solver *s, const solver *leader, error *err)
{
    const kept_factor *kept = &leader->kept;
    if (kept->role == KEPT_PRECONDITIONER || !solver_may_continue(s))
        return;
    system_select_side(s->system, s->side);
    if (kept->role == KEPT_OF_A) {
        factor_project(&kept->f, s->x);
        refine(s, &kept->f, true, s->x, err);
    } else {
        refine_wide(s, &kept->f, err);
    }
    s->estimate.amplification = leader->estimate.amplification;
}

void several_follow(solver *leader, error *err)
{
    const kept_factor *kept = &leader->kept;
    if (leader->later_sides == 0 || kept->role == KEPT_NOTHING)
        return;
    /* A small system is refined to the last digit, which takes twice the precision. */
    bool together =
        kept->role == KEPT_PRECONDITIONER || (kept->role == KEPT_OF_A && !solver_is_small(leader));
    side_group group = {0};
    if (together && group_create(leader, leader + 1, leader->later_sides, &group, err) == EASGD_OK &&
        agree_on_open(&group) && may_pass(&group)) {
        start_members(&group, leader->system, &leader->estimate);
        if (kept->role == KEPT_OF_A)
            refine_together(&group, kept);
        else
            iterate_together(&group, kept, err);
        if (!failed(err))
            find_residuals(&group);
    }
    group_free(&group);
    for (size_t k = 1; k <= leader->later_sides && !failed(err); k++)
        follow_alone(leader + k, leader, err);
}

/* No singular value of A is below the sample's smallest, so the sample's bounds the error. */
void several_from_sample(solver *leader, const solver *block, const factor *f, error *err)
{
    side_group group;
    if (group_create(leader, leader, leader->later_sides + 1, &group, err) == EASGD_OK) {
        start_members(&group, block->system, &block->estimate);
        for (int round = 0; round < SAMPLE_CORRECTIONS; round++) {
            if (round > 0)
                pass_at_members(&group, block->system, WITH_ALL);
            correct_members(&group, f, 1);
        }
        pass_at_members(&group, leader->system, WITH_POINTS | WITH_SIDES);
        for (size_t k = 0; k < group.count; k++) {
            solver *s = &group.members[k];
            if (!group.open[k])
                continue;
            s->estimate.residual_norm = group.norms[k].data;
            s->estimate.error = relative(f->norms.inverse * group.norms[k].whole, vector_norm(group.n, s->x));
        }
        solver_observe(leader, leader->x, leader->estimate.residual_norm);
        settle_members(&group, 1);
    }
    group_free(&group);
}
