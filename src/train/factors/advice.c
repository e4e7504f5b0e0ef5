/* A column identifies something if it is a category of many levels, or if its numbers look like a count of
 * such things. Beside those a table may have one column of times, as logs of ratings and clicks do. */
#include "train/factors/advice.h"

#include "base/memory.h"
#include "kernel/scalar.h"
#include <math.h>

enum { FEWEST_LEVELS = 20, FEWEST_NUMBERED = 50, MOST_COLUMNS = 8, SAMPLED_ROWS = 256 };

/* In Unix time, 1980. Numbers that large are no amounts. */
static const double EARLIEST_TIME = 3.15e8;

/* Whole numbers from near zero, no larger than rows could number. A sample of streamed rows would read the
 * files, and sparse rows come from a table that has categories. */
static bool numbers_things(dataset *data, size_t feature)
{
    const statistics *facts = dataset_statistics(data);
    double largest = facts->largest[feature], least = largest;
    batch sample = {0};
    if (largest < FEWEST_NUMBERED || largest > (double)facts->rows || !dataset_resident(data) ||
        dataset_sample(data, SAMPLED_ROWS, &sample, &(error){0}) != EASGD_OK || sample.block->starts ||
        sample.block->type == ELEMENT_U8)
        return false;
    for (size_t i = 0; i < sample.count; i++) {
        double value = scalar_get(sample.block->type, sample.block->values,
                                  batch_row(&sample, i) * sample.block->width + feature);
        if (value < 0 || value != floor(value))
            return false;
        least = fmin(least, value);
    }
    return least < largest / FEWEST_LEVELS;
}

void factors_advise(dataset *data, const logger *logs)
{
    const schema *table = dataset_schema(data);
    size_t identifiers = 0, times = 0;
    if (table->column_count > MOST_COLUMNS || label_count(table->layout) > 1 ||
        (table->classes.count > 2 && !table->numeric_classes))
        return;
    for (const schema_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        bool number = column->role == COLUMN_NUMBER;
        if (column->role == COLUMN_CATEGORY ? column->levels.count >= FEWEST_LEVELS
                                            : number && numbers_things(data, column->feature))
            identifiers++;
        else if (column->role == COLUMN_CATEGORY || (number && column->fill < EARLIEST_TIME))
            return;
        else
            times += number;
    }
    if (identifiers >= 2 && times <= 1)
        log_note(logs, "The features look like identifiers, such as users and items. This model cannot learn "
                       "which go together: use --model factors");
}
