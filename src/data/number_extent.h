/* How far a column's numbers reach, and how many decimals they have. */
#pragma once

#include "base/memory.h"
#include "data/decimal.h"
#include <math.h>

enum { MOST_DECIMALS = 9 };

/* Starts zeroed, and so always takes in 0. */
typedef struct number_extent {
    double least, most;
    int decimals; /* every number is a whole one divided by 10 to this power, unless it is over MOST_DECIMALS
                   */
} number_extent;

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
        double unit = decimal_exact_powers[extent->decimals];
        if ((size * unit + 0x1p52 - 0x1p52) / unit == size) {
            extent->least = MIN(extent->least, value);
            extent->most = MAX(extent->most, value);
            return;
        }
    }
}
