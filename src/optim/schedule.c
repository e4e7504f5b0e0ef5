/* The shapes of the learning rate, and its warm-up. */
#include "optim/schedule.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

/* A worker's steps in the longest automatic warm-up: twenty times the memory of the usual momentum. */
static const double LONGEST_WARMUP = 200;

/* The share of a time limit over which the learning rate falls, and the share of the peak at which it ends.
 */
static const double COOLDOWN = 0.3, COLDEST = 1e-3;

static double constant(double progress)
{
    (void)progress;
    return 1;
}

static double linear(double progress) { return 1 - progress; }

/* (1 + cos(pi progress)) / 2, in a form that does not round to zero near the end. */
static double cosine(double progress)
{
    double root = sin(M_PI_2 * (1 - progress));
    return root * root;
}

static double step(double progress) { return progress < 0.5 ? 1 : progress < 0.75 ? 0.1 : 0.01; }

/* Ends at a tenth of the peak. */
static double inverse_sqrt(double progress) { return 1 / sqrt(1 + 99 * progress); }

static const struct {
    const char *name;
    double (*decay)(double progress);
    double warmup;
} schedules[] = {
    {"constant", constant, 0},
    {"linear", linear, 0.05},
    {"cosine", cosine, 0.05},
    {"step", step, 0.05},
    {"inverse-sqrt", inverse_sqrt, 0.05},
};

schedule schedule_from(settings *s, double steps)
{
    size_t row = COUNT_OF(schedules) - 1;
    while (row > 0 && strcmp(schedules[row].name, s->schedule) != 0)
        row--;
    CHOOSE(s, warmup, fmin(schedules[row].warmup, LONGEST_WARMUP / fmax(steps, 1)));
    return (schedule){.decay = schedules[row].decay, .peak = s->lr, .warmup = s->warmup};
}

/* The warm-up is read at the step's end and the fall at its start, so neither end of a run has a learning
 * rate of 0.
 */
double schedule_learning_rate(const schedule *rates, double from, double to)
{
    if (from < rates->warmup)
        return rates->peak * fmin(1, to / rates->warmup);
    double progress = (from - rates->warmup) / (1 - rates->warmup);
    return rates->peak * rates->decay(fmin(progress, 1 - 0x1p-53));
}

double schedule_ceiling(const schedule *rates, double time_used)
{
    if (rates->decay == constant)
        return rates->peak;
    return rates->peak * fmax((1 - time_used) / COOLDOWN, COLDEST);
}
