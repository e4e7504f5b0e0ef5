/* One trial: a run on this rank, or on its group of ranks. */
#pragma once

#include "search/views.h"

/* A trial of a learning rate is evaluated this many times along its way, besides at its two ends. */
enum { CURVE_INTERVALS = 20, MOST_CURVE_ROWS = CURVE_INTERVALS + 4, TRIAL_MESSAGE_SIZE = 512 };

/* Of a fixed size and without pointers, so that it can be sent as it is. */
typedef struct trial_result {
    double row[TRIAL_WIDTH];
    size_t curve_rows;
    double curve[MOST_CURVE_ROWS][CURVE_WIDTH];
    char failure[TRIAL_MESSAGE_SIZE]; /* why it is invalid */
} trial_result;

/* What all trials of a search need. */
typedef struct trial_context {
    const search_config *config;
    problem *prepared; /* for learning rates */
    data_views views;  /* for options */
    uint32_t checksum; /* see trial_name */
} trial_context;

/* Collective over `group`, whose first rank gets the result. A trial that diverges is a result, and so is a
 * combination that train refuses. Returns EASGD_STOPPED, and leaves err alone, when it was asked to stop. The
 * logger's progress function is called every few milliseconds. */
easgd_status trial_run(const trial_context *context, const comm *group, trial_spec spec, const logger *logs,
                       trial_result *out, error *err);
