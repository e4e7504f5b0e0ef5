/* Predictions as CSV. */
#include "predict/prediction_table.h"

#include "formats/text_writers.h"
#include <stdlib.h>

enum { DIGITS = 7, LEAST_WHOLE = 1000000, PLAIN_ZEROS = 3 };

static const double LEAST_PROBABILITY = 1e-98;

static void write_name(FILE *stream, const char *kind, const char *name, error *err)
{
    char *whole = text_format(err, "%s_%s", kind, name);
    if (whole)
        csv_write_text(stream, whole);
    free(whole);
}

easgd_status prediction_table_header(FILE *stream, const schema *columns, error *err)
{
    if (columns->target_names.count == 0)
        fputs("prediction", stream);
    for (size_t k = 0; k < columns->target_names.count; k++) {
        fputs(k ? "," : "", stream);
        write_name(stream, "prediction", columns->target_names.items[k], err);
    }
    for (size_t k = 0; k < columns->classes.count; k++) {
        fputc(',', stream);
        write_name(stream, "probability", dictionary_text(&columns->classes, k), err);
    }
    fputc('\n', stream);
    return err->status;
}

void prediction_table_targets(FILE *stream, size_t count, const double *predictions)
{
    for (size_t k = 0; k < count; k++)
        fprintf(stream, "%.15g%c", predictions[k], k + 1 < count ? ',' : '\n');
}

/* Like ",%.7g" for a number from 0 to 1. printf would take several times as long as the model. */
static void write_probability(FILE *stream, double probability)
{
    double scaled = probability * 10 * LEAST_WHOLE;
    if (probability < LEAST_PROBABILITY || scaled >= 10 * LEAST_WHOLE - 0.5) {
        fputs_unlocked(probability < LEAST_PROBABILITY ? ",0" : ",1", stream);
        return;
    }
    int zeros = 0; /* between the point and the first digit */
    for (; scaled < LEAST_WHOLE - 0.05; zeros++)
        scaled *= 10;
    char text[NUMBER_TEXT_SIZE] = ",0.000", *digits = text + (zeros <= PLAIN_ZEROS ? 3 + zeros : 2);
    for (long whole = (long)(scaled + 0.5), place = DIGITS - 1; place >= 0; place--, whole /= 10)
        digits[place] = (char)('0' + whole % 10);
    char *end = digits + DIGITS;
    if (zeros > PLAIN_ZEROS) {
        text[1] = digits[0];
        text[2] = '.';
        *end++ = 'e';
        *end++ = '-';
        *end++ = (char)('0' + (zeros + 1) / 10);
        *end++ = (char)('0' + (zeros + 1) % 10);
    }
    fwrite_unlocked(text, 1, (size_t)(end - text), stream);
}

void prediction_table_class(FILE *stream, const schema *columns, size_t prediction,
                            const double *probabilities)
{
    csv_write_text(stream, dictionary_text(&columns->classes, prediction));
    for (size_t k = 0; k < columns->classes.count; k++)
        write_probability(stream, probabilities[k]);
    fputc_unlocked('\n', stream);
}
