/* The distributed methods: how a worker's parameters and the center are brought together. */
#pragma once

#include "options/settings.h"

struct run;

/* The share of a worker's time that the automatic tau gives to exchanges. It follows the square of the part
 * of all progress that a worker misses between them, which is that of the others. */
static inline double exchange_share(int workers)
{
    double missed = 1 - 1 / (double)(workers > 1 ? workers : 2);
    return 0.1 * missed * missed;
}

/* The same in lockstep, where results at equal epochs count for more than seconds. The time for exchanges
 * grows with the workers, and equals that for steps at 16 of them. */
static inline double lockstep_exchange_share(int workers) { return workers / (workers + 16.0); }

/* One worker's side of an exchange. */
typedef struct party {
    const struct run *run;
    void *x;
    void *anchor;      /* where the last exchange left x; in a synchronous method, the center */
    void *velocity;    /* of the center */
    void *sum;         /* for synchronous methods: size + 1 values */
    double weight;     /* positions worked on since the last exchange; 0 to only keep the others company */
    double distance;   /* out: |x - center|^2 before the exchange */
    struct {           /* in positions; see keeps_up in method.c */
        int64_t start; /* of the run, when the window was made */
        int64_t brought, usual_gap, seen;
    } news;
    bool behind; /* it has stalled for so long that it must rejoin before it changes the center again */
} party;

typedef struct method {
    const char *name;
    const char *center;          /* which of the method's center updates, if it has several */
    void (*exchange)(party *me); /* NULL if the worker's parameters are the center */
    bool synchronous;            /* all workers exchange together, and each has the center as its anchor */
    bool inside_step;            /* between the gradient and its update; otherwise after the update */
    size_t vectors;              /* how many of anchor and velocity it keeps */
    int64_t least_tau;           /* of the automatic tau */
    int64_t most_tau;            /* of the automatic tau; 0 for no limit */
    bool sums_workers;           /* the center takes the sum of the workers' progress, not its mean */
    double outer_rate, outer_momentum; /* of the center's own optimizer; 0 if it has none */
    double default_alpha;              /* 0 if it has no alpha; synchronous workers share it out */
} method;

/* Whether the center lives in a window on rank 0, not with the workers. */
static inline bool method_has_window(const method *how) { return how->exchange && !how->synchronous; }

/* How many times as far as the workers' mean the center goes, on a steady slope. */
double method_gain(const method *how, int workers);

extern const method methods[];
extern const size_t method_count;

/* For choices of the options `method` and `center`. */
const method *method_named(const char *name, const char *center);
