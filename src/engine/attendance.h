/* Rank 0's account of who has come to a sync point, who is given up for lost, and what becomes of their work.
 * No MPI. */
#pragma once

#include "base/silence.h"
#include "engine/samplers/sampler.h"

typedef struct attendee {
    worker_report report; /* at this sync point, once it has arrived; or else its last */
    bool arrived, absent;
    bool heard; /* it has finished a step */
    int lost;   /* times */
    int64_t samples_seen;
    silence quiet;
    span inherited[HELD_SPANS]; /* from lost workers, at this sync point */
} attendee;

typedef struct attendance {
    const session_config *config;
    attendee *workers;
    double step_seconds; /* the longest that a worker usually takes */
    work_queue orphaned; /* spans that lost workers held */
    bool changed;        /* somebody was lost, or came back, since the last sync point */
} attendance;

easgd_status attendance_create(const session_config *config, attendance *out, error *err);
void attendance_free(attendance *list);

/* Takes any report. Returns false for one of a lost worker, whose figures no longer count. */
bool attendance_hear(attendance *list, const worker_report *report);

/* Whether all have arrived that are not lost; whether any has; and whether a lost one has. */
bool attendance_is_complete(const attendance *list);
bool attendance_has_begun(const attendance *list);
bool attendance_has_returner(const attendance *list);

/* Seconds for which a worker may show no progress while others wait for it. */
double attendance_patience(const attendance *list);

/* Watches the progress of the workers that are awaited. Returns one that is now given up for lost, or -1. Its
 * finished work is then its report, and the rest is orphaned. */
int attendance_watch(attendance *list, sampler *work, error *err);

/* At a sync point: gives the workers that have arrived all of the `unfinished` positions that none of them
 * holds. They end at `assigned`. */
void attendance_share_orphans(attendance *list, int64_t unfinished, int64_t assigned);

/* After it: returners are present again, and nobody has arrived. */
void attendance_reopen(attendance *list);
