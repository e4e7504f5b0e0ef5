/* A worker's update rule and its state. */
#pragma once

#include "kernel/panels.h"
#include "kernel/update.h"
#include "options/settings.h"

typedef struct optimizer optimizer;

/* A constant of zero is one that the optimizer does not have. */
typedef struct optimizer_config {
    const struct optimizer_row *rule;
    double momentum, beta1, beta2, epsilon, weight_decay, l2, clip;
    bool adaptive;    /* it moves each parameter by about the learning rate, whatever the gradient */
    bool accumulates; /* and its steps shrink by themselves */
    bool by_matrices; /* it takes a network's weights as whole matrices */
} optimizer_config;

/* Records the constants that the chosen optimizer will use, and refuses one given for another optimizer. */
optimizer_config optimizer_resolve(settings *s, error *err);

/* For n parameters of `type`. */
easgd_status optimizer_create(const optimizer_config *config, element_type type, size_t n, optimizer **out,
                              error *err);
void optimizer_free(optimizer *rule);

/* Says which of the parameters make up matrices, before the first step. Only some optimizers use that. */
easgd_status optimizer_set_matrices(optimizer *rule, const panel_matrix *matrices, size_t count, error *err);

/* Opens the update of x at that learning rate, for an objective to hand its gradient to. `step` counts the
 * updates that this state has been through. */
update *optimizer_begin(optimizer *rule, void *x, double learning_rate, int64_t step);

/* Completes the update. False if it wrote anything that is not finite. */
bool optimizer_finish(optimizer *rule);

/* Applies whatever sparse steps have put off, so that x and the state vectors are all there is. Called
 * before anything but the objective reads or changes x; free when nothing was put off. */
void optimizer_flush(optimizer *rule, void *x);

/* Zeroes the mean of past gradients, for an x that has moved far from where they were taken. */
void optimizer_forget_direction(optimizer *rule);

/* The state: *count vectors of n values, one after the other, laid out like the parameters. */
void *optimizer_state(optimizer *rule, size_t *count);

/* The rest of the state, which has a layout of its own: *count values. */
void *optimizer_factors(optimizer *rule, size_t *count);
