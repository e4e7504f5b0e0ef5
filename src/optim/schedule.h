/* The learning rate over a run. */
#pragma once

#include "options/settings.h"

typedef struct schedule {
    double (*decay)(double progress); /* of the part after the warm-up, 1 at its start */
    double peak, warmup;
} schedule;

/* From lr, schedule and warmup; chooses the warm-up if it has no value. `steps` are those of one worker. */
schedule schedule_from(settings *s, double steps);

/* The learning rate of the step that takes the run from the fraction `from` to `to`. Positive for 0 <= from <
 * to <= 1.
 */
double schedule_learning_rate(const schedule *rates, double from, double to);

/* The most that the learning rate may be when this share of a time limit is used, so that a run which the
 * limit cuts short ends without the noise of a high learning rate. A run that will end in time falls faster
 * by itself. */
double schedule_ceiling(const schedule *rates, double time_used);
