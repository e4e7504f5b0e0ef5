/* What both kinds of normalisation add to the variance. */
#pragma once

#define NORM_EPSILON 1e-5
