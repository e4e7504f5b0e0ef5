/* Where a finished run keeps its predictions, for the run that writes them and the reports that read them. */
#pragma once

#include "base/series.h"

#define PREDICTIONS_GROUP "/predictions"
#define PREDICTED_VALUES_PATH PREDICTIONS_GROUP "/predicted"
#define TRUE_VALUES_PATH PREDICTIONS_GROUP "/true"
#define CALIBRATION_GROUP "/calibration"

/* /calibration: a row for each of the equal bins of probability that holds any weight. */
enum { CALIBRATION_BINS = 10 };
enum {
    CALIBRATION_LOW,
    CALIBRATION_ROWS,
    CALIBRATION_WEIGHT,
    CALIBRATION_PREDICTED, /* the mean probability: of the second class of two, or else of the likeliest */
    CALIBRATION_OBSERVED,  /* the share of rows that have that class */
    CALIBRATION_WIDTH
};

static inline series calibration_series(void)
{
    static const series_column columns[CALIBRATION_WIDTH] = {
        [CALIBRATION_LOW] = {.name = "low"},
        [CALIBRATION_ROWS] = {.name = "rows", .whole = true},
        [CALIBRATION_WEIGHT] = {.name = "weight"},
        [CALIBRATION_PREDICTED] = {.name = "predicted"},
        [CALIBRATION_OBSERVED] = {.name = "observed"}};
    return (series){.columns = columns, .width = CALIBRATION_WIDTH};
}
