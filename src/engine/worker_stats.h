/* A worker's running figures, and where its time goes. */
#pragma once

#include "base/clock.h"
#include <stddef.h>
#include <stdint.h>

/* All that a checkpoint needs of a worker beside its vectors and its spans. It stores them by position, so a
 * new one goes last. */
typedef struct worker_counts {
    double steps;
    double updates;  /* that the optimizer's state has been through */
    double unshared; /* positions since the last exchange */
    double loss_sum, loss_count, exchanges, others_exchanges; /* since the last report */
    double first_loss;
    double early_loss; /* the largest size of the loss in the first steps */
    double learning_rate, distance;
    double compute_seconds, exchange_seconds, read_seconds;
    double rejoins;
    double discarded; /* positions whose steps never reached the center */
} worker_counts;

enum { DURATION_SAMPLES = 7 };

/* How long something usually takes, from the last few times. */
typedef struct duration {
    double seconds, samples[DURATION_SAMPLES];
    size_t count;
} duration;

/* Stalls, as when the system runs another process, would throw off a mean; a median ignores them. */
void duration_add(duration *usual, double sample);

typedef struct worker_stats {
    worker_counts counts;
    int64_t phase_samples, phase_steps;
    int64_t exchanges;  /* since the worker was made */
    double timed_until; /* the clock's reading up to which the counts have the time */
    duration step, exchange;
} worker_stats;

/* Adds the time since timed_until to one of the counts, and returns it. */
static inline double stats_count_time(worker_stats *stats, double *seconds)
{
    double now = clock_seconds(), spent = now - stats->timed_until;
    *seconds += spent;
    stats->timed_until = now;
    return spent;
}
