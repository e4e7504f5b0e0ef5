/* Rank 0's record of a run: the traces, the center worth keeping, and the rules that end a run early. */
#pragma once

#include "engine/run.h"

/* What the stopping rules remember; a checkpoint stores it. NaN until there is a value. */
enum {
    MEMO_REFERENCE_LOSS, /* the worse of the starting loss and the baseline */
    MEMO_BEST_LOSS,
    MEMO_BEST_SAMPLES,
    MEMO_WINDOW_START, /* in steps */
    MEMO_WINDOW_SUM,
    MEMO_WINDOW_COUNT,
    MEMO_LAST_WINDOW_LOSS,
    MEMO_KEPT_TRAIN_LOSS,
    MEMO_KEPT_VALIDATION_LOSS,
    MEMO_KEPT_VALIDATION_ACCURACY,
    MEMO_WIDTH
};

typedef struct ledger {
    run *run;
    series center, workers;
    series path;      /* with trace-parameters: a row beside each of the center's */
    void *kept;       /* the run's model: the last good center, or the best with patience */
    struct fallback { /* if the job may lower the learning rate: where a rollback goes */
        void *center;
        standing at;
        double lowest_loss;
    } fallback;
    struct recent {
        double loss, count;
    } * recent; /* of each worker's latest report */
    double memo[MEMO_WIDTH];
    double *scratch;     /* size doubles, for the monitor and the path */
    double look_seconds; /* spent on evaluating since this engine_run's first step */
} ledger;

/* Keeps r->center. */
easgd_status ledger_create(run *r, error *err);

/* NULL is allowed. */
void ledger_free(ledger *book);

void ledger_report(ledger *book, const report *news, error *err);

/* Adds a row for the center as it stood at `at`, or replaces the last if that is of the same step. Says
 * whether it ends the run; for END_DIVERGED, err says why. A `final` center must be no worse than the start.
 */
ending ledger_look(ledger *book, const standing *at, const void *center, const evaluation *sums, bool final,
                   error *err);

/* Forgets all since the last center that had kept most of the run's gain, and gives that and its place. */
void ledger_roll_back(ledger *book, standing *at, void *center);

/* Makes r->center at r->at that center. */
void ledger_reset_fallback(ledger *book);

/* Takes a fuller evaluation of the kept center as its figures. */
void ledger_restate(ledger *book, const evaluation *sums);

/* Adds the kept center's figures to a summary; and takes them, and the starting loss, from a saved run. */
void ledger_summarise(const ledger *book, json_t *summary);
void ledger_recall(ledger *book, json_t *summary);

/* Whether the evaluations so far are within their share of the time. */
bool ledger_can_afford_look(const ledger *book, double running_seconds);

/* The same without the clock: how many evaluations the whole run can afford, by the objective's costs. */
int64_t ledger_affordable_looks(const run *r);

/* Tells the job's audience. */
void ledger_show_progress(const ledger *book, int64_t samples, double seconds);
