/* The link between a host's center h and rank 0, as the host's delegate tends it between its steps.
 *
 * Both ends keep `base`, the sum of all that has passed between them, so h - base is the host's own progress
 * that rank 0 has not had yet. The vector goes in fragments, each a stripe of h, and each has one message on
 * its way at most:
 *
 *     host:    q = quantise(h - base);  base += q
 *     rank 0:  base += q;  z += weight q;  r = quantise(z - base);  base += r
 *     host:    base += r;  h += r
 */
#pragma once

#include "comm/slots.h"
#include "engine/config.h"
#include "engine/worker_stats.h"

enum { MOST_FRAGMENTS = 8 };

/* What goes ahead of the quantised values, in both directions. */
typedef struct link_heading {
    int64_t steps;     /* of the delegate */
    double round_trip; /* in seconds */
    int64_t bits;
} link_heading;

/* The number of a fragment's message: its count, within the generation that each reset starts. */
static inline uint64_t link_sequence(int64_t generation, int64_t count)
{
    return (uint64_t)generation << 40 | (uint64_t)(count + 1);
}

/* The members up to `generation` are the caller's to set, and the rest start zeroed. */
typedef struct host_link {
    const session_config *config;
    slot_window *slots;
    striped_window *center;
    size_t fragments, first_slot; /* the host's slots on rank 0 follow that one */
    double bandwidth;             /* the host's share, in bytes a second */
    void *base;
    int64_t generation;

    struct link_fragment {
        int64_t answered;
        double sent_at; /* 0 unless it awaits an answer */
        const char *answer;
    } parts[MOST_FRAGMENTS];
    size_t next;
    double next_send; /* a reading of the clock */
    int64_t steps, first_step;
    int bits;
    duration round_trip, send_cost, answer_cost;
} host_link;

/* Moves the traffic on. Returns whether host_link_work has anything to do. */
bool host_link_poll(host_link *link, double now);

/* Applies the answers that have come, and sends the fragments that are due. */
void host_link_work(host_link *link, exchange_state *state, const worker_stats *stats, double now);

/* Sends all that is left, and waits for the answers. */
void host_link_flush(host_link *link, exchange_state *state);
