/* A solution as a table, and as a model. */
#include "solve/export.h"

#include "base/memory.h"
#include "formats/text_writers.h"
#include "predict/model_file.h"
#include <math.h>

static void write_headings(FILE *stream, const solve_result *result, const char *what, error *err)
{
    if (result->sides == 1)
        (void)fputs(what, stream);
    for (size_t side = 0; side < result->side_names.count; side++) {
        char *heading = text_format(err, "%s_%s", what, result->side_names.items[side]);
        (void)fputs(side > 0 ? "," : "", stream);
        csv_write_text(stream, heading ? heading : "");
        free(heading);
    }
}

static void write_cells(FILE *stream, size_t count, const double *values)
{
    char text[NUMBER_TEXT_SIZE];
    for (size_t k = 0; k < count; k++)
        (void)fprintf(stream, "%s%s", k > 0 ? "," : "", isnan(values[k]) ? "" : number_text(values[k], text));
}

void solution_write_csv(FILE *stream, const solve_result *result, bool with_errors, error *err)
{
    write_headings(stream, result, "solution", err);
    if (with_errors) {
        (void)fputc(',', stream);
        write_headings(stream, result, "standard_error", err);
        (void)fputs(",name", stream);
    }
    for (size_t j = 0; j < result->columns; j++) {
        (void)fputc('\n', stream);
        write_cells(stream, result->sides, result->x + j * result->sides);
        if (!with_errors)
            continue;
        (void)fputc(',', stream);
        write_cells(stream, result->sides, result->standard_errors + j * result->sides);
        (void)fputc(',', stream);
        csv_write_text(stream, result->names.items[j]);
    }
    (void)fputc('\n', stream);
}

static void store_parameters(const model_config *config, size_t n, const double *x, archive *file, error *err)
{
    size_t width = config->schema.width, sides = model_config_outputs(config), count = (width + 1) * sides;
    double *stored = allocate(count, sizeof *stored, err);
    if (!stored)
        return;
    double *weights = stored + model_config_find(config, PARAMETER_WEIGHTS)->offset,
           *biases = model_config_output_biases(config, stored);
    for (size_t side = 0; side < sides; side++) {
        for (size_t j = 0; j < width; j++)
            weights[side * width + j] = x[j * sides + side];
        biases[side] = n > width ? x[width * sides + side] : 0;
    }
    archive_put_array(file, "/model/parameters", ELEMENT_F64, (shape){1, {count}}, stored, NULL, err);
    free(stored);
}

void solution_store_model(const solve_input *input, const double *x, archive *file, error *err)
{
    model_config config = {.schema = input->share.data_schema, .loss = LOSS_SQUARED, .type = ELEMENT_F64};
    char *text = NULL;
    if (config.schema.width > 0 &&
        model_config_plan(&config, (network_request){.image = {1, 1, config.schema.width}}, err) == EASGD_OK)
        text = model_config_text(&config, err);
    if (text) {
        model_config_store(&config, text, file, err);
        store_parameters(&config, input->system.n, x, file, err);
    }
    free(text);
    config.schema = (schema){0}; /* it was borrowed */
    model_config_free(&config);
}
