/* Rank 0's part: it watches over each phase, and decides at each sync point what happens next. */
#pragma once

#include "base/thread.h"
#include "comm/mailbox.h"
#include "engine/attendance.h"
#include "engine/centers/center.h"
#include "engine/run_archive.h"

/* What rank 0 tells all ranks at a sync point. */
typedef struct sync_orders {
    progress at;
    phase_plan plan;
    int reason;   /* see stop_reason_number */
    bool failed;  /* some rank has an error to agree on */
    bool save;    /* take a checkpoint */
    bool regroup; /* the ranks that are present have changed */

    /* For one worker. */
    enum { ORDERS_GIVEN, ORDERS_TO_COME, ORDERS_DISMISSED } kind;
    bool was_lost;
    span inherited[HELD_SPANS];
} sync_orders;

/* An evaluation on another thread, while a phase goes on. */
typedef struct background_evaluation {
    thread work;
    const objective *problem;
    void *center;
    progress at;
    evaluation sums;
    error failure;
} background_evaluation;

/* The members up to `timer` are the caller's to set, and the rest start zeroed. */
typedef struct coordinator {
    const session_config *config;
    run_record *record;
    run_source source;
    center *center;
    sampler *sampler;
    roster *members;
    attendance *attendance;
    mailbox *reports, *orders;
    const logger *logs;
    double clock_origin; /* the clock's reading when the run had taken no time */
    background_evaluation background;
    trace_timer timer;

    phase under_way;
    const stop_reason *reason; /* found during it */
    bool halted;
    silence stalled; /* since the last sign of progress */
    int64_t done;
    int lock_taken_from; /* as last told */
    double reassured;
    double phase_began, shown; /* readings of the clock */
    double sync_seconds;
} coordinator;

/* Polls until all workers have come to the sync point or are lost, and meanwhile serves, evaluates and
 * publishes. */
void coordinator_watch(coordinator *self, const progress *at, error *err);

/* Takes a worker's report. */
void coordinator_hear(coordinator *self, worker_report report, error *err);

/* Decides, and sends each worker its orders. */
sync_orders coordinator_decide(coordinator *self, progress at, error *err);

/* Tells the workers that are lost, should they wake, that the run is over. Returns how many they are. */
int coordinator_dismiss_lost(coordinator *self, error *err);

/* Whether the clock or a signal ends the run now. */
const stop_reason *coordinator_interruption(const coordinator *self, bool signalled);

bool coordinator_checkpoint_due(const coordinator *self, error *err);
