/* What a finished run stores of its predictions, so that they can be drawn without the data. */
#pragma once

#include "dataset/dataset.h"
#include "predict/model_config.h"
#include "runfile/archive.h"

typedef struct prediction_source {
    const model_config *config;
    model *model;
    const void *x;
    dataset *data;
    bool validation;     /* whether `data` is that, or else the training rows */
    size_t rows_at_hand; /* the size of a sample that evaluations have drawn from it */
    double row_cost;     /* nanoseconds of a row in a step */
    int64_t samples;     /* rows that the run has stepped on */
} prediction_source;

/* Not collective. Adds /predictions, and for classes /calibration. Rows that cannot be read or scored leave
 * both out without a failure, since the model is worth more than its plots. */
void predictions_store(const prediction_source *source, archive *file, error *err);
