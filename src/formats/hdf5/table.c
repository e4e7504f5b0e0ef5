/* Reading the rows of arrays as cells. */
#include "formats/hdf5/table.h"
#include "base/memory.h"
#include "formats/table/date_cells.h"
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

/* One array has no names of its own. Nor do those that --x gives a model under other names than it knows. */
static bool has_names(const table_structure *shape, bool several, const reading *rules)
{
    size_t recognised = 0;
    if (!several || !rules->known || !rules->options->x.count)
        return several;
    for (size_t j = 0; j < shape->columns && recognised <= shape->label_count; j++)
        recognised += table_find_column(&rules->data_schema, shape->names.items[j]) != NO_COLUMN;
    /* The labels were given the schema's names. */
    return recognised > shape->label_count;
}

static element_type common_type(const hdf5_columns *columns, const source *from, const reading *rules)
{
    element_type type = rules->data_schema.missing.count ? ELEMENT_F32 : ELEMENT_U8;
    for (size_t i = 0; i < columns->count; i++) {
        element_type own = array_natural_type(&columns->arrays[i]);
        const char *name = columns->names.items[i];
        bool feature = text_list_find(&from->label_paths, name) == from->label_paths.count &&
                       !(from->weight_name && !strcmp(name, from->weight_name));
        type = feature && element_size(own) > element_size(type) ? own : type;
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
    if (!several)
        source_take_axes(from, table->columns.arrays);
    rules->keeps_axes |= from->axis_count > 1;
    from->type = common_type(&table->columns, from, rules);
    from->inline_weights = from->weights.present;
    bool open = !from->label_paths.count && (table->columns.records || rules->options->has.target);
    table_structure shape = {.label_settled = !open, .weights_settled = from->weights.present};
    if (!hdf5_columns_lay_out(&table->columns, from, rules, &shape, err)) {
        shape.has_header = has_names(&shape, several, rules);
        column_map_start(&table->map, &shape, from, rules, err);
    }
    text_list_free(&shape.names);
    free(shape.labels);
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
    const schema_column *column = bad == NO_COLUMN ? NULL : table_feature_column(&table->map, rules, bad);
    char place[ERROR_MESSAGE_SIZE];
    if (column)
        snprintf(place, sizeof place, "%s: in row %lld", from->file.path, (long long)row);
    if (column && column->role == COLUMN_DATE)
        table_refuse_date(column, &table->cells[bad], rules->known, place, err);
    else if (column)
        fail(err, EASGD_ERR_INPUT, "%s, column '%s' has %s", place, column->name,
             table->cells[bad].kind == CELL_TEXT ? "text among numbers"
                                                 : "a missing value, and nothing may stand in for it");
    elements_convert(out->width, ELEMENT_F64, features, out->type,
                     (char *)out->values + out->count * out->width * element_size(out->type));
    bad = out->labelled
              ? table_row_labels(&table->map, rules, table->cells, row_buffer_labels(out, out->count))
              : NO_COLUMN;
    if (bad != NO_COLUMN) {
        snprintf(place, sizeof place, "%s: in row %lld", from->file.path, (long long)row);
        table_refuse_label(&table->map, rules, table->cells, bad, place, err);
    }
    out->count++;
}

static easgd_status hdf5_table_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                                    error *err)
{
    hdf5_table *table = from->state;
    double *features = allocate(out->width, sizeof *features, err);
    int64_t end = part->offset + part->bytes, kept = -part->skip;
    /* The weights go by stored rows, of which some may be left out. */
    bool weighing = out->labelled && out->layout.weighted && from->weights.present && from->inline_weights;
    double *weights = weighing ? allocate_unzeroed((size_t)part->bytes, sizeof *weights, err) : NULL;
    if (weights)
        array_read(&from->weights, part->offset, (size_t)part->bytes, ELEMENT_F64, weights, err);
    for (int64_t row = part->offset;
         row < end && kept < part->rows && !failed(err) && !load_row(table, rules, row, end, err); row++) {
        if (table_row_is_unlabelled(&table->map, rules, table->cells, NULL) || kept++ < 0)
            continue;
        take_row(from, rules, row, features, out, err);
        if (weights)
            weight_array_take(&from->weights, rules, row, weights[row - part->offset],
                              row_buffer_labels(out, out->count - 1), err);
    }
    free(weights);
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
