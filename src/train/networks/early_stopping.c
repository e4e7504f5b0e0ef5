/* Sizes the rows that a network holds out to choose the length of its run. */
#include "train/networks/early_stopping.h"

#include <math.h>

/* Fewer rows than this are a truth table more than a sample, and are all trained on. */
enum { FEWEST_ROWS = 20 };

/* A judgement needs about this many held-out rows. */
enum { JUDGING_ROWS = 500 };

int early_stopping_folds(int64_t rows)
{
    if (rows < FEWEST_ROWS || rows >= (int64_t)STOPPING_FOLDS * JUDGING_ROWS)
        return 0;
    return (int)fmin(ceil((double)(STOPPING_FOLDS * JUDGING_ROWS) / (double)rows), STOPPING_FOLDS);
}

int64_t early_stopping_rows(int64_t rows)
{
    if (rows < (int64_t)STOPPING_FOLDS * JUDGING_ROWS)
        return 0;
    /* What is lost by training on fewer rows, and by judging on few, are balanced at a root. */
    return (int64_t)sqrt((double)rows * JUDGING_ROWS / STOPPING_FOLDS);
}
