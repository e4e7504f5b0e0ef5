/* A column's plain numbers are read a vector at a time. Its other fields mostly recur, so a memo holds what
 * was made of each. Whatever is new goes through the functions for one cell. */
#include "formats/table/grid_rows.h"
#include "base/memory.h"
#include "data/decimal.h"
#include <math.h>

enum {
    MEMO_BYTES = 48 << 20,
    WORD_OVERHEAD = 2 * sizeof(dictionary_word), /* with its slots, and what the arrays keep spare */
    FEW_WORDS = 1 << 10,
    MOST_WORDS = 1 << 18,
    IDLE_RUNS = 15,
};

/* In a scan, a field's uses are those that are yet to be counted. */
typedef struct column_memo {
    dictionary fields;
    double *values; /* in a read: for each field, what it became */
    size_t value_capacity;
    tally numbers;      /* in a scan: counts those that nothing else does, for their extent */
    bool full, useless; /* it takes no more; and then it seldom had what was sought */
    unsigned idle_runs; /* in which no numbers will be read, because the last found too few to pay */
} column_memo;

static bool start_reader(grid_reader *reader, const reading *rules, error *err)
{
    if (!reader->memos) {
        reader->memos = allocate(reader->grid.columns, sizeof *reader->memos, err);
        reader->words = allocate(reader->grid.most_lines, sizeof *reader->words, err);
        reader->cells = allocate(reader->grid.columns, sizeof *reader->cells, err);
        reader->room = rules->memory ? MIN(MEMO_BYTES, rules->memory / 8) : MEMO_BYTES;
    }
    return !failed(err);
}

static void find_words(grid_reader *reader, const dictionary *words)
{
    const field_column *column = &reader->grid.column;
    dictionary_find_each(words, column->text, column->count, column->starts, column->lengths, reader->words);
}

static void find_in_memo(grid_reader *reader, column_memo *memo)
{
    size_t count = reader->grid.column.count, lacking = 0;
    find_words(reader, memo->useless ? &(dictionary){0} : &memo->fields);
    while (memo->full && lacking < count && reader->words[lacking] < 0)
        lacking++;
    memo->useless |= lacking > 8 && lacking == count;
}

/* Adds a field of the column to a memo of up to `most`, with so many values, unless it has since been added.
 * Returns its number there, or -1. */
static int32_t remember(grid_reader *reader, column_memo *memo, size_t row, size_t most, const double *values,
                        size_t width, error *err)
{
    const field_column *column = &reader->grid.column;
    size_t count = memo->fields.count, bytes = WORD_OVERHEAD + column->lengths[row] + width * sizeof *values;
    memo->full |= count >= most || bytes > reader->room;
    if (memo->full ||
        !reserve(&memo->values, &memo->value_capacity, (count + 1) * width, sizeof *values, err))
        return -1;
    int64_t word =
        dictionary_add(&memo->fields, column->text + column->starts[row], column->lengths[row], 0, err);
    if (word == (int64_t)count) {
        reader->room -= bytes;
        for (size_t k = 0; k < width; k++)
            memo->values[count * width + k] = values[k];
    }
    return (int32_t)word;
}

/* The value that a cell has if it is this word of the user's, or equal to it; or NaN. */
static double named_number(const char *word, char mark)
{
    double value;
    return decimal_parse(word, strlen(word), &value) || table_parse_number(word, strlen(word), mark, &value)
               ? value
               : NAN;
}

/* Sets the column's values, and returns how many are plain numbers. Those that may stand for missing are not.
 */
static size_t read_numbers(field_grid *grid, column_memo *memo)
{
    field_column *column = &grid->column;
    if (memo->idle_runs) {
        memo->idle_runs--;
        return 0;
    }
    if (column->count && strchr("\" ", column->text[*column->starts]))
        grid_bare_column(grid);
    size_t numbers = CHOOSE_VARIANT_F64(fields)->read_numbers(column, dialect_mark(grid->style));
    memo->idle_runs = 8 * numbers < column->count ? IDLE_RUNS : 0;
    for (size_t i = 0; numbers && i < grid->style->missing->count; i++) {
        double named = named_number(grid->style->missing->items[i], dialect_mark(grid->style));
        for (size_t k = 0; !isnan(named) && k < column->count; k++)
            if (column->values[k] == named) {
                column->values[k] = NAN;
                numbers--;
            }
    }
    return numbers;
}

/* Keeps the fields that are no plain numbers, with the row of each in place of its value. */
static void drop_numbers(field_column *column, size_t numbers)
{
    size_t kept = 0;
    for (size_t k = 0, count = numbers < column->count ? column->count : 0; k < count; k++) {
        bool other = !numbers || isnan(column->values[k]);
        column->starts[kept] = column->starts[k];
        column->lengths[kept] = column->lengths[k];
        column->values[kept] = (double)k;
        kept += other;
    }
    column->count = kept;
}

/* Returns an extent in which they can be kept bit for bit. */
static number_extent count_numbers(field_column *column, size_t numbers, tally *seen)
{
    number_extent *extent = &seen->counts.extent;
    field_sums sums = CHOOSE_VARIANT_F64(fields)->add_numbers(column, decimal_exact_powers[extent->decimals]);
    for (size_t k = 0; k < COUNT_OF(sums.sums); k++) {
        tally_add_to_sum(seen, sums.sums[k]);
        seen->counts.sum_error += sums.errors[k];
        number_extent_join(extent, (number_extent){sums.least[k], sums.most[k], 0});
    }
    for (size_t k = 0; sums.finer && extent->decimals <= MOST_DECIMALS && k < column->count; k++)
        if (!isnan(column->values[k]))
            number_extent_add(extent, column->values[k]);
    seen->counts.numbers += (int64_t)numbers;
    seen->counts.fractions |= sums.fractions;
    int64_t padded = 0;
    for (size_t k = 0; !seen->counts.fractions && k < column->count; k++)
        padded += has_leading_zero(column->text + column->starts[k]) && !isnan(column->values[k]);
    seen->counts.padded += padded;
    return sums.negative_zero ? (number_extent){.decimals = MOST_DECIMALS + 1} : *extent;
}

static void scan_column(grid_reader *reader, const column_map *map, const reading *rules, size_t j,
                        scan_result *found, error *err)
{
    field_grid *grid = &reader->grid;
    column_memo *memo = &reader->memos[j];
    grid_take_column(grid, j);
    bool plain = table_column_is_plain(map, rules, j);
    size_t numbers = plain ? read_numbers(grid, memo) : 0;
    number_extent extent = {0};
    if (numbers)
        extent = count_numbers(&grid->column, numbers, map->plain[j] ? map->plain[j] : &memo->numbers);
    kept_column *kept =
        kept_run_add(rules->kept, j, grid->row_count, numbers ? grid->column.values : NULL, extent);
    if (numbers)
        drop_numbers(&grid->column, numbers);
    find_in_memo(reader, memo);
    for (size_t k = 0, count = grid->column.count; k < count; k++) {
        if (reader->words[k] >= 0) {
            memo->fields.words[reader->words[k]].uses++;
            continue;
        }
        cell item = grid_column_cell(grid, k);
        table_cell_count(map, rules, j, &item, 1, found, err);
        if (!memo->full)
            reader->words[k] = remember(
                reader, memo, k, plain && item.kind == CELL_NUMBER ? FEW_WORDS : MOST_WORDS, NULL, 0, err);
    }
    kept_run_add_words(rules->kept, kept, grid->column.count, reader->words, memo->fields.count,
                       grid->column.values);
    /* Plain text that outgrows its memo is mostly dropped, so the rest of the run may yet serve. */
    const tally *seen = &found->columns[map->places[j]];
    if (kept && kept->incomplete && (seen->dates || seen->counts.numbers))
        rules->kept->run = NULL;
}

/* Whether a row's labels follow from one field, for which a memo can then stand in. */
static bool has_one_label(const column_map *map, const reading *rules)
{
    return table_labels_in_row(map, rules) == 1 && map->weight == NO_COLUMN;
}

/* Returns the memo of the labels, after looking for each row's in it. */
static column_memo *find_labels(grid_reader *reader, const column_map *map, const reading *rules)
{
    if (!has_one_label(map, rules)) {
        memset(reader->words, -1, reader->grid.lines * sizeof *reader->words);
        return NULL;
    }
    grid_take_column(&reader->grid, *map->labels);
    find_in_memo(reader, &reader->memos[*map->labels]);
    return &reader->memos[*map->labels];
}

static void take_label_cells(grid_reader *reader, const column_map *map, size_t line)
{
    for (size_t k = 0; k < map->label_count; k++)
        reader->cells[map->labels[k]] = grid_cell(&reader->grid, line, map->labels[k]);
    if (map->weight != NO_COLUMN)
        reader->cells[map->weight] = grid_cell(&reader->grid, line, map->weight);
}

/* Also drops the rows that are left out. */
static void scan_labels(grid_reader *reader, const column_map *map, const reading *rules, scan_result *found,
                        error *err)
{
    field_grid *grid = &reader->grid;
    column_memo *memo = find_labels(reader, map, rules);
    size_t kept = 0;
    for (size_t line = 0, lines = grid->lines; line < lines; line++) {
        if (memo && reader->words[line] >= 0) {
            memo->fields.words[reader->words[line]].uses++;
        } else {
            take_label_cells(reader, map, line);
            if (table_row_is_unlabelled(map, rules, reader->cells, found))
                continue;
            table_row_count_labels(map, rules, reader->cells, 1, found, err);
            if (memo && !memo->full)
                reader->words[line] = remember(reader, memo, line, FEW_WORDS, NULL, 0, err);
        }
        reader->words[kept] = reader->words[line];
        grid->rows[kept++] = grid->rows[line];
    }
    grid->row_count = kept;
}

/* After scan_labels. Labels that outgrew their memo are likely to be targets. */
static void keep_labels(grid_reader *reader, const column_map *map, const reading *rules)
{
    field_grid *grid = &reader->grid;
    column_memo *memo = &reader->memos[*map->labels];
    number_extent extent = {0};
    grid_take_column(grid, *map->labels);
    bool numbers = memo->full && grid->row_count && read_numbers(grid, memo) == grid->row_count;
    if (numbers)
        extent = count_numbers(&grid->column, grid->row_count, &memo->numbers);
    kept_column *kept = kept_run_add(rules->kept, *map->labels, grid->row_count,
                                     numbers ? grid->column.values : NULL, extent);
    kept_run_add_words(rules->kept, kept, numbers ? 0 : grid->row_count, reader->words, memo->fields.count,
                       NULL);
    if (kept->incomplete)
        rules->kept->run = NULL;
}

size_t grid_rows_scan(grid_reader *reader, const column_map *map, const reading *rules, scan_result *found,
                      error *err)
{
    if (!start_reader(reader, rules, err))
        return 0;
    scan_labels(reader, map, rules, found, err);
    if (rules->kept && rules->kept->run && has_one_label(map, rules))
        keep_labels(reader, map, rules);
    for (size_t j = 0; j < map->count; j++)
        if (table_feature_column(map, rules, j))
            scan_column(reader, map, rules, j, found, err);
    return reader->grid.row_count;
}

void grid_rows_finish_scan(grid_reader *reader, const column_map *map, const reading *rules,
                           scan_result *found, error *err)
{
    for (size_t j = 0; reader->memos && j < map->count; j++) {
        dictionary *fields = &reader->memos[j].fields;
        for (size_t k = 0; k < fields->count && !failed(err); k++) {
            int64_t uses = fields->words[k].uses;
            cell *item = &reader->cells[j];
            if (!uses || !grid_read_field(&reader->grid, dictionary_text(fields, k), fields->words[k].length,
                                          item, err))
                continue;
            if (table_feature_column(map, rules, j))
                table_cell_count(map, rules, j, item, uses, found, err);
            else if (!table_row_is_unlabelled(map, rules, reader->cells, NULL))
                table_row_count_labels(map, rules, reader->cells, uses, found, err);
        }
        if (rules->kept)
            kept_runs_take_memo(rules->kept, map, reader->grid.style, j, fields, err);
    }
    grid_reader_free(reader);
}

/* Also drops the rows that are left out. */
static bool read_labels(grid_reader *reader, const column_map *map, const reading *rules, row_buffer *out,
                        error *err)
{
    field_grid *grid = &reader->grid;
    column_memo *memo = find_labels(reader, map, rules);
    size_t kept = 0, width = label_width(out->layout);
    double *labels = out->labelled ? row_buffer_labels(out, out->count) : NULL;
    for (size_t line = 0, lines = grid->lines; line < lines; line++) {
        if (memo && reader->words[line] >= 0 && labels) {
            labels[kept * width] = memo->values[reader->words[line]];
        } else {
            take_label_cells(reader, map, line);
            if (table_row_is_unlabelled(map, rules, reader->cells, NULL))
                continue;
            if (labels && table_row_labels(map, rules, reader->cells, labels + kept * width) != NO_COLUMN)
                return false;
            if (memo && !memo->full && labels)
                remember(reader, memo, line, FEW_WORDS, labels + kept * width, 1, err);
        }
        grid->rows[kept++] = grid->rows[line];
    }
    grid->row_count = kept;
    return true;
}

/* A memo of many levels would be a copy of them. Most cells are spelled as their levels are. */
static void read_codes(grid_reader *reader, const schema_column *column, double *to, size_t stride)
{
    field_grid *grid = &reader->grid;
    grid_bare_column(grid);
    find_words(reader, &column->levels);
    for (size_t k = 0, count = grid->row_count; k < count; k++, to += stride) {
        *to = reader->words[k];
        if (reader->words[k] < 0) {
            cell item = grid_column_cell(grid, k);
            table_cell_encode(column, &item, to);
        }
    }
}

/* `to` is the column's place in the first row. */
static bool read_column(grid_reader *reader, const schema_column *column, column_memo *memo, double *to,
                        size_t stride, error *err)
{
    field_grid *grid = &reader->grid;
    field_column *fields = &grid->column;
    size_t width = schema_column_width(column, true),
           numbers = column->role == COLUMN_NUMBER ? read_numbers(grid, memo) : 0;
    for (size_t k = 0, count = numbers ? fields->count : 0; k < count; k++)
        to[k * stride] = fields->values[k];
    for (size_t k = 0; numbers && column->marks_missing && k < fields->count; k++)
        to[k * stride + 1] = 0;
    if (numbers)
        drop_numbers(fields, numbers);
    find_in_memo(reader, memo);
    for (size_t k = 0, count = fields->count; k < count; k++) {
        double *values = to + (numbers ? (size_t)fields->values[k] : k) * stride;
        int32_t word = reader->words[k];
        if (word >= 0) {
            *values = memo->values[(size_t)word * width];
            for (size_t i = 1; i < width; i++)
                values[i] = memo->values[(size_t)word * width + i];
            continue;
        }
        cell item = grid_column_cell(grid, k);
        if (!table_cell_encode(column, &item, values))
            return false;
        if (!memo->full)
            remember(reader, memo, k, column->role == COLUMN_NUMBER ? FEW_WORDS : MOST_WORDS, values, width,
                     err);
    }
    return true;
}

bool grid_rows_read(grid_reader *reader, const column_map *map, const reading *rules, row_buffer *out,
                    error *err)
{
    field_grid *grid = &reader->grid;
    double *first_row = (double *)out->values + out->count * out->width;
    if (!start_reader(reader, rules, err) || !read_labels(reader, map, rules, out, err))
        return false;
    for (size_t j = 0; j < map->count; j++) {
        const schema_column *column = table_feature_column(map, rules, j);
        if (!column)
            continue;
        grid_take_column(grid, j);
        if (column->levels.count > FEW_WORDS && !grid->style->missing->count)
            read_codes(reader, column, first_row + column->feature, out->width);
        else if (!read_column(reader, column, &reader->memos[j], first_row + column->feature, out->width,
                              err))
            return false;
    }
    out->count += grid->row_count;
    return true;
}

void grid_reader_free(grid_reader *reader)
{
    for (size_t j = 0; reader->memos && j < reader->grid.columns; j++) {
        dictionary_free(&reader->memos[j].fields);
        free(reader->memos[j].values);
    }
    free(reader->memos);
    free(reader->words);
    free(reader->cells);
    grid_free(&reader->grid);
    *reader = (grid_reader){0};
}
