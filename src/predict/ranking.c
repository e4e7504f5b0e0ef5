/* The area under the ROC curve of any number of scored rows, in bounded memory. */
#include "predict/ranking.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

enum { MOST_TIERS = 1 << 20, SENT_TIERS = 1024 };

static int compare_tiers(const void *a, const void *b)
{
    uint64_t first = ((const ranking_tier *)a)->key, second = ((const ranking_tier *)b)->key;
    return (first > second) - (first < second);
}

static uint64_t coarse_key(const ranking *order, uint64_t key)
{
    return key >> order->dropped_bits << order->dropped_bits;
}

/* Joins sorted neighbours whose keys agree. */
static void join_ties(ranking *order)
{
    size_t kept = 0;
    for (size_t i = 0; i < order->count; i++) {
        ranking_tier tier = order->tiers[i];
        tier.key = coarse_key(order, tier.key);
        if (kept > 0 && order->tiers[kept - 1].key == tier.key) {
            order->tiers[kept - 1].rows[0] += tier.rows[0];
            order->tiers[kept - 1].rows[1] += tier.rows[1];
        } else {
            order->tiers[kept++] = tier;
        }
    }
    order->count = kept;
}

static void sort_tiers(ranking *order)
{
    if (order->count > 0)
        qsort(order->tiers, order->count, sizeof *order->tiers, compare_tiers);
    join_ties(order);
}

static easgd_status add_tier(ranking *order, ranking_tier tier, error *err)
{
    if (order->count == MOST_TIERS) {
        sort_tiers(order);
        while (order->count > MOST_TIERS / 2) {
            order->dropped_bits++;
            join_ties(order);
        }
    }
    if (reserve(&order->tiers, &order->capacity, order->count + 1, sizeof tier, err))
        order->tiers[order->count++] = tier;
    return err->status;
}

easgd_status ranking_add(ranking *order, double score, bool positive, error *err)
{
    const uint64_t sign = (uint64_t)1 << 63;
    uint64_t bits = 0;
    score += 0.0; /* -0 becomes 0 */
    memcpy(&bits, &score, sizeof bits);
    return add_tier(order, (ranking_tier){bits & sign ? ~bits : bits | sign, {!positive, positive}}, err);
}

easgd_status ranking_gather(const comm *world, ranking *order, error *err)
{
    if (world->rank > 0) {
        comm_send(world, 0, order, sizeof *order);
        for (size_t first = 0; first < order->count; first += SENT_TIERS)
            comm_send(world, 0, order->tiers + first,
                      MIN(SENT_TIERS, order->count - first) * sizeof *order->tiers);
    }
    for (int from = 1; world->rank == 0 && from < world->size; from++) {
        ranking theirs;
        ranking_tier tiers[SENT_TIERS];
        comm_receive(world, from, &theirs, sizeof theirs);
        order->dropped_bits = MAX(order->dropped_bits, theirs.dropped_bits);
        for (size_t first = 0; first < theirs.count; first += SENT_TIERS) {
            size_t count = MIN(SENT_TIERS, theirs.count - first);
            comm_receive(world, from, tiers, count * sizeof *tiers);
            for (size_t i = 0; i < count && !failed(err); i++)
                add_tier(order, tiers[i], err);
        }
    }
    return comm_agree(world, err);
}

double ranking_area(ranking *order)
{
    sort_tiers(order);
    double negatives = 0, positives = 0, wins = 0;
    for (const ranking_tier *tier = order->tiers; order->count && tier < order->tiers + order->count;
         tier++) {
        wins += (double)tier->rows[1] * (negatives + (double)tier->rows[0] / 2);
        negatives += (double)tier->rows[0];
        positives += (double)tier->rows[1];
    }
    return negatives > 0 && positives > 0 ? wins / (negatives * positives) : NAN;
}

void ranking_free(ranking *order)
{
    free(order->tiers);
    *order = (ranking){0};
}
