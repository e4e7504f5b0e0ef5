/* A growing table of numbers. */
#include "base/series.h"

#include "base/memory.h"
#include <string.h>

easgd_status series_append(series *table, const double *row, error *err)
{
    size_t bytes = table->width * sizeof *row;
    if (!reserve(&table->values, &table->capacity, table->count + 1, bytes, err))
        return err->status;
    memcpy(series_row(table, table->count++), row, bytes);
    return EASGD_OK;
}

void series_free(series *table)
{
    free(table->values);
    *table = (series){.columns = table->columns, .width = table->width};
}
