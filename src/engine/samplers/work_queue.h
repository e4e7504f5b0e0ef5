/* The spans that a worker has been given and has not finished. */
#pragma once

#include "base/error.h"
#include "data/epoch_order.h"

/* Starts zeroed. */
typedef struct work_queue {
    span *spans;
    size_t count, capacity;
    size_t announced; /* leading spans that the objective has been told to expect */
} work_queue;

/* Leaves out a span with nothing to do. */
easgd_status work_queue_add(work_queue *queue, span work, error *err);

int64_t work_queue_left(const work_queue *queue);

/* Marks positions of the first span as used. */
void work_queue_use(work_queue *queue, int64_t positions);
