/* Naming the columns of arrays, and reading their rows as cells. */
#include "formats/hdf5/table.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "formats/table/rows.h"
#include <math.h>
#include <string.h>

enum { BLOCK_VALUES = 1 << 16 };

typedef struct hdf5_table {
    hdf5_columns columns;
    column_map map;
    dialect style;

    /* While it is being read. */
    int64_t block_first, block_rows;
    double *block; /* for each array in turn: block_rows x its width */
    cell *cells;
    char (*digits)[NUMBER_TEXT_SIZE];
} hdf5_table;

static const format hdf5_table_format;

void hdf5_columns_free(hdf5_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        array_free(&columns->arrays[i]);
    free(columns->arrays);
    text_list_free(&columns->names);
    *columns = (hdf5_columns){0};
}

static const char *label_column_name(const schema *data_schema)
{
    for (size_t j = 0; j < data_schema->column_count; j++)
        if (data_schema->columns[j].role == COLUMN_LABEL)
            return data_schema->columns[j].name;
    return NULL;
}

/* Returns the array that the labels are, or NO_COLUMN if they stay apart or there are none. */
static size_t take_labels(hdf5_columns *columns, source *from, const schema *data_schema, error *err)
{
    array *labels = &from->labels;
    if (!labels->present || labels->width != 1 || labels->rows != from->rows ||
        (data_schema->column_count && !label_column_name(data_schema)))
        return NO_COLUMN;
    size_t index = 0;
    while (index < columns->count && strcmp(columns->names.items[index], from->label_name) != 0)
        index++;
    if (index < columns->count)
        array_free(&columns->arrays[index]);
    else if (text_list_add(&columns->names, from->label_name, err))
        return NO_COLUMN;
    columns->count = columns->names.count;
    columns->arrays[index] = *labels;
    *labels = (array){0};
    return index;
}

/* A member's name or a dataset's, with an index if it has several columns; the full name where that is taken.
 */
static void name_columns(const hdf5_columns *columns, size_t label, const schema *data_schema,
                         table_structure *out, error *err)
{
    dictionary taken = {0};
    for (size_t i = 0; i < columns->count && !failed(err); i++) {
        const array *items = &columns->arrays[i];
        const char *stem = items->member ? items->member : columns->names.items[i] + 1;
        if (dictionary_find(&taken, stem, strlen(stem)) >= 0)
            stem = columns->names.items[i];
        dictionary_add(&taken, stem, strlen(stem), 0, err);
        if (i == label) {
            out->label = out->names.count;
            stem = label_column_name(data_schema) ? label_column_name(data_schema) : stem;
        }
        if (items->width > MAX_COLUMNS - out->names.count)
            fail(err, EASGD_ERR_INPUT, "%s has more than %d columns, which is the limit", items->file.path,
                 MAX_COLUMNS);
        if (!is_utf8(stem, strlen(stem)))
            fail(err, EASGD_ERR_INPUT, "%s: the name of column %zu is not UTF-8", items->file.path,
                 out->names.count + 1);
        for (size_t j = 0; j < items->width && !failed(err); j++) {
            char *name =
                items->width == 1 ? text_format(err, "%s", stem) : text_format(err, "%s[%zu]", stem, j);
            text_list_take(&out->names, name, err);
        }
    }
    out->columns = out->names.count;
    dictionary_free(&taken);
}

/* One array has no names of its own. Nor do those that --x gives a model under other names than it knows. */
static bool has_names(const table_structure *shape, bool several, const reading *rules)
{
    bool recognised = !rules->known || !rules->options->x.count;
    for (size_t j = 0; j < shape->columns && !recognised; j++)
        recognised =
            j != shape->label && table_find_column(&rules->data_schema, shape->names.items[j]) != NO_COLUMN;
    return several && recognised;
}

static element_type common_type(const hdf5_columns *columns, size_t label, const reading *rules)
{
    element_type type = rules->data_schema.missing.count ? ELEMENT_F32 : ELEMENT_U8;
    for (size_t i = 0; i < columns->count; i++) {
        element_type own = array_natural_type(&columns->arrays[i]);
        type = i != label && element_size(own) > element_size(type) ? own : type;
    }
    return type;
}

easgd_status hdf5_table_open(hdf5_columns *columns, source *from, reading *rules, error *err)
{
    from->empty = !from->rows;
    if (from->empty)
        return fail(err, EASGD_ERR_INPUT, "%s holds an empty array", from->file.path);
    hdf5_table *table = allocate(1, sizeof *table, err);
    if (!table)
        return err->status;
    from->format = &hdf5_table_format;
    from->state = table;
    table->columns = *columns;
    *columns = (hdf5_columns){0};
    table->style = (dialect){.mark = MARK_POINT,
                             .missing = &rules->data_schema.missing,
                             .not_missing = &rules->data_schema.not_missing};
    bool several = hdf5_has_columns(&table->columns);
    size_t label = take_labels(&table->columns, from, &rules->data_schema, err);
    bool open = !from->label_name && (table->columns.records || rules->options->has.target);
    table_structure shape = {.label_settled = !open, .label = NO_COLUMN};
    name_columns(&table->columns, label, &rules->data_schema, &shape, err);
    shape.has_header = has_names(&shape, several, rules);
    if (!failed(err))
        column_map_start(&table->map, &shape, from, rules, err);
    from->type = common_type(&table->columns, label, rules);
    text_list_free(&shape.names);
    return err->status;
}

static easgd_status load_block(hdf5_table *table, int64_t first, int64_t end, error *err)
{
    size_t width = table->map.count, most = MAX(1, BLOCK_VALUES / width);
    if (!table->block) {
        table->block = allocate(most * width, sizeof *table->block, err);
        table->cells = allocate(width, sizeof *table->cells, err);
        table->digits = allocate(width, sizeof *table->digits, err);
    }
    size_t rows = MIN(most, (size_t)(end - first)), used = 0;
    for (array *items = table->columns.arrays;
         items < table->columns.arrays + table->columns.count && !failed(err); items++) {
        array_read(items, first, rows, ELEMENT_F64, table->block + used, err);
        used += rows * items->width;
    }
    table->block_first = first;
    table->block_rows = failed(err) ? 0 : (int64_t)rows;
    return err->status;
}

static cell cell_of(hdf5_table *table, const reading *rules, const array *items, size_t column, double value)
{
    if (items->coded && value >= 0 && value < (double)items->names.count) {
        const char *text = dictionary_text(&items->names, (size_t)value);
        return table_classify(&table->style, (slice){text, text + items->names.words[(size_t)value].length});
    }
    cell out = {.text = table->digits[column],
                .value = value,
                .kind = items->coded || isnan(value) ? CELL_MISSING : CELL_NUMBER};
    size_t place = table->map.places[column];
    bool as_word = place != NO_COLUMN && (rules->data_schema.columns[place].role == COLUMN_CATEGORY ||
                                          (rules->as_text && rules->as_text[place]));
    if (as_word && out.kind == CELL_NUMBER)
        out.length = (uint32_t)strlen(number_text(value + 0.0, table->digits[column]));
    return out;
}

/* Fills the cells with a row, which is before `end`. */
static easgd_status load_row(hdf5_table *table, const reading *rules, int64_t row, int64_t end, error *err)
{
    if ((row < table->block_first || row >= table->block_first + table->block_rows) &&
        load_block(table, row, end, err))
        return err->status;
    size_t column = 0;
    char place[ERROR_MESSAGE_SIZE];
    for (const array *items = table->columns.arrays; items < table->columns.arrays + table->columns.count;
         items++) {
        const double *values = table->block + column * (size_t)table->block_rows +
                               (size_t)(row - table->block_first) * items->width;
        for (size_t j = 0; j < items->width; j++, column++) {
            size_t known_as = table->map.places[column];
            if (isinf(values[j]) && known_as != NO_COLUMN &&
                rules->data_schema.columns[known_as].role != COLUMN_DROPPED)
                return fail(err, EASGD_ERR_INPUT, "%s is infinite; every value must be finite",
                            array_place(items, row, items->width > 1 ? (int64_t)j : -1, place));
            table->cells[column] = cell_of(table, rules, items, column, values[j]);
        }
    }
    table_mark_words(&table->style, table->cells, column);
    return EASGD_OK;
}

/* A chunk's offset and bytes count stored rows, of which those without a label may be left out. */
static easgd_status hdf5_table_scan(source *from, const reading *rules, int64_t start, int64_t end,
                                    scan_result *found, error *err)
{
    (void)start, (void)end;
    hdf5_table *table = from->state;
    const array *leading = table->columns.arrays;
    int64_t step = array_chunk_rows(leading, table->map.count * sizeof(double), rules);
    table_rows_start_scan(&table->map, rules, found);
    for (int64_t first = 0; first < leading->rows && !failed(err); first += step) {
        chunk part = {.offset = first, .bytes = MIN(step, leading->rows - first)};
        for (int64_t row = first;
             row < first + part.bytes && !load_row(table, rules, row, first + part.bytes, err); row++)
            if (!table_row_is_unlabelled(&table->map, rules, table->cells, found)) {
                table_row_scan(&table->map, rules, table->cells, found, err);
                part.rows++;
            }
        scan_add_chunk(found, &part, err);
    }
    return err->status;
}

static void take_row(const source *from, const reading *rules, int64_t row, double *features, row_buffer *out,
                     error *err)
{
    const hdf5_table *table = from->state;
    size_t bad = table_row_encode(&table->map, rules, table->cells, features);
    if (bad != NO_COLUMN)
        fail(err, EASGD_ERR_INPUT, "%s: in row %lld, column '%s' has %s", from->file.path, (long long)row,
             rules->data_schema.columns[table->map.places[bad]].name,
             table->cells[bad].kind == CELL_TEXT ? "text among numbers"
                                                 : "a missing value, and nothing may stand in for it");
    elements_convert(out->width, ELEMENT_F64, features, out->type,
                     (char *)out->values + out->count * out->width * element_size(out->type));
    raw_label label;
    if (out->labelled && table_row_label(&table->map, rules, table->cells, &label) &&
        !find_label(rules, &label, &out->labels[out->count])) {
        char place[ERROR_MESSAGE_SIZE];
        snprintf(place, sizeof place, "%s: in row %lld", from->file.path, (long long)row);
        label_refuse(&rules->classes, &label, place, err);
    }
    out->count++;
}

static easgd_status hdf5_table_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                                    error *err)
{
    hdf5_table *table = from->state;
    double *features = allocate(out->width, sizeof *features, err);
    int64_t end = part->offset + part->bytes, kept = -part->skip;
    for (int64_t row = part->offset;
         row < end && kept < part->rows && !failed(err) && !load_row(table, rules, row, end, err); row++)
        if (!table_row_is_unlabelled(&table->map, rules, table->cells, NULL) && kept++ >= 0)
            take_row(from, rules, row, features, out, err);
    free(features);
    return err->status;
}

static void hdf5_table_rest(source *from)
{
    hdf5_table *table = from->state;
    for (size_t i = 0; i < table->columns.count; i++)
        array_rest(&table->columns.arrays[i]);
    free(table->block);
    free(table->cells);
    free(table->digits);
    *table = (hdf5_table){.columns = table->columns, .map = table->map, .style = table->style};
}

static void hdf5_table_close(source *from)
{
    hdf5_table *table = from->state;
    hdf5_columns_free(&table->columns);
    column_map_free(&table->map);
}

static const format hdf5_table_format = {.name = "HDF5",
                                         .scan = hdf5_table_scan,
                                         .decide = table_decide,
                                         .read = hdf5_table_read,
                                         .rest = hdf5_table_rest,
                                         .close = hdf5_table_close};
