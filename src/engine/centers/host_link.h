/* The link between a host's center h and rank 0, as the host's delegate tends it between its steps.
 *
 * Both ends keep `base`, the sum of all that has passed between them, so h - base is the host's own progress
 * that rank 0 has not had yet. The vector goes in fragments, each a stripe of h, which take turns. So do the
 * slots that carry them, of which there are no more than fragments:
 *
 *     host:    q = quantise(h - base);  base += q
 *     rank 0:  base += q;  z += weight q;  r = quantise(z - base);  base += r
 *     host:    base += r;  h += r
 */
#pragma once

#include "comm/slots.h"
#include "engine/config.h"
#include "engine/roster.h"
#include "engine/worker_stats.h"

enum { MOST_SLOTS = 8 };

/* How the vector is cut. Message m of a link is of fragment m % fragments, and goes by slot m % slots. */
typedef struct link_layout {
    size_t fragments, fragment_length, slots;
} link_layout;

/* A delegate that was left behind may wake and send, and must not overwrite what its successor has sent. So
 * rank 0 has two sets of slots for each host, which its workers use in turn. */
enum { SLOT_SETS = 2 };

/* The first slot on rank 0 that a host's delegate sends to. */
size_t link_first_slot(const link_layout *layout, const roster *members, int host);

/* What goes ahead of the quantised values, in both directions. */
typedef struct link_heading {
    int64_t steps;     /* of the delegate */
    double round_trip; /* in seconds */
    int64_t bits;
} link_heading;

/* The number of a message: its count, within the generation that each reset starts. */
static inline uint64_t link_sequence(int64_t generation, size_t count)
{
    return (uint64_t)generation << 40 | (uint64_t)(count + 1);
}

/* What lasts from one generation to the next. */
typedef struct link_route {
    const session_config *config;
    slot_window *slots;
    striped_window *center;
    link_layout layout;
    double bandwidth; /* the host's share, in bytes a second */
    void *base;
    void *withheld; /* in lockstep: answers that are in base, and not yet in h */
} link_route;

/* The caller sets the first three members, and the rest start zeroed. */
typedef struct host_link {
    link_route route;
    int64_t generation;
    size_t first_slot;
    size_t sent, arrived, applied; /* counts of messages, and of their answers */
    double sent_at[MOST_SLOTS];
    const char *answers[MOST_SLOTS];
    double next_send; /* a reading of the clock */
    int64_t steps, first_step;
    int bits;
    duration round_trip, send_cost, answer_cost;
} host_link;

/* For free workers. The first moves the traffic on, and returns whether the second has anything to do: to
 * apply the answers that have come, and send the fragments that are due. */
bool host_link_poll(host_link *link, double now);
void host_link_work(host_link *link, exchange_state *state, const worker_stats *stats, double now);

/* For workers in lockstep. Applies the answers to the last call's messages, and sends every fragment. So an
 * answer takes effect at a fixed step, whenever it comes. */
void host_link_cycle(host_link *link, exchange_state *state);

/* Waits for the answers that are due. In lockstep they are withheld. */
void host_link_await(host_link *link, exchange_state *state);

/* Sends all that is left, and applies the answers. */
void host_link_flush(host_link *link, exchange_state *state);

/* In lockstep, where the clock cannot be asked: the exchanges of a worker from one cycle to the next. */
int64_t host_link_fixed_period(const session_config *config, int hosts);
