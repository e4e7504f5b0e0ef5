/* The distributed methods: how a worker's parameters x and the center z are brought together. */
#pragma once

#include "comm/striped_window.h"
#include "options/settings.h"

/* One worker's side of an exchange. */
typedef struct exchange_state {
    element_type type;
    size_t size;
    const comm *team; /* the workers */
    double alpha;
    int sharers; /* workers that exchange with the same center */
    void *x;
    void *anchor;    /* where the last exchange left x; in a synchronous method, the center */
    void *velocity;  /* of the center */
    void *sum;       /* for synchronous methods: size + 1 values */
    int64_t samples; /* worked on since the last exchange */
    int64_t number;  /* of this exchange, from 1; kept across a resume only in lockstep */
    bool was_last;   /* the worker has no steps after it */
    double share;    /* of tau full batches that it brings; 0 to only keep the others company */
    double distance; /* out: |x - z|^2 before the exchange */
} exchange_state;

typedef struct method {
    const char *name;
    const char *center;             /* which of the method's center updates, if it has several */
    const struct method *published; /* the other of those */

    /* At most one of these. With neither, the one worker's parameters are the center. */
    void (*update_stripe)(exchange_state *me, const stripe *z); /* asynchronous, under the stripe's lock */
    void (*synchronise)(exchange_state *me);                    /* collective among the workers */

    bool inside_step;                  /* between the gradient and its update; otherwise after the update */
    bool bears_staleness;              /* a stalled worker's steps count all the same */
    size_t vectors;                    /* how many of anchor and velocity it keeps */
    int64_t least_tau, most_tau;       /* of the automatic tau; 0 for no limit */
    bool sums_workers;                 /* the center takes the sum of the workers' progress, not its mean */
    double outer_rate, outer_momentum; /* of the center's own optimizer; 0 if it has none */
    double default_alpha;              /* 0 if it has no alpha; synchronous workers share it out */
} method;

#define DECLARE_METHOD(id, name) extern const method method_##id;
EACH_METHOD(DECLARE_METHOD)

static inline bool method_exchanges(const method *how) { return how->update_stripe || how->synchronise; }

/* The method that a run with these settings will use. */
const method *method_for(const settings *s, int workers);

/* How many times as far as the workers' mean the center goes, on a steady slope. */
double method_gain(const method *how, int workers);

static inline void *from_index(const exchange_state *me, void *vector, size_t first)
{
    return (char *)vector + first * element_size(me->type);
}
