/* Rank 0's part: it watches over each leg, and decides at each meeting what happens next. */
#pragma once

#include "base/thread.h"
#include "engine/run.h"

/* What rank 0 tells all ranks at a meeting. */
typedef struct orders {
    standing at;
    bool failed;     /* some rank has an error to agree on */
    bool reported;   /* the workers' reports went into the trace */
    bool look, save; /* evaluate the center; take a checkpoint */
    ending end;
    int64_t rounds; /* of the next leg, in lockstep */
    bool last;      /* those rounds end the work */
    int64_t limit;  /* of the next leg, in a free run */
} orders;

typedef struct chair {
    run *run;
    report *reports; /* a letter of every rank, at a meeting */
    orders given;    /* for the leg under way */
    ending end;      /* an end found during that leg */
    bool halted;
    double began, leg_began, shown; /* readings of the clock */
    double round_seconds, meeting_seconds;
    standing reported, looked; /* where the last report and the last look were */
    struct background_look {   /* an evaluation while a free leg goes on */
        thread work;
        const objective *goal;
        const void *center;
        standing at;
        evaluation sums;
        error failure;
    } look;
} chair;

/* Polls until all ranks have come to the meeting; in a free leg it evaluates and publishes meanwhile. */
void chair_watch(chair *c, error *err);

/* From the gathered reports: moves the standing on, and fills c->given. */
void chair_decide(chair *c, error *err);

/* Whether the clock or a signal ends the run now. */
ending chair_interruption(const chair *c, bool signalled);

/* Whether the trace needs an evaluation at so many samples, whatever it costs. */
bool chair_look_is_overdue(const chair *c, int64_t samples);

bool chair_checkpoint_is_due(const chair *c, error *err);
