/* Writes series as CSV, with every digit, and an empty cell where a figure does not apply. */
#include "report/export.h"

#include "base/memory.h"
#include "base/text.h"
#include "formats/text_writers.h"
#include "report/search/variations.h"
#include <math.h>
#include <string.h>

enum { MOST_COLUMNS = CENTER_WIDTH + WORKER_WIDTH + TRIAL_WIDTH + CURVE_WIDTH };

/* The first `keys` columns of a table say where a row belongs, so they go along with any single column. */
typedef struct named_table {
    const char *name;
    const series *rows;
    size_t keys;
    const json_t *search; /* for /trials: the summary, which has the values of any varied options */
} named_table;

static void write_number(FILE *out, bool first, double value)
{
    char text[NUMBER_TEXT_SIZE];
    fprintf(out, "%s%s", first ? "" : ",", isnan(value) ? "" : number_text(value, text));
}

/* The columns that have values, of the keys and of those from `first` to before `end`. With `run`, its traced
 * parameters follow. */
static void write_table(FILE *out, const named_table *table, size_t first, size_t end, const run_view *run)
{
    const series *rows = table->rows;
    size_t columns[MOST_COLUMNS], count = 0, extra = run ? run->parameter_count : 0;
    for (size_t j = 0; j < rows->width; j++)
        if ((j < table->keys || (j >= first && j < end)) && column_present(rows, j))
            columns[count++] = j;
    for (size_t k = 0; k < count + extra; k++) {
        fputs(k ? "," : "", out);
        csv_write_text(out, k < count ? rows->columns[columns[k]].name
                                      : json_string_value(json_array_get(run->parameter_names, k - count)));
    }
    variations_write_cells(out, table->search, NULL);
    fputc('\n', out);
    for (size_t i = 0; i < rows->count; i++) {
        for (size_t k = 0; k < count + extra; k++)
            write_number(out, k == 0,
                         k < count ? series_row(rows, i)[columns[k]]
                                   : run->parameters[i * extra + k - count]);
        variations_write_cells(out, table->search, series_row(rows, i));
        fputc('\n', out);
    }
}

/* Whether `name` is the table or a column of it, as `column` or `table/column`; if so it is written. */
static bool export_from(FILE *out, const named_table *table, const char *name)
{
    size_t length = strlen(table->name);
    bool within = strncmp(name, table->name, length) == 0;
    if (within && name[length] == '\0' && table->rows->count > 0) {
        write_table(out, table, 0, table->rows->width, NULL);
        return true;
    }
    const char *column = within && name[length] == '/' ? name + length + 1 : name;
    for (size_t j = 0; j < table->rows->width; j++) {
        if (strcmp(column, table->rows->columns[j].name) == 0 && column_present(table->rows, j)) {
            write_table(out, table, j, j + 1, NULL);
            return true;
        }
    }
    return false;
}

static easgd_status export_dataset(const run_view *run, const char *path, FILE *out, error *err)
{
    shape extent = {0};
    error cause = {0};
    double *values = archive_get_array(run->file, path, ELEMENT_F64, &extent, &cause);
    if (cause.status == EASGD_ERR_MEMORY)
        return fail(err, cause.status, "%s", cause.message);
    if (!values)
        return fail(err, EASGD_ERR_INPUT, "%s: '%s' is not an array of numbers; h5dump shows what it holds",
                    run->path, path);
    size_t rows = extent.rank > 0 ? extent.sizes[0] : 1, width = 1;
    for (int d = 1; d < extent.rank; d++)
        width *= extent.sizes[d];
    if (width == 1)
        fputs("value", out);
    for (size_t j = 0; width > 1 && j < width; j++)
        fprintf(out, "%scolumn%zu", j ? "," : "", j + 1);
    for (size_t i = 0; i < rows * width; i++) {
        fputs(i % width ? "" : "\n", out);
        write_number(out, i % width == 0, values[i]);
    }
    fputc('\n', out);
    free(values);
    return EASGD_OK;
}

easgd_status export_csv(const run_view *run, const char *name, FILE *out, error *err)
{
    const named_table tables[] = {{"center", &run->center, CENTER_EPOCH + 1, NULL},
                                  {"workers", &run->workers, WORKER_STEPS + 1, NULL},
                                  {"curves", &run->curves, CURVE_EPOCH + 1, NULL},
                                  {"trials", &run->trials, TRIAL_DIVERGED + 1, run->summary},
                                  {"ridge", &run->ridges, RIDGE_L2 + 1, NULL},
                                  {"calibration", &run->calibration, CALIBRATION_LOW + 1, NULL}};
    char offered[128] = "";
    name += *name == '/';
    if (run->parameters && (strcmp(name, "parameters") == 0 || strcmp(name, "center/parameters") == 0)) {
        write_table(out, &tables[0], 0, 0, run);
        return EASGD_OK;
    }
    for (const named_table *table = tables; table < tables + COUNT_OF(tables); table++) {
        if (export_from(out, table, name))
            return EASGD_OK;
        if (table->rows->count > 0)
            snprintf(offered + strlen(offered), sizeof offered - strlen(offered), "%s, ", table->name);
    }
    if (*name && archive_has(run->file, name))
        return export_dataset(run, name, out, err);
    return fail(err, EASGD_ERR_INPUT, "%s has no series '%s'; ask for %s%sa column or a dataset's path",
                run->path, name, offered, run->parameters ? "parameters, " : "");
}
