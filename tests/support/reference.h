/* A network as a textbook has it: plain loops in doubles, over the stored parameters. */
#pragma once

#include "model/model.h"

typedef enum reference_pass {
    REFERENCE_TRAINING,
    REFERENCE_MEASURING, /* writes the moments of batch normalisation into the parameters */
    REFERENCE_SCORING
} reference_pass;

typedef struct reference_result {
    model_score sums;
    double *predictions; /* rows x outputs */
    double *gradient;    /* of the mean loss, in the stored order; zeros unless training */
    double margin;       /* how near any ReLU or maximum came to choosing otherwise, exact ties apart */
} reference_result;

/* `position` is as in a model. The rows are not augmented. */
reference_result reference_run(const model_spec *spec, reference_pass pass, const batch *rows,
                               int64_t position, double *stored);
void reference_result_free(reference_result *result);

/* Adds one row to the sums, and writes its predictions and the derivatives of its loss by its scores. */
void reference_loss(const loss_config *config, const row_block *block, size_t row, const double *scores,
                    double *predictions, double *derivatives, model_score *sums);
