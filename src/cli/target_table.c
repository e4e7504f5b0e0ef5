/* Prints the errors of several targets as a table. */
#include "cli/target_table.h"

#include "cli/listing.h"
#include "report/wording.h"
#include <math.h>

enum { MOST_SHOWN = 10, NAME_WIDTH = 20 };

/* A constant target has no R^2, and counts as fitted. */
static double r2_of(json_t *outputs, size_t k)
{
    return fmin(member_number(json_array_get(outputs, k), "r2"), 1);
}

static void print_figure(FILE *stream, json_t *output, const char *key, bool last)
{
    json_t *text =
        isnan(member_number(output, key)) ? json_string("-") : value_wording(json_object_get(output, key));
    fprintf(stream, last ? " %s\n" : " %-12s", json_string_value(text));
    json_decref(text);
}

static bool is_among_worst(json_t *outputs, size_t k)
{
    size_t worse = 0;
    double own = r2_of(outputs, k);
    for (size_t other = 0; other < json_array_size(outputs) && worse < MOST_SHOWN; other++) {
        double r2 = r2_of(outputs, other);
        worse += r2 < own || (r2 == own && other < k);
    }
    return worse < MOST_SHOWN;
}

void print_outputs(FILE *stream, json_t *result)
{
    json_t *outputs = json_object_get(result, "outputs"), *output;
    size_t k, count = json_array_size(outputs);
    bool relative = false;
    json_array_foreach (outputs, k, output)
        relative |= json_object_get(output, "relative_error") != NULL;
    if (count > 0)
        fprintf(stream, "%-*s %-12s %-12s %s\n", NAME_WIDTH, "target", "RMSE", "MAE",
                relative ? "R^2          relative" : "R^2");
    json_array_foreach (outputs, k, output) {
        if (!is_among_worst(outputs, k))
            continue;
        print_padded(stream, printable("%s", json_string_value(json_object_get(output, "name"))), NAME_WIDTH);
        print_figure(stream, output, "rmse", false);
        print_figure(stream, output, "mae", false);
        print_figure(stream, output, "r2", !relative);
        if (relative)
            print_figure(stream, output, "relative_error", true);
    }
    if (count > MOST_SHOWN)
        fprintf(stream, "these are the %d of %zu targets with the lowest R^2; --json has all\n", MOST_SHOWN,
                count);
}
