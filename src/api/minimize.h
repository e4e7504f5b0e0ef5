/* A run on a function of the caller's, whether the loop is the library's or the caller's. */
#pragma once

#include "api/callback_defaults.h"
#include "api/caller_hooks.h"

/* Start it with `function` and `own_optimizer` set, and the rest zeroed. Its parts point to one another. */
typedef struct minimisation {
    callback function;
    bool own_optimizer;
    settings options;
    objective problem;
    session_setup setup;
    caller_link link;
    callback_review review;
    session_result result;
} minimisation;

/* Collective, and agrees on the handle's error. Gets ready for session_begin, and moves rank 0's x within the
 * bounds. End it after a failure too. */
easgd_status minimisation_prepare(easgd *handle, minimisation *run, void *x);

/* Leaves the result with the handle, and returns the status. */
easgd_status minimisation_end(easgd *handle, minimisation *run);
