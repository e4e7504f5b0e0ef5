/* Choosing the types of a record, and packing and unpacking rows a column at a time. */
#include "data/codes/row_packing.h"
#include <string.h>

/* Rows are taken so many values at a time, which stay in the first cache while the columns pass over them. */
enum { BAND_VALUES = 2048, FEWEST_BAND_ROWS = 16 };

row_packing *row_packing_create(const schema *table, error *err)
{
    row_packing *plan = allocate(1, sizeof *plan, err);
    if (!plan || schema_copy(table, &plan->table, err) ||
        !(plan->columns = allocate(table->column_count, sizeof *plan->columns, err))) {
        row_packing_free(plan);
        return NULL;
    }
    for (size_t j = 0; j < table->column_count; j++)
        if (table->columns[j].role <= COLUMN_CATEGORY)
            plan->columns[plan->count++] = (packed_column){
                .column = &plan->table.columns[j],
                .form.gaps = table->columns[j].marks_missing || table->columns[j].role == COLUMN_DATE};
    return plan;
}

void row_packing_free(row_packing *plan)
{
    if (!plan)
        return;
    for (size_t k = 0; k < plan->count; k++)
        date_memo_free(&plan->columns[k].days);
    schema_free(&plan->table);
    free(plan->columns);
    free(plan);
}

/* Of what the column has to hold. `seen` is optional. */
static number_extent extent_of(const schema_column *column, const tally *seen)
{
    const number_extent unknown = {.decimals = MOST_DECIMALS + 1};
    const date_coding *date = &column->date;
    if (column->role == COLUMN_CATEGORY)
        return (number_extent){.most = (double)column->levels.count};
    if (!seen)
        return unknown;
    if (column->role == COLUMN_NUMBER)
        return seen->counts.missing && !column->marks_missing ? unknown : seen->counts.extent;
    bool whole_days = seen->dates && !seen->dates->timed && !date->zoned && !date->clock_only &&
                      date->numbers <= DATES_IN_YYYYMMDD;
    return whole_days ? (number_extent){date->first / DAY_SECONDS, date->last / DAY_SECONDS, 0} : unknown;
}

void row_packing_fit(row_packing *plan, const tally *seen)
{
    for (packed_column *each = plan->columns; each < plan->columns + plan->count; each++) {
        number_extent extent =
            extent_of(each->column, seen ? &seen[each->column - plan->table.columns] : NULL);
        each->form = packed_form_for(extent, each->form.gaps);
        each->offset = plan->record_size;
        plan->record_size += packed_size(each->form.type);
    }
}

static size_t band_rows(size_t width) { return MAX(BAND_VALUES / width, FEWEST_BAND_ROWS); }

static bool counts_days(const packed_column *each)
{
    return each->column->role == COLUMN_DATE && each->form.type != PACKED_F64;
}

static void pack_column(const packed_column *each, size_t count, double *values, size_t width, char *to,
                        size_t record_size)
{
    for (size_t i = 0, rows = counts_days(each) ? count : 0; i < rows; i++)
        values[i * width] /= DAY_SECONDS;
    for (size_t i = 0; each->column->role == COLUMN_NUMBER && each->form.gaps && i < count; i++)
        values[i * width] = values[i * width + 1] != 0 ? NAN : values[i * width];
    packed_store(each->form, count, values, width, to + each->offset, record_size);
}

easgd_status row_packing_pack(const row_packing *plan, row_buffer *rows, row_buffer *out, error *err)
{
    if (row_buffer_reserve(out, rows->count, 0, err))
        return err->status;
    for (size_t first = 0, step = band_rows(rows->width); first < rows->count; first += step) {
        double *from = (double *)rows->values + first * rows->width;
        char *to = (char *)out->values + (out->count + first) * plan->record_size;
        for (const packed_column *each = plan->columns; each < plan->columns + plan->count; each++) {
            pack_column(each, MIN(step, rows->count - first), from, rows->width, to, plan->record_size);
            from += each->column->role == COLUMN_DATE ? 1 : schema_column_width(each->column, true);
        }
    }
    if (out->labelled)
        memcpy(row_buffer_labels(out, out->count), rows->labels,
               rows->count * label_width(out->layout) * sizeof *rows->labels);
    out->count += rows->count;
    rows->count = 0;
    return EASGD_OK;
}

void row_packing_unpack(row_packing *plan, size_t count, const char *records, double *rows)
{
    size_t width = plan->table.width;
    for (size_t first = 0, step = band_rows(width); first < count; first += step)
        for (packed_column *each = plan->columns; each < plan->columns + plan->count; each++) {
            double *to = rows + first * width + each->column->feature;
            size_t some = MIN(step, count - first);
            packed_load(each->form, some, records + first * plan->record_size + each->offset,
                        plan->record_size, to, width);
            for (size_t i = 0; counts_days(each) && i < some; i++)
                to[i * width] *= DAY_SECONDS;
            if (each->form.gaps)
                schema_column_expand(each->column, &each->days, some, to, width);
        }
}
