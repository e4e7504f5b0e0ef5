/* How far a column's numbers reach, and how many decimals they have. */
#pragma once

#include "base/memory.h"
#include <math.h>

enum { MOST_DECIMALS = 9 };

/* Starts zeroed, and so always takes in 0. */
typedef struct number_extent {
    double least, most;
    int decimals; /* every number is a whole one divided by 10 to this power, unless it is over MOST_DECIMALS
                   */
} number_extent;

static inline double decimal_unit(int decimals)
{
    static const double units[MOST_DECIMALS + 2] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10};
    return units[decimals];
}

static inline void number_extent_join(number_extent *extent, number_extent more)
{
    extent->least = MIN(extent->least, more.least);
    extent->most = MAX(extent->most, more.most);
    extent->decimals = MAX(extent->decimals, more.decimals);
}

/* Adding 2^52 rounds a smaller magnitude to a whole number. For larger ones the decimals mean nothing. */
static inline void number_extent_add(number_extent *extent, double value)
{
    for (double size = fabs(value); extent->decimals <= MOST_DECIMALS; extent->decimals++) {
        double unit = decimal_unit(extent->decimals);
        if ((size * unit + 0x1p52 - 0x1p52) / unit == size) {
            extent->least = MIN(extent->least, value);
            extent->most = MAX(extent->most, value);
            return;
        }
    }
}
