/* The columns of /ridge, the curve from which a solve chose its ridge. */
#pragma once

#include "base/series.h"

enum { RIDGE_L2, RIDGE_SCORE, RIDGE_RESIDUAL_NORM, RIDGE_FREEDOM, RIDGE_WIDTH };

static inline series ridge_series(void)
{
    static const series_column columns[RIDGE_WIDTH] = {[RIDGE_L2] = {.name = "l2"},
                                                       [RIDGE_SCORE] = {.name = "score"},
                                                       [RIDGE_RESIDUAL_NORM] = {.name = "residual_norm"},
                                                       [RIDGE_FREEDOM] = {.name = "degrees_of_freedom"}};
    return (series){.columns = columns, .width = RIDGE_WIDTH};
}
