/* Prepares a problem: loads its data, and chooses its model and its defaults. */
#pragma once

#include "train/problem.h"

typedef struct problem_request {
    const text_list *paths;
    int workers;
    const logger *logs;
    /* The rest is optional, and for the trials of a search. */
    const problem *lender; /* has the rows already, opened under settings that read them alike */
    int divisor;           /* of the run's length, unless it ends by refinement */
    const logger *watcher; /* as in a problem */
} problem_request;

/* Collective, and agrees on err. Loads the data, so that every rank can reach every row, and chooses for
 * that many workers whatever has no value yet: model, optimizer, batch, epochs and lr. A search of learning
 * rates gets the choices that train makes when it is given one. */
easgd_status problem_prepare_as(const comm *world, settings *s, const problem_request *request, problem **out,
                                error *err);

static inline easgd_status problem_prepare(const comm *world, settings *s, const text_list *paths,
                                           int workers, const logger *logs, problem **out, error *err)
{
    return problem_prepare_as(world, s, &(problem_request){.paths = paths, .workers = workers, .logs = logs},
                              out, err);
}

/* Collective, and agrees on err. Only loads the data, for a problem that is to lend its rows. */
easgd_status problem_open(const comm *world, settings *s, const problem_request *request, problem **out,
                          error *err);

/* A new object: the part of a problem's identity that stands for its data. */
json_t *problem_identify_rows(const problem *opened);
