/* The table of a model's named parameters. */
#include "model/parameters.h"

void parameter_table_add(parameter_table *table, parameter next)
{
    if (table->count > 0)
        next.offset = table->items[table->count - 1].offset + parameter_size(&table->items[table->count - 1]);
    table->items[table->count++] = next;
    table->values += (double)next.rows * (double)next.columns;
}

const parameter *parameter_find(const parameter_table *table, unsigned flags)
{
    FOR_EACH_PARAMETER (each, table)
        if ((each->flags & flags) == flags)
            return each;
    return NULL;
}

void parameters_multiply(const parameter_table *table, unsigned flags, double factor, double *stored)
{
    FOR_EACH_PARAMETER (each, table)
        for (size_t i = 0; (each->flags & flags) == flags && i < parameter_size(each); i++)
            stored[each->offset + i] *= factor;
}
