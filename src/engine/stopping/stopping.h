/* Judging each evaluation of the center: whether it is the run's model, and whether the run is over. No I/O
 * and no MPI. */
#pragma once

#include "engine/progress.h"
#include "runfile/stop_reason.h"

/* The center at one moment, and its scores. */
typedef struct evaluated_center {
    progress at;
    scores scores;
    double stopping_loss; /* on the rows of stop-holdout, or NaN */
    double previous_loss; /* the training loss of the evaluation before, or NaN */
    double fraction;      /* of the run */
    const void *parameters;
    bool finite; /* the parameters */
    bool final;  /* it is the run's last, and so its model unless it has diverged */
} evaluated_center;

/* Zero, or NaN for a target, turns a rule off. */
typedef struct stopping_config {
    double target_loss, target_accuracy, min_change;
    int64_t window;   /* in steps */
    int64_t patience; /* in positions */
    bool holds_out;   /* evaluations give a stopping loss */
    int64_t total;    /* positions in the run */
    double warmup_steps;
    double baseline_loss; /* as in `objective` */
    double learning_rate; /* for messages */
    bool (*monitor)(void *self, const evaluated_center *latest);
    void *monitor_self;
} stopping_config;

/* Whether the run's model is its best center, and not its last. */
static inline bool keeps_best(const stopping_config *rules)
{
    return rules->patience > 0 || rules->holds_out;
}

/* A checkpoint stores these by position. NaN until there is a value. */
typedef struct stopping_state {
    double reference_loss; /* the worse of the starting loss and the baseline */
    double best_loss, best_samples;
    double window_start, window_sum, window_count, last_window_loss; /* the start is in steps */
    scores model;                                                    /* of the run's model */
} stopping_state;

stopping_state stopping_start(void);

/* Counts a worker's steps into the window of min-change. */
void stopping_add_losses(stopping_state *state, double mean, double count);

/* The run goes back to this place. */
void stopping_rewind(stopping_state *state, const progress *at);

typedef struct stop_decision {
    const stop_reason *reason; /* NULL to go on */
    bool is_model;             /* the latest center is now the run's model */
} stop_decision;

/* Fails if the center shows that the run has diverged. */
stop_decision stopping_check(const stopping_config *rules, stopping_state *state,
                             const evaluated_center *latest, error *err);

/* The loss by which the best center is chosen. */
double deciding_loss(const evaluated_center *latest);

static inline const stop_reason *stop_reason_of_failure(const error *err)
{
    return err->status == EASGD_ERR_DIVERGED ? &stop_diverged
           : err->status == EASGD_STOPPED    ? &stop_signal
                                             : &stop_error;
}

/* Reasons as numbers, for other ranks. 0 is none. */
int stop_reason_number(const stop_reason *reason);
const stop_reason *stop_reason_of(int number);

typedef struct stopping_rule {
    stop_reason reason;
    bool takes_latest; /* the center that meets it is the run's model */
    bool (*is_met)(const stopping_config *rules, stopping_state *state, const evaluated_center *latest);
} stopping_rule;

/* The rules, in the order of asking. X(id) is the stopping_<id> of a file in this folder. */
#define STOPPING_RULES(X) X(monitor) X(target) X(patience) X(min_change)

#define DECLARE_STOPPING_RULE(id) extern const stopping_rule stopping_##id;
STOPPING_RULES(DECLARE_STOPPING_RULE)
