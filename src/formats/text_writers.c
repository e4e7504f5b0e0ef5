/* Writing CSV cells and Matrix Market arrays. */
#include "formats/text_writers.h"
#include "base/text.h"
#include "data/decimal.h"

/* A spreadsheet runs a cell that starts with one of these, after any blanks; some also take the wide forms.
 */
static bool looks_like_formula(const char *text)
{
    static const char *const starts[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20", NULL};
    double value;
    if (*text == '\t' || *text == '\r' || *text == '\n')
        return true;
    text += strspn(text, " ");
    for (const char *const *start = starts; *start; start++)
        if (!strncmp(text, *start, strlen(*start)))
            return !decimal_parse(text, strlen(text), &value);
    return false;
}

void csv_write_text(FILE *stream, const char *text)
{
    size_t length = strlen(text);
    /* Semicolons and tabs separate cells in some locales, where the rest could then start a formula. */
    bool quoted =
        strcspn(text, "\",;\t\r\n") < length || (length && (text[0] == ' ' || text[length - 1] == ' '));
    if (quoted)
        putc('"', stream);
    if (looks_like_formula(text))
        putc('\'', stream);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', stream);
        putc(*text, stream);
    }
    if (quoted)
        putc('"', stream);
}

void matrix_market_write_array(FILE *stream, size_t rows, size_t columns, const double *values)
{
    char digits[NUMBER_TEXT_SIZE];
    fprintf(stream, "%%%%MatrixMarket matrix array real general\n%zu %zu\n", rows, columns);
    for (size_t j = 0; j < columns; j++)
        for (size_t i = 0; i < rows; i++)
            fprintf(stream, "%s\n", number_text(values[i * columns + j], digits));
}
