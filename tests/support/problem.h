/* A network with made-up rows and parameters, and the ways to run it on them. */
#pragma once

#include "model/model.h"

typedef struct trial {
    const char *layers; /* as for --layers */
    volume image;
    size_t outputs, rows;
    loss_kind loss;
    element_type rows_type;
    activation_kind activation;
    double zeros;     /* share of the input */
    double bias;      /* of hidden units; a negative one leaves few of them active */
    double smoothing; /* of labels */
    double rounded;   /* the error that bfloat16 may cause; 0 if it is not tried */
    size_t codes;     /* of every third value of a row, which is then a category; a few others are trends */
    size_t members;
    bool sparse, unscaled, channels_first, class_weights, row_weights, logarithmic;
} trial;

typedef struct problem {
    const trial *asked;
    network_plan plan;
    model_spec spec; /* these three may be changed before a model is made */
    batch rows;
    int64_t position;
    row_block block;
    size_t stored_size;
    double *stored; /* numbers that float32 holds, so that every precision has the same network */

    double *shift, *factor, *class_weights, *labels;
    target_scaling *targets;
    input_value *inputs;
    int64_t *order, *starts;
    int32_t *columns;
    void *values;
} problem;

/* The trial is borrowed. */
problem *problem_create(const trial *asked, uint64_t seed);
void problem_free(problem *p);

/* For the instruction set in use. */
model *problem_model(const problem *p, element_type type);

/* p->stored as the model has it in memory. The caller frees it, like the two arrays below. */
void *problem_parameters(const problem *p, const model *net);

/* x in the stored order, and in doubles. */
double *stored_doubles(const model *net, const void *x);

/* In the stored order. Fails the test if padding gets any. */
double *problem_gradient(const problem *p, model *net, double *loss);

/* |found - expected| / |expected| */
double relative_gap(size_t count, const double *found, const double *expected);
