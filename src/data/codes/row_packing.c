/* Choosing the types of a record, and packing and unpacking rows a column at a time. */
#include "data/codes/row_packing.h"
#include <string.h>

static const struct packed_range {
    size_t size;
    double least, most;
} ranges[] = {[PACKED_U8] = {1, 0, UINT8_MAX},
              [PACKED_U16] = {2, 0, UINT16_MAX},
              [PACKED_I16] = {2, INT16_MIN, INT16_MAX},
              [PACKED_I32] = {4, INT32_MIN, INT32_MAX},
              [PACKED_F64] = {8, NAN, NAN}};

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
            plan->columns[plan->count++].column = &plan->table.columns[j];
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

static bool keeps_gaps(const schema_column *column)
{
    return column->marks_missing || column->role == COLUMN_DATE;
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

static packed_type narrowest_type(number_extent extent, bool gaps)
{
    double unit = decimal_unit(extent.decimals);
    packed_type type = extent.decimals <= MOST_DECIMALS ? PACKED_U8 : PACKED_F64;
    while (type < PACKED_F64 && (round(extent.least * unit) < ranges[type].least ||
                                 round(extent.most * unit) + gaps > ranges[type].most))
        type++;
    return type;
}

void row_packing_fit(row_packing *plan, const tally *seen)
{
    for (packed_column *each = plan->columns; each < plan->columns + plan->count; each++) {
        number_extent extent =
            extent_of(each->column, seen ? &seen[each->column - plan->table.columns] : NULL);
        each->type = narrowest_type(extent, keeps_gaps(each->column));
        each->decimals = each->type == PACKED_F64 ? 0 : extent.decimals;
        each->offset = plan->record_size;
        plan->record_size += ranges[each->type].size;
    }
}

static size_t band_rows(size_t width) { return MAX(BAND_VALUES / width, FEWEST_BAND_ROWS); }

/* Adding 1.5 x 2^52 leaves the nearest whole number in the low bits. */
static inline void store(packed_type type, double value, char *to)
{
    uint64_t bits;
    memcpy(&bits, &(double){value + 0x1.8p52}, sizeof bits);
    if (type == PACKED_F64)
        memcpy(to, &value, sizeof value);
    else if (type == PACKED_I32)
        memcpy(to, &(uint32_t){(uint32_t)bits}, sizeof(uint32_t));
    else if (type == PACKED_U8)
        memcpy(to, &(uint8_t){(uint8_t)bits}, sizeof(uint8_t));
    else
        memcpy(to, &(uint16_t){(uint16_t)bits}, sizeof(uint16_t));
}

static inline double load(packed_type type, const char *from)
{
    union {
        uint8_t u8;
        uint16_t u16;
        int16_t i16;
        int32_t i32;
        double f64;
    } held;
    memcpy(&held, from, ranges[type].size);
    return type == PACKED_U8    ? held.u8
           : type == PACKED_U16 ? held.u16
           : type == PACKED_I16 ? held.i16
           : type == PACKED_I32 ? held.i32
                                : held.f64;
}

/* Calls a loop with the column's type as a constant, so that it is compiled for each. */
#define WITH_TYPE(loop, each, ...)                                                                           \
    ((each)->type == PACKED_U8    ? loop(PACKED_U8, each, __VA_ARGS__)                                       \
     : (each)->type == PACKED_U16 ? loop(PACKED_U16, each, __VA_ARGS__)                                      \
     : (each)->type == PACKED_I16 ? loop(PACKED_I16, each, __VA_ARGS__)                                      \
     : (each)->type == PACKED_I32 ? loop(PACKED_I32, each, __VA_ARGS__)                                      \
                                  : loop(PACKED_F64, each, __VA_ARGS__))

static inline __attribute__((always_inline)) void pack_column(packed_type type, const packed_column *each,
                                                              size_t count, const double *from, size_t width,
                                                              char *to, size_t record_size)
{
    bool date = each->column->role == COLUMN_DATE;
    double unit = date && type != PACKED_F64 ? 1.0 / DAY_SECONDS : decimal_unit(each->decimals);
    for (size_t i = 0; i < count; i++)
        store(type, from[i * width] * unit, to + i * record_size);
    for (size_t i = 0, rows = keeps_gaps(each->column) ? count : 0; i < rows; i++)
        if (date ? isnan(from[i * width]) : from[i * width + 1] != 0)
            store(type, ranges[type].most, to + i * record_size);
}

easgd_status row_packing_pack(const row_packing *plan, const row_block *rows, row_buffer *out, error *err)
{
    if (row_buffer_reserve(out, rows->count, 0, err))
        return err->status;
    for (size_t first = 0, step = band_rows(rows->width); first < rows->count; first += step) {
        const double *from = (const double *)rows->values + first * rows->width;
        char *to = (char *)out->values + (out->count + first) * plan->record_size;
        for (const packed_column *each = plan->columns; each < plan->columns + plan->count; each++) {
            WITH_TYPE(pack_column, each, MIN(step, rows->count - first), from, rows->width, to + each->offset,
                      plan->record_size);
            from += each->column->role == COLUMN_DATE ? 1 : schema_column_width(each->column, true);
        }
    }
    if (out->labelled)
        memcpy(row_buffer_labels(out, out->count), rows->labels,
               rows->count * label_width(out->layout) * sizeof *rows->labels);
    out->count += rows->count;
    return EASGD_OK;
}

/* Gives a number, a code or the seconds of a date, and NaN for a missing cell. */
static inline __attribute__((always_inline)) void unpack_column(packed_type type, const packed_column *each,
                                                                size_t count, const char *from,
                                                                size_t record_size, double *to, size_t width)
{
    double unit = decimal_unit(each->decimals), gap = keeps_gaps(each->column) ? ranges[type].most : NAN;
    double factor = each->column->role == COLUMN_DATE && type != PACKED_F64 ? DAY_SECONDS : 1;
    for (size_t i = 0; i < count; i++) {
        double value = load(type, from + i * record_size);
        to[i * width] = value == gap ? NAN : unit == 1 ? value * factor : value / unit;
    }
}

/* Turns what unpack_column gave into all of the column's values. */
static void expand_column(packed_column *each, size_t count, double *values, size_t width)
{
    const schema_column *column = each->column;
    size_t last = schema_column_width(column, true) - 1;
    for (size_t i = 0; i < count; i++, values += width) {
        bool missing = isnan(*values);
        if (column->role == COLUMN_DATE)
            date_memo_features(&each->days, &column->date, *values, values);
        else if (missing)
            *values = column->fill;
        if (column->marks_missing)
            values[last] = missing;
    }
}

void row_packing_unpack(row_packing *plan, size_t count, const char *records, double *rows)
{
    size_t width = plan->table.width;
    for (size_t first = 0, step = band_rows(width); first < count; first += step)
        for (packed_column *each = plan->columns; each < plan->columns + plan->count; each++) {
            double *to = rows + first * width + each->column->feature;
            size_t some = MIN(step, count - first);
            WITH_TYPE(unpack_column, each, some, records + first * plan->record_size + each->offset,
                      plan->record_size, to, width);
            if (keeps_gaps(each->column))
                expand_column(each, some, to, width);
        }
}
