/* A worker: its parameters and state, its steps, and what it reports. */
#pragma once

#include "comm/token_ring.h"
#include "engine/hand.h"
#include "engine/method.h"
#include "optim/optimizer.h"

/* A worker's running figures. They are all that a checkpoint needs beside its vectors and its hand. It
 * stores them by position, so a new one goes last. */
enum {
    TALLY_STEPS,
    TALLY_UPDATES,  /* that the optimizer's state has been through */
    TALLY_UNSHARED, /* positions since the last exchange */
    TALLY_LOSS_SUM, /* this and the next three: since the last report */
    TALLY_LOSS_COUNT,
    TALLY_EXCHANGES,
    TALLY_OTHERS_EXCHANGES,
    TALLY_FIRST_LOSS,
    TALLY_EARLY_LOSS, /* the largest size of the loss in the first steps */
    TALLY_RATE,
    TALLY_DISTANCE,
    TALLY_COMPUTE_SECONDS,
    TALLY_EXCHANGE_SECONDS,
    TALLY_READ_SECONDS,
    TALLY_REJOINS,
    TALLY_DISCARDED, /* positions whose steps never reached the center */
    TALLY_WIDTH
};

enum { DURATION_SAMPLES = 7 };

/* How long something usually takes, from the last few times. */
typedef struct duration {
    double seconds, samples[DURATION_SAMPLES];
    size_t count;
} duration;

typedef struct worker {
    run *run;
    int number;
    party side;
    optimizer *rule;
    hand held;
    token_ring turn;
    double tally[TALLY_WIDTH];
    int64_t leg_samples, leg_steps;
    int64_t tau;
    double timed_until;      /* the clock's reading up to which the tally has the time */
    double exchange_seconds; /* that the last exchange took */
    double start_seconds;    /* of the run, when this command took it up */
    bool cools;              /* its rate falls as max-time runs out */
    int64_t rejoined_at;     /* the position that the run had reached */
    struct pace {            /* of a free worker: see free_leg.c */
        duration step, exchange, check;
        int64_t since_exchange, exchanges_seen;
    } pace;
} worker;

/* Collective among the workers. Starts from r->center. */
easgd_status worker_create(run *r, error *err);

/* Collective among the workers. NULL is allowed. */
void worker_free(worker *w);

/* One step on the next rows of the hand, at the rate for the positions `from` to `to`, with an exchange at
 * the method's place if one is due. With an empty hand or after a failure, it only keeps the others company.
 A worker that the exchange finds behind then starts again from the center. */
void worker_step(worker *w, int64_t from, int64_t to, bool exchange_due, error *err);

/* An exchange outside a step, for what the last steps of a run have left unshared. */
void worker_share_rest(worker *w);

/* Counts the time since timed_until as computing, and returns the clock's reading. */
double worker_clock(worker *w);

report worker_report(const worker *w, const error *err);

/* Starts the sums behind the next report. */
void worker_reported(worker *w);

/* The worker's copy of the center, for a method that keeps no window. */
const void *worker_center(worker *w);

/* A leg of so many rounds; `last` if it ends the run's work. */
void lockstep_leg(worker *w, int64_t rounds, bool last, error *err);

/* A leg that ends at position `limit`, or at a halt. */
void free_leg(worker *w, int64_t limit, error *err);
