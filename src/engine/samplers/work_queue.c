/* Holding and using up spans. */
#include "engine/samplers/work_queue.h"

#include "base/memory.h"
#include <string.h>

easgd_status work_queue_add(work_queue *queue, span work, error *err)
{
    if (work.count > work.used &&
        reserve(&queue->spans, &queue->capacity, queue->count + 1, sizeof work, err))
        queue->spans[queue->count++] = work;
    return err->status;
}

int64_t work_queue_left(const work_queue *queue)
{
    int64_t left = 0;
    for (size_t i = 0; i < queue->count; i++)
        left += queue->spans[i].count - queue->spans[i].used;
    return left;
}

void work_queue_use(work_queue *queue, int64_t positions)
{
    queue->spans->used += positions;
    if (queue->spans->used < queue->spans->count)
        return;
    memmove(queue->spans, queue->spans + 1, --queue->count * sizeof *queue->spans);
    queue->announced -= queue->announced > 0;
}
