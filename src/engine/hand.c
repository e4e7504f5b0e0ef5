/* Sizing, holding and using up spans. */
#include "engine/hand.h"

#include "base/memory.h"
#include <string.h>

easgd_status hand_add(hand *held, span work, error *err)
{
    if (work.count > work.used && reserve(&held->spans, &held->capacity, held->count + 1, sizeof work, err))
        held->spans[held->count++] = work;
    return err->status;
}

static bool streams(const run *r) { return r->goal->span_rows > 0; }

bool hand_is_short(const hand *held, const run *r) { return held->count < (streams(r) ? 2 : 1); }

static int64_t steps_in_streamed_span(const run *r) { return MAX(1, r->goal->span_rows / r->plan.batch); }

int64_t hand_claim_size(const run *r, int64_t steps, int64_t left)
{
    int64_t fair = left / r->plan.batch / (2 * (int64_t)r->plan.workers);
    if (streams(r)) { /* a short span would mix too few blocks */
        steps = steps_in_streamed_span(r);
        fair = MAX(fair, steps / 4);
    }
    return MAX(1, MIN(steps, fair)) * r->plan.batch;
}

/* The length of the spans in the lockstep round that starts with `left` positions undealt. */
static int64_t round_length(const run *r, int64_t left)
{
    int64_t steps = streams(r) ? steps_in_streamed_span(r) : 1;
    int64_t stride = r->plan.workers * r->plan.batch;
    return (left >= steps * stride ? steps : divide_up(left, stride)) * r->plan.batch;
}

static int64_t share_of(int64_t left, int64_t length, int number)
{
    return MAX(0, MIN(length, left - number * length));
}

easgd_status hand_deal_round(hand *held, const run *r, int number, error *err)
{
    int64_t first = held->dealt, left = r->plan.total - first, length = round_length(r, left);
    held->dealt += MIN(left, r->plan.workers * length);
    return hand_add(held, (span){.first = first + number * length, .count = share_of(left, length, number)},
                    err);
}

int64_t hand_steps_left(const hand *held, const run *r, int number)
{
    int64_t steps = 0, left = r->plan.total - held->dealt, size = r->plan.batch;
    for (size_t i = 0; i < held->count; i++)
        steps += divide_up(held->spans[i].count - held->spans[i].used, size);
    if (left == 0)
        return steps;
    int64_t length = round_length(r, left), rest = left % (r->plan.workers * length);
    return steps + left / (r->plan.workers * length) * (length / size) +
           divide_up(share_of(rest, round_length(r, rest), number), size);
}

const span *hand_next(hand *held, const run *r)
{
    while (r->goal->expect && held->announced < MIN(held->count, 2))
        r->goal->expect(r->goal->self, &held->spans[held->announced++]);
    return held->count > 0 ? held->spans : NULL;
}

void hand_use(hand *held, int64_t positions)
{
    held->spans->used += positions;
    if (held->spans->used < held->spans->count)
        return;
    memmove(held->spans, held->spans + 1, --held->count * sizeof *held->spans);
    held->announced -= held->announced > 0;
}
