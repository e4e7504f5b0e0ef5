/* A caller's dates as a model's inputs, read as the cells of a file would be. */
#include "api/model/loaded_model.h"

#include "api/model/handles.h"
#include "base/memory.h"
#include "data/dates/date_survey.h"
#include "formats/table/date_cells.h"
#include <string.h>

enum { LONGEST_TEXT = 200 };

/* The readers of numbers look past the end of a text, so it is copied. */
static cell cell_for(const schema *table, const char *text, char copy[LONGEST_TEXT + DECIMAL_PADDING])
{
    size_t length = text ? strnlen(text, LONGEST_TEXT) : 0;
    memset(mempcpy(copy, text ? text : "", length), '\n', DECIMAL_PADDING);
    dialect style = {',', MARK_POINT, &table->missing, &table->not_missing};
    cell item = table_read_cell(&style, (slice){copy, copy + length});
    table_mark_words(&style, &item, 1);
    return item;
}

static easgd_status settle_order(const schema *table, schema_column *column, size_t rows,
                                 const char *const *dates, error *err)
{
    char copy[LONGEST_TEXT + DECIMAL_PADDING];
    date_survey seen = {0};
    for (size_t row = 0; row < rows; row++) {
        written_date date;
        cell item = cell_for(table, dates[row], copy);
        if (item.kind == CELL_TEXT && date_parse(item.text, item.length, &date) && date.separator)
            date_survey_text(&seen, &date, item.text, item.length, column->date.first_year, 1);
    }
    if (!date_survey_settle_order(&seen, ORDER_UNKNOWN, true, &column->date))
        date_survey_refuse_order(&seen, column->name, "write them as 2020-01-31", err);
    return err->status;
}

static void encode_dates(const schema *table, schema_column column, size_t rows, const char *const *dates,
                         double *out, size_t stride, error *err)
{
    char copy[LONGEST_TEXT + DECIMAL_PADDING], place[32];
    if (stride < schema_column_width(&column, false))
        fail(err, EASGD_ERR_INPUT, "the column '%s' has %zu inputs, but the stride is %zu", column.name,
             schema_column_width(&column, false), stride);
    else
        settle_order(table, &column, rows, dates, err);
    for (size_t row = 0; row < rows && !failed(err); row++) {
        cell item = cell_for(table, dates[row], copy);
        if (table_encode_date(&column, &item, out + row * stride) == FLAW_NONE)
            continue;
        snprintf(place, sizeof place, "in row %zu", row);
        table_refuse_date(&column, &item, true, place, err);
    }
}

int easgd_model_encode_dates(const easgd_model *loaded, const char *column, size_t rows,
                             const char *const *dates, double *out, size_t stride)
{
    error err = {0};
    if (!loaded_model_check(loaded))
        return EASGD_ERR_INPUT;
    if (!column || (rows && (!dates || !out)))
        return handles_report(
            &(error){EASGD_ERR_INPUT, "easgd_model_encode_dates needs a column, dates and a place"});
    const schema *table = &loaded->config.schema;
    size_t j = 0;
    while (j < table->column_count &&
           (table->columns[j].role != COLUMN_DATE || strcmp(table->columns[j].name, column) != 0))
        j++;
    if (j == table->column_count)
        fail(&err, EASGD_ERR_INPUT, "the model has no column of dates named '%.60s'", column);
    else
        encode_dates(table, table->columns[j], rows, dates, out, stride, &err);
    return handles_report(&err);
}
