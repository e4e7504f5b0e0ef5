/* Prints the errors of several targets as a table. */
#include "cli/target_table.h"

#include "cli/listing.h"
#include "report/wording.h"

enum { MOST_SHOWN = 10, NAME_WIDTH = 20 };

static double figure(json_t *output, const char *key)
{
    return json_number_value(json_object_get(output, key));
}

static bool is_among_worst(json_t *outputs, size_t k)
{
    size_t worse = 0;
    double own = figure(json_array_get(outputs, k), "r2");
    for (size_t other = 0; other < json_array_size(outputs) && worse < MOST_SHOWN; other++) {
        double r2 = figure(json_array_get(outputs, other), "r2");
        worse += r2 < own || (r2 == own && other < k);
    }
    return worse < MOST_SHOWN;
}

void print_outputs(FILE *stream, json_t *result)
{
    json_t *outputs = json_object_get(result, "outputs"), *output;
    size_t k, count = json_array_size(outputs);
    if (count > 0)
        fprintf(stream, "%-*s %-12s %-12s %s\n", NAME_WIDTH, "target", "RMSE", "MAE", "R^2");
    json_array_foreach (outputs, k, output) {
        if (!is_among_worst(outputs, k))
            continue;
        print_padded(stream, printable("%s", json_string_value(json_object_get(output, "name"))), NAME_WIDTH);
        fprintf(stream, " %-12.6g %-12.6g %.6g\n", figure(output, "rmse"), figure(output, "mae"),
                figure(output, "r2"));
    }
    if (count > MOST_SHOWN)
        fprintf(stream, "these are the %d of %zu targets with the lowest R^2; --json has all\n", MOST_SHOWN,
                count);
}
