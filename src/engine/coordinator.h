/* Rank 0's part: it watches over each phase, and decides at each sync point what happens next. */
#pragma once

#include "base/thread.h"
#include "comm/mailbox.h"
#include "engine/centers/center.h"
#include "engine/run_archive.h"
#include "engine/samplers/sampler.h"

/* What rank 0 tells all ranks at a sync point. */
typedef struct sync_orders {
    progress at;
    phase_plan plan;
    int reason;  /* see stop_reason_number */
    bool failed; /* some rank has an error to agree on */
    bool save;   /* take a checkpoint */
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
    const logger *logs;
    double clock_origin; /* the clock's reading when the run had taken no time */
    background_evaluation background;
    trace_timer timer;

    phase under_way;
    const stop_reason *reason; /* found during it */
    bool halted;
    double phase_began, shown; /* readings of the clock */
    double sync_seconds;
} coordinator;

/* Polls until all ranks have come to the sync point, and meanwhile evaluates and publishes where it can. */
void coordinator_watch(coordinator *self, mailbox *mail, const progress *at, error *err);

/* From the reports of all workers. */
sync_orders coordinator_decide(coordinator *self, const worker_report *reports, progress at, error *err);

/* Whether the clock or a signal ends the run now. */
const stop_reason *coordinator_interruption(const coordinator *self, bool signalled);

bool coordinator_checkpoint_due(const coordinator *self, error *err);
