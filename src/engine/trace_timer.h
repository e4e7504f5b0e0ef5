/* When the traces are due another point, and the center another evaluation. */
#pragma once

#include "engine/config.h"

/* The trace aims at this many points, and at more in a run that lasts minutes. */
enum { TRACE_POINTS = 100 };

typedef struct trace_timer {
    progress reported, evaluated; /* where the last reports and the last evaluation were */
    double began;                 /* the clock's reading at this command's first step */
    double evaluation_seconds;    /* spent since then */
} trace_timer;

/* So many positions and seconds after the last point, `now` seconds into the run. */
bool point_is_due(const session_config *config, int64_t positions, double seconds, double now);

/* The evaluations that a run gets whatever they cost are this many positions apart. */
int64_t longest_evaluation_gap(const session_config *config);

/* The position of the next of those. */
int64_t next_forced_evaluation(const session_config *config, const trace_timer *timer);

/* Whether the evaluations so far are within their share of the time. */
bool can_afford_evaluation(const trace_timer *timer, double now);

/* The same without the clock: how many the whole run can afford, by the objective's costs. */
int64_t affordable_evaluations(const session_config *config);
