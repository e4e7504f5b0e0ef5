/* The learning rate over a run. */
#pragma once

#include "options/settings.h"

typedef struct schedule {
    double (*shape)(double progress); /* of the part after the warm-up, 1 at its start */
    double peak, warmup;
} schedule;

/* From lr, schedule and warmup; chooses the warm-up if it has no value. */
schedule schedule_from(settings *s);

/* The rate of the step that takes the run from the fraction `from` to `to`. Positive for 0 <= from < to <= 1.
 */
double schedule_rate(const schedule *plan, double from, double to);
