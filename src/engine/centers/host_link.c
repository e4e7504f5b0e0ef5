/* When a delegate sends, and with how many bits. */
#include "engine/centers/host_link.h"

#include "base/memory.h"
#include "base/silence.h"
#include "kernel/quantise.h"
#include <math.h>

/* The link's arithmetic may take this share of the time of each worker on the host, and at most this of the
 * delegate's. */
static const double TIME_SHARE = 0.05, MOST_TIME_SHARE = 0.25;

static const double SECONDS_A_BYTE =
    0.25e-9; /* of the vector, for that arithmetic, until it has been timed */

/* The messages fill at most this share of the link if they can, since a queue would add to their delay. */
static const double LINK_SHARE = 0.25;

/* The seconds in which the whole vector is exchanged once, if that costs so many. */
static double period_for(const host_link *link, double cost, double step_seconds, int workers)
{
    const session_config *config = link->config;
    if (config->tau > 0)
        return (double)config->tau * step_seconds;
    double affordable = cost / fmin(TIME_SHARE * workers, MOST_TIME_SHARE);
    double steps = (double)config->total / (double)config->batch / config->workers;
    double longest = steps / (double)config->fewest_link_exchanges;
    return fmax(fmin(affordable, longest * step_seconds), step_seconds);
}

static int choose_bits(const host_link *link, double step_seconds, int workers)
{
    const session_config *config = link->config;
    double period = period_for(link, SECONDS_A_BYTE * (double)config->bytes, step_seconds, workers);
    int bits = 32;
    while (bits > 2 &&
           (double)quantised_bytes(config->type, config->size, bits) > LINK_SHARE * link->bandwidth * period)
        bits = bits == 32 ? 8 : bits / 2;
    return config->exchange_bits ? config->exchange_bits : bits;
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
    exchange_state *me = visit->state;
    visit->link->config->method->update_stripe(me, h);
    visit->bytes = CHOOSE_VARIANT(quantisers, me->type)
                       ->encode(h->count, visit->link->bits, h->values,
                                from_index(me, visit->link->base, h->first), visit->message);
}

/* The delegate takes the answer at once, and the host's other workers as they exchange. */
static void apply_to_stripe(void *context, const stripe *h)
{
    fragment_visit *visit = context;
    exchange_state *me = visit->state;
    weighted_target targets[] = {{h->values, 1},
                                 {from_index(me, visit->link->base, h->first), 1},
                                 {from_index(me, me->x, h->first), 1},
                                 {from_index(me, me->anchor, h->first), 1}};
    CHOOSE_VARIANT(quantisers, me->type)->add(h->count, visit->message, targets, COUNT_OF(targets));
}

static void send_next(host_link *link, exchange_state *state)
{
    size_t f = link->next;
    double began = clock_seconds();
    link_heading *heading = slots_buffer(link->slots, f);
    fragment_visit visit = {link, state, (char *)(heading + 1), 0};
    *heading = (link_heading){link->steps, link->round_trip.seconds, link->bits};
    striped_window_change_one(link->center, f, encode_stripe, &visit);
    slots_put(link->slots, f, sizeof *heading + visit.bytes, 0, link->first_slot + f,
              link_sequence(link->generation, link->parts[f].answered));
    link->parts[f].sent_at = clock_seconds();
    duration_add(&link->send_cost, link->parts[f].sent_at - began);
    link->next = (f + 1) % link->fragments;
}

static void apply_answers(host_link *link, exchange_state *state)
{
    for (size_t f = 0; f < link->fragments; f++) {
        struct link_fragment *part = &link->parts[f];
        if (!part->answer)
            continue;
        double began = clock_seconds();
        fragment_visit visit = {link, state, (char *)part->answer + sizeof(link_heading), 0};
        striped_window_change_one(link->center, f, apply_to_stripe, &visit);
        duration_add(&link->round_trip, began - part->sent_at);
        duration_add(&link->answer_cost, clock_seconds() - began);
        *part = (struct link_fragment){.answered = part->answered + 1};
    }
}

static size_t count_awaited(const host_link *link)
{
    size_t count = 0;
    for (size_t f = 0; f < link->fragments; f++)
        count += link->parts[f].sent_at > 0;
    return count;
}

static bool may_send(const host_link *link, double now)
{
    return link->parts[link->next].sent_at == 0 && now >= link->next_send;
}

bool host_link_poll(host_link *link, double now)
{
    bool has_work = may_send(link, now);
    if (count_awaited(link) > 0)
        slots_progress(link->slots);
    for (size_t f = 0, bytes; f < link->fragments; f++) {
        struct link_fragment *part = &link->parts[f];
        if (part->sent_at > 0 && !part->answer)
            part->answer =
                slots_take(link->slots, f, link_sequence(link->generation, part->answered), &bytes);
        has_work |= part->answer != NULL;
    }
    return has_work;
}

void host_link_work(host_link *link, exchange_state *state, const worker_stats *stats, double now)
{
    double fragments = (double)link->fragments, step = stats->step.seconds;
    double cost = fragments * (link->send_cost.seconds + link->answer_cost.seconds);
    double period = period_for(link, cost, step, state->sharers);
    apply_answers(link, state);
    if (link->bits == 0)
        link->first_step = (int64_t)stats->counts.steps;
    link->steps = (int64_t)stats->counts.steps - link->first_step;
    link->bits = choose_bits(link, step, state->sharers);
    link->next_send = fmax(link->next_send, now - fmax(step, period / fragments));
    for (size_t sent = 0; sent < link->fragments && may_send(link, now); sent++) {
        send_next(link, state);
        link->next_send += period / fragments;
    }
}

static void await_answers(host_link *link, exchange_state *state)
{
    silence quiet = {0};
    double transfer = (double)link->config->bytes / link->bandwidth;
    for (double began = clock_seconds(); count_awaited(link) > 0; clock_back_off(began)) {
        host_link_poll(link, 0);
        apply_answers(link, state);
        silence_check(&quiet, 4 * transfer, "rank 0");
    }
}

void host_link_flush(host_link *link, exchange_state *state)
{
    if (link->bits == 0) /* the delegate has taken no step, but others on its host may have */
        link->bits = choose_bits(link, 0, state->sharers);
    for (size_t sent = 0; sent < link->fragments; sent++) {
        if (link->parts[link->next].sent_at > 0)
            await_answers(link, state);
        send_next(link, state);
    }
    await_answers(link, state);
}
