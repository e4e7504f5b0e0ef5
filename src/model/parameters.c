/* The table of a model's named parameters. */
#include "model/parameters.h"

#include <stdio.h>

static void add(parameter_table *table, size_t layer, const char *role, size_t rows, size_t columns,
                unsigned flags)
{
    parameter *next = &table->items[table->count++];
    *next = (parameter){.rows = rows, .columns = columns, .flags = flags};
    if (table->count > 1)
        next->offset = next[-1].offset + parameter_size(next - 1);
    snprintf(next->name, sizeof next->name, "dense%u.%s", (unsigned)layer + 1, role);
    table->values += (double)rows * (double)columns;
}

parameter_table parameter_table_of(size_t inputs, size_t hidden_count, const int64_t *hidden, size_t outputs)
{
    parameter_table table = {0};
    for (size_t layer = 0; layer <= hidden_count; layer++) {
        size_t units = layer < hidden_count ? (size_t)hidden[layer] : outputs;
        unsigned place =
            (layer == 0 ? PARAMETER_FIRST_LAYER : 0) | (layer == hidden_count ? PARAMETER_LAST_LAYER : 0);
        add(&table, layer, "weights", units, inputs, place | PARAMETER_WEIGHTS | PARAMETER_PENALISED);
        add(&table, layer, "biases", units, 1, place | PARAMETER_BIASES);
        inputs = units;
    }
    return table;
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

double parameters_squared_norm(const parameter_table *table, const double *stored, const double *emphasis)
{
    double sum = 0;
    FOR_EACH_PARAMETER (each, table) {
        const double *row = stored + each->offset,
                     *weight = each->flags & PARAMETER_FIRST_LAYER ? emphasis : NULL;
        for (size_t k = 0; each->flags & PARAMETER_PENALISED && k < each->rows; k++, row += each->columns)
            for (size_t j = 0; j < each->columns; j++)
                sum += row[j] * row[j] * (weight ? weight[j] : 1);
    }
    return sum;
}
