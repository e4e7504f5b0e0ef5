/* A problem as the engine's objective, for the length of one fit. */
#pragma once

#include "dataset/loader.h"
#include "train/problem.h"

enum { DECISIVE_ROWS = 100000 }; /* scored by an evaluation that may end the run */

typedef struct fitting {
    problem *prepared;
    const settings *options;
    model *model;
    loader *rows;
    size_t train_sample, validation_sample; /* rows in a quick evaluation */
    size_t measured_sample;                 /* and for model_measure at the end */
    size_t most_scored;                     /* of the training rows, in the last evaluation */
    double *plain;     /* room for the parameters as doubles, which takes memory only while it is in use */
    char *schema_text; /* made when it is first needed */
    double *quadratic; /* see train/quadratic.h; may be NULL */
} fitting;

/* Not collective. The objective points into `out`, which is to be freed after a failure too. */
easgd_status fitting_start(problem *prepared, const settings *s, fitting *out, objective *description,
                           error *err);

/* Writes the starting parameters. */
void fitting_initialise(fitting *fit, void *x);

/* Between the parameters in memory and doubles in the order of files. The second overwrites fit->plain, which
 * may be its source. */
void fitting_to_plain(fitting *fit, const void *x, double *out);
void fitting_from_plain(fitting *fit, const double *plain, void *x);

/* Gives the memory of fit->plain back to the system, and with it its values. */
void fitting_release_plain(fitting *fit);

/* The objective's `evaluate`, whose self is a fitting. */
easgd_status fitting_evaluate(void *self, const void *x, const evaluation_request *request, evaluation *out,
                              error *err);

bool fitting_holds_out(const fitting *fit);

/* The request's share of up to `most` rows that the model does not train on: those set aside to stop on, or
 * else for each member of an ensemble its fold. */
model_score fitting_score_held_out(fitting *fit, const void *x, size_t most,
                                   const evaluation_request *request, error *err);

/* The L2 term, in the units of the reported losses. */
double fitting_penalty(fitting *fit, const void *x);

void fitting_free(fitting *fit);
