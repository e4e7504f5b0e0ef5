/* Encoding or refusing one cell of a column of dates. */
#include "formats/table/date_cells.h"
#include "base/memory.h"

static date_flaw read_date(const schema_column *column, const cell *item, double *seconds)
{
    *seconds = NAN;
    if (item->kind == CELL_MISSING || item->kind == CELL_PLACEHOLDER)
        return FLAW_NONE;
    return date_read(&column->date, item->text, item->length, item->kind == CELL_NUMBER ? item->value : NAN,
                     seconds);
}

date_flaw table_encode_date(const schema_column *column, const cell *item, double *values)
{
    double seconds;
    date_flaw flaw = read_date(column, item, &seconds);
    date_features(&column->date, seconds, values);
    if (column->marks_missing)
        values[date_feature_count(&column->date)] = isnan(seconds);
    return flaw;
}

easgd_status table_refuse_date(const schema_column *column, const cell *item, bool known, const char *place,
                               error *err)
{
    double seconds;
    char digits[NUMBER_TEXT_SIZE];
    date_flaw flaw = read_date(column, item, &seconds);
    const char *text = item->length ? item->text : number_text(item->value, digits);
    return fail(err, EASGD_ERR_INPUT, "%s: '%.*s' in column '%s' %s%s", place,
                (int)(item->length ? MIN(item->length, 60) : strlen(text)), text, column->name,
                date_flaw_words(&column->date, flaw),
                known || flaw != FLAW_SPELLING ? "" : ", or pass the column to --categorical or --ignore");
}
