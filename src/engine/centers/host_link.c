/* When a delegate sends, and with how many bits. */
#include "engine/centers/host_link.h"

#include "base/memory.h"
#include "base/silence.h"
#include "kernel/exchange.h"
#include "kernel/quantise.h"
#include <math.h>
#include <string.h>

/* The link's arithmetic may take this share of the time of each worker on the host, and at most this of the
 * delegate's. Rank 0 spends as much again. */
static const double TIME_SHARE = 0.025, MOST_TIME_SHARE = 0.25;

/* Of the vector, for that arithmetic, until it has been timed. */
static const double SECONDS_A_BYTE = 0.25e-9;

/* The messages fill at most this share of the link if they can, since a queue would add to their delay. */
static const double LINK_SHARE = 0.25;

/* What a run in lockstep assumes of rank 0's link, in bytes a second, and the bits that it sends. */
static const double ASSUMED_BANDWIDTH = 125e6;
enum { FIXED_BITS = 4 };

size_t link_first_slot(const link_layout *layout, const roster *members, int host)
{
    size_t predecessors = 0;
    for (int rank = roster_delegate(members, host) - 1; rank > 0; rank--)
        predecessors += members->host[rank] == host;
    return ((size_t)host * SLOT_SETS + predecessors % SLOT_SETS) * layout->slots;
}

static double longest_period(const session_config *config)
{
    return (double)config->steps_each / (double)config->fewest_link_exchanges;
}

/* The seconds in which the whole vector is exchanged once, if that costs so many. */
static double period_for(const session_config *config, double cost, double step_seconds, int workers)
{
    if (config->tau > 0)
        return (double)config->tau * step_seconds;
    double affordable = cost / fmin(TIME_SHARE * workers, MOST_TIME_SHARE);
    return fmax(fmin(affordable, longest_period(config) * step_seconds), step_seconds);
}

static int fixed_bits(const session_config *config)
{
    return config->exchange_bits ? config->exchange_bits : FIXED_BITS;
}

int64_t host_link_fixed_period(const session_config *config, int hosts)
{
    if (config->tau_is_given || config->row_cost == 0)
        return 1;
    double bytes = (double)quantised_bytes(config->type, config->size, fixed_bits(config)) * (hosts - 1);
    double seconds =
        fmax(SECONDS_A_BYTE * (double)config->bytes / TIME_SHARE, bytes / ASSUMED_BANDWIDTH / LINK_SHARE);
    double steps = fmin(seconds / (1e-9 * config->row_cost * (double)config->batch), longest_period(config));
    return (int64_t)fmax(1, steps / (double)config->tau);
}

static int choose_bits(const link_route *route, double step_seconds, int workers)
{
    const session_config *config = route->config;
    if (config->exchange_bits || config->lockstep)
        return fixed_bits(config);
    double period = period_for(config, SECONDS_A_BYTE * (double)config->bytes, step_seconds, workers);
    int bits = 32;
    while (bits > 2 &&
           (double)quantised_bytes(config->type, config->size, bits) > LINK_SHARE * route->bandwidth * period)
        bits = bits == 32 ? 8 : bits / 2;
    return bits;
}

typedef struct fragment_visit {
    host_link *link;
    exchange_state *state;
    char *message;
    size_t bytes;
} fragment_visit;

/* The delegate's own progress goes along, however lately it has exchanged. */
static void encode_stripe(void *context, const stripe *h)
{
    fragment_visit *visit = context;
    const link_route *route = &visit->link->route;
    exchange_state *me = visit->state;
    route->config->method->update_stripe(me, h);
    visit->bytes = CHOOSE_VARIANT(quantisers, me->type)
                       ->encode(h->count, visit->link->bits, h->values, from_index(me, route->base, h->first),
                                visit->message);
}

/* A free delegate takes the answer at once, and the host's other workers as they exchange. */
static void apply_to_stripe(void *context, const stripe *h)
{
    fragment_visit *visit = context;
    const link_route *route = &visit->link->route;
    exchange_state *me = visit->state;
    weighted_target targets[] = {{from_index(me, route->base, h->first), 1},
                                 {route->withheld ? from_index(me, route->withheld, h->first) : h->values, 1},
                                 {from_index(me, me->x, h->first), 1},
                                 {from_index(me, me->anchor, h->first), 1}};
    CHOOSE_VARIANT(quantisers, me->type)
        ->add(h->count, visit->message, targets, route->withheld ? 2 : COUNT_OF(targets));
}

static void release_to_stripe(void *context, const stripe *h)
{
    fragment_visit *visit = context;
    exchange_state *me = visit->state;
    void *answer = from_index(me, visit->link->route.withheld, h->first);
    vector_add(me->type, h->count, 1, answer, h->values);
    vector_add(me->type, h->count, 1, answer, from_index(me, me->x, h->first));
    vector_add(me->type, h->count, 1, answer, from_index(me, me->anchor, h->first));
    memset(answer, 0, h->count * element_size(me->type));
}

static void send_next(host_link *link, exchange_state *state)
{
    const link_route *route = &link->route;
    size_t slot = link->sent % route->layout.slots;
    double began = clock_seconds();
    link_heading *heading = slots_buffer(route->slots, slot);
    fragment_visit visit = {link, state, (char *)(heading + 1), 0};
    *heading = (link_heading){link->steps, link->round_trip.seconds, link->bits};
    striped_window_change_one(route->center, link->sent % route->layout.fragments, encode_stripe, &visit);
    slots_put(route->slots, slot, sizeof *heading + visit.bytes, 0, link->first_slot + slot,
              link_sequence(link->generation, link->sent++));
    link->sent_at[slot] = clock_seconds();
    duration_add(&link->send_cost, link->sent_at[slot] - began);
}

static void apply_answers(host_link *link, exchange_state *state)
{
    const link_route *route = &link->route;
    for (; link->applied < link->arrived; link->applied++) {
        size_t slot = link->applied % route->layout.slots;
        double began = clock_seconds();
        fragment_visit visit = {link, state, (char *)link->answers[slot] + sizeof(link_heading), 0};
        striped_window_change_one(route->center, link->applied % route->layout.fragments, apply_to_stripe,
                                  &visit);
        duration_add(&link->round_trip, began - link->sent_at[slot]);
        duration_add(&link->answer_cost, clock_seconds() - began);
    }
}

static bool may_send(const host_link *link, double now)
{
    return link->sent - link->applied < link->route.layout.slots && now >= link->next_send;
}

bool host_link_poll(host_link *link, double now)
{
    const link_route *route = &link->route;
    if (link->arrived < link->sent)
        slots_progress(route->slots);
    for (size_t bytes; link->arrived < link->sent; link->arrived++) {
        size_t slot = link->arrived % route->layout.slots;
        link->answers[slot] =
            slots_take(route->slots, slot, link_sequence(link->generation, link->arrived), &bytes);
        if (!link->answers[slot])
            break;
    }
    return link->applied < link->arrived || may_send(link, now);
}

void host_link_work(host_link *link, exchange_state *state, const worker_stats *stats, double now)
{
    double fragments = (double)link->route.layout.fragments, step = stats->step.seconds;
    double cost = fragments * (link->send_cost.seconds + link->answer_cost.seconds);
    double period = period_for(link->route.config, cost, step, state->sharers);
    apply_answers(link, state);
    if (link->bits == 0)
        link->first_step = (int64_t)stats->counts.steps;
    link->steps = (int64_t)stats->counts.steps - link->first_step;
    link->bits = choose_bits(&link->route, step, state->sharers);
    link->next_send = fmax(link->next_send, now - fmax(step, period / fragments));
    while (may_send(link, now)) {
        send_next(link, state);
        link->next_send += period / fragments;
    }
}

static void await_all_but(host_link *link, exchange_state *state, size_t unanswered)
{
    silence quiet = {0};
    double transfer = (double)link->route.config->bytes / link->route.bandwidth;
    for (double began = clock_seconds();; clock_back_off(began)) {
        host_link_poll(link, 0);
        apply_answers(link, state);
        if (link->sent - link->applied <= unanswered)
            return;
        silence_check(&quiet, 4 * transfer, "rank 0");
    }
}

void host_link_await(host_link *link, exchange_state *state) { await_all_but(link, state, 0); }

static void send_all(host_link *link, exchange_state *state)
{
    if (link->bits == 0) /* the delegate has taken no step, but others on its host may have */
        link->bits = choose_bits(&link->route, 0, state->sharers);
    for (size_t count = 0; count < link->route.layout.fragments; count++) {
        await_all_but(link, state, link->route.layout.slots - 1);
        send_next(link, state);
    }
}

static void await_and_release(host_link *link, exchange_state *state)
{
    host_link_await(link, state);
    if (link->route.withheld)
        striped_window_change(link->route.center, release_to_stripe, &(fragment_visit){link, state, NULL, 0});
}

void host_link_cycle(host_link *link, exchange_state *state)
{
    await_and_release(link, state);
    send_all(link, state);
}

void host_link_flush(host_link *link, exchange_state *state)
{
    if (link->route.withheld)
        await_and_release(link, state);
    send_all(link, state);
    await_and_release(link, state);
}
