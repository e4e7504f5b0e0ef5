/* A problem as the engine's objective, for the length of one fit. */
#pragma once

#include "dataset/loader.h"
#include "train/problem.h"

typedef struct fitting {
    problem *prepared;
    const settings *options;
    model *model;
    loader *rows;
    size_t train_sample, validation_sample; /* rows in a quick evaluation */
    void *stored;                           /* room for the parameters in the order of files */
    double *plain;                          /* and for them as doubles */
    char *schema_text;                      /* made when it is first needed */
    double *quadratic;                      /* see train/quadratic.h; may be NULL */
} fitting;

/* Not collective. The objective points into `out`, which is to be freed after a failure too. */
easgd_status fitting_start(problem *prepared, const settings *s, fitting *out, objective *description,
                           error *err);

/* Writes the starting parameters. */
void fitting_initialise(fitting *fit, void *x);

/* Between the parameters in memory and doubles in the order of files. */
void fitting_to_plain(fitting *fit, const void *x, double *out);
void fitting_from_plain(fitting *fit, const double *plain, void *x);

/* The L2 term, in the units of the reported losses. */
double fitting_penalty(fitting *fit, const void *x);

void fitting_free(fitting *fit);
