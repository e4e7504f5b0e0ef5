/* A worker's hand: the spans that it has been dealt and has not finished, and how it comes by more. */
#pragma once

#include "engine/run.h"

typedef struct hand {
    span *spans;
    size_t count, capacity;
    size_t announced; /* leading spans that the objective has been told to expect */
    int64_t dealt;    /* lockstep: the dealing position, which every worker works out for itself */
} hand;

easgd_status hand_add(hand *held, span work, error *err);

/* Whether to take another span now: the hand is empty, or a stream has nothing to read ahead. */
bool hand_is_short(const hand *held, const run *r);

/* Free runs: the positions to claim, for about `steps` steps, when `left` are unclaimed. Claims shrink
 * towards the end, so that all workers finish together. */
int64_t hand_claim_size(const run *r, int64_t steps, int64_t left);

/* Lockstep: deals one span to every worker, and keeps the one of worker `number`. */
easgd_status hand_deal_round(hand *held, const run *r, int number, error *err);

/* Lockstep: the steps that worker `number` has left in the run. */
int64_t hand_steps_left(const hand *held, const run *r, int number);

/* The span to work on, announced to the objective with its successor; NULL if the hand is empty. */
const span *hand_next(hand *held, const run *r);

/* Marks positions of that span as used. */
void hand_use(hand *held, int64_t positions);
