/* Runs a method that goes row by row: in rounds of steps, with an evaluation of the residual after each. */
#pragma once

#include "solve/solver.h"

typedef struct stepper {
    void *self;
    /* Collective, and agrees on err. Takes `count` steps, or fewer if interrupted; adds them to the solver's;
     * and replaces `point`, the method's last answer, with its new one. */
    void (*advance)(void *self, int64_t count, double *point, error *err);
    int64_t least_round; /* 0 if a round may be as short as a step */
    bool averages;       /* its latest answer is its best, whatever the residuals say */
} stepper;

/* Collective, and agrees on err. Goes on until the tolerance, a stall or a limit, and judges the best x. */
void run_rounds(solver *s, const stepper *method, error *err);
