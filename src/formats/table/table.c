/* Tables in text: CSV and its relatives. This file scans and reads their rows. */
#include "base/memory.h"
#include "formats/table/date_cells.h"
#include "formats/table/grid_rows.h"
#include <string.h>

enum { TAIL_BYTES = 4096 };

typedef struct table_file {
    table_structure structure;
    column_map map;
    text_cursor at;
    cell_list cells;
    grid_reader runs;
    int64_t line; /* on which the current record starts */
} table_file;

/* Text has few zero bytes, if any. */
static bool table_recognise(const char *head, size_t size)
{
    size_t controls = 0;
    for (size_t i = 0; i < size; i++)
        controls += (unsigned char)head[i] < '\t';
    return 8 * controls <= size && !memchr(head, 0, MIN(size, 4));
}

static void tell_structure(const source *from, const table_structure *structure, const logger *logs)
{
    static const char delimiters[] = ",;\t| \n";
    static const char *const names[] = {"commas", "semicolons", "tabs", "bars", "blanks", "lines"};
    char above[64] = "";
    if (structure->lines_above)
        snprintf(above, sizeof above, "; the data starts on line %lld", (long long)structure->data_line);
    log_note(logs, "%s: a table split at %s, %s%s%s", from->file.path,
             names[strchr(delimiters, structure->style.delimiter) - delimiters],
             structure->has_header ? "with a header" : "without a header",
             structure->style.mark == MARK_COMMA ? " and with decimal commas" : "", above);
}

static easgd_status table_open(source *from, reading *rules, error *err)
{
    table_file *table = from->state = allocate(1, sizeof *table, err);
    bool first = !rules->data_schema.column_count;
    if (!table || table_find_structure(&from->file, rules, &table->structure, err) ||
        column_map_start(&table->map, &table->structure, from, rules, err))
        return err->status;
    if (first || table->structure.lines_above)
        tell_structure(from, &table->structure, rules->logs);
    text_list_free(&table->structure.names);
    return err->status;
}

/* Whether only blanks and separators are left in the file, or also rows of totals that are not among `seen`.
 */
static bool at_last_record(const table_file *table, text_cursor *at, total_words seen, error *err)
{
    static const char filler[] = " \t\r\n,;|\"`";
    char rest[TAIL_BYTES];
    int64_t offset = text_offset(at), size = at->file->size - offset;
    if (size >= (int64_t)sizeof rest || input_file_read(at->file, offset, rest, (size_t)size, err))
        return false;
    rest[size] = '\0';
    const char ends[] = {table->structure.style.delimiter, '"', '\t', '\r', '\n', '\0'};
    for (const char *text = rest; *(text += strspn(text, filler)); text += strcspn(text, "\r\n")) {
        cell first = table_classify(&table->structure.style, (slice){text, text + strcspn(text, ends)});
        total_words word = table_total_word(&first, 1);
        if (!(word & ~seen))
            return false;
        seen |= word;
    }
    return true;
}

/* Whether the record starts with a category that the schema has, which "All" may be. */
static bool starts_with_level(const table_file *table, const schema *data_schema)
{
    const cell *first = table->cells.items;
    size_t place = table->map.places[0];
    return place != NO_COLUMN &&
           dictionary_find(&data_schema->columns[place].levels, first->text, first->length) >= 0;
}

static bool is_total(table_file *table, const reading *rules, error *err)
{
    text_cursor *at = &table->at;
    if (at->file->size - text_offset(at) >= TAIL_BYTES || table->structure.columns < 2)
        return false;
    total_words word = table_total_word(table->cells.items, table->cells.count),
                usual = table->structure.usual_words;
    return (word & ~usual) &&
           !(rules->known && table->cells.items->length && starts_with_level(table, &rules->data_schema)) &&
           at_last_record(table, at, word | usual, err);
}

typedef enum record_kind { RECORD_ROW, RECORD_EMPTY, RECORD_SEPARATORS, RECORD_TOTAL } record_kind;

static record_kind next_record(table_file *table, const reading *rules, error *err)
{
    text_cursor *at = &table->at;
    table->line = at->line;
    bool comment = (at->next[0] == '#' && is_blank(at->next[1])) || !memcmp(at->next, "```", 3),
         marked = *at->next == '#', quoted = *at->next == '"';
    if (comment && (table->structure.style.delimiter == ' ' || table->structure.columns == 1 || !marked))
        return text_finish_line(at, at->next), RECORD_EMPTY;
    if (table_next_record(&table->structure.style, at, &table->cells, err))
        return RECORD_EMPTY;
    const cell *cells = table->cells.items;
    size_t count = table->cells.count, filled = table_filled_count(cells, count),
           columns = table->structure.columns;
    bool misfit = count < columns || filled > columns;
    if (!filled && count > 1)
        return RECORD_SEPARATORS;
    /* In a table of one column, "" is a missing cell and not an empty line. */
    if ((!filled && !(quoted && columns == 1)) || (misfit && marked) ||
        (count == 1 && *cells->text == '\x1a'))
        return RECORD_EMPTY;
    if (is_total(table, rules, err))
        return RECORD_TOTAL;
    if (misfit) {
        text_fail(
            at, table->line, err, "%zu field%s, but the %s %zu%s", count < columns ? count : filled,
            count == 1 ? "" : "s", table->structure.has_header ? "header has" : "first rows have", columns,
            count < columns && at_last_record(table, at, ~0U, err) ? "; the file may be truncated" : "");
        return RECORD_EMPTY;
    }
    return RECORD_ROW;
}

/* Takes a run of regular records that end by that offset. The last of a file may be totals, which only
 * next_record knows. */
static bool take_run(table_file *table, int64_t end, size_t most, error *err)
{
    return grid_take_lines(&table->runs.grid, &table->structure.style, table->structure.columns, &table->at,
                           MIN(end, table->at.file->size - TAIL_BYTES), most, err);
}

static size_t slot_of(const source *from, const reading *rules, const chunk *part)
{
    return from->first_slot + (size_t)part->offset / rules->chunk_bytes;
}

typedef struct table_scanner {
    const source *from;
    const reading *rules;
    scan_result *found;
} table_scanner;

static void scan_run(const table_scanner *state, chunk *part, error *err)
{
    const reading *rules = state->rules;
    table_file *table = state->from->state;
    bool keeping =
        rules->kept && table_labels_in_row(&table->map, rules) <= 1 && table->map.weight == NO_COLUMN;
    if (keeping)
        kept_run_start(rules->kept, slot_of(state->from, rules, part), table->runs.grid.lines,
                       table->map.count);
    int64_t offset = text_offset(&table->at);
    size_t rows = grid_rows_scan(&table->runs, &table->map, rules, state->found, err);
    part->rows += (int64_t)rows;
    grid_pass_lines(&table->runs.grid, &table->at);
    if (keeping)
        kept_run_finish(rules->kept, offset, text_offset(&table->at), rows, err);
}

static void scan_record(void *self, text_cursor *at, chunk *part, error *err)
{
    (void)at;
    const table_scanner *state = self;
    const reading *rules = state->rules;
    table_file *table = state->from->state;
    scan_result *found = state->found;
    if (take_run(table, scan_chunk_end(rules, part->offset), SIZE_MAX, err)) {
        scan_run(state, part, err);
        return;
    }
    record_kind kind = next_record(table, rules, err);
    found->counts.empty_rows += kind == RECORD_SEPARATORS;
    found->counts.total_rows += kind == RECORD_TOTAL;
    if (kind != RECORD_ROW || table_row_is_unlabelled(&table->map, rules, table->cells.items, found))
        return;
    part->rows++;
    table_row_scan(&table->map, rules, table->cells.items, found, err);
}

static easgd_status table_scan(source *from, const reading *rules, int64_t start, int64_t end,
                               scan_result *found, error *err)
{
    table_file *table = from->state;
    if (start <= table->structure.data_offset)
        text_seek(&table->at, &from->file, table->structure.data_offset, table->structure.data_line,
                  rules->chunk_bytes);
    else
        text_seek_line(&table->at, &from->file, start, rules->chunk_bytes, err);
    found->counts.decimal_commas += table->structure.style.mark == MARK_COMMA;
    /* The lines above the data make a chunk without rows, so that the chunks' lines add up. */
    if (!start)
        scan_add_chunk(
            found, &(chunk){.bytes = table->structure.data_offset, .line = table->structure.data_line - 1},
            err);
    table_rows_start_scan(&table->map, rules, found);
    scan_text(&table->at, end, rules, scan_record, &(table_scanner){from, rules, found}, found, err);
    grid_rows_finish_scan(&table->runs, &table->map, rules, found, err);
    return err->status;
}

static void refuse_cell(const table_file *table, const reading *rules, const schema_column *column,
                        const cell *item, error *err)
{
    const char *advice =
        rules->of_weights ? "correct it"
        : rules->vector
            ? "several labels must all be numbers to predict, so correct it, or pick columns with --target"
        : rules->exact ? "correct it, or leave the column out with --ignore"
        : rules->known ? "correct it, or name it with --missing"
        : table->line == 1
            ? "if this line is a header, give --header yes"
            : "correct it, name it with --missing, or pass the column to --categorical or --ignore";
    double value;
    char place[ERROR_MESSAGE_SIZE];
    snprintf(place, sizeof place, "%s:%lld", table->at.file->path, (long long)table->line);
    bool heading = strlen(column->name) == item->length && !memcmp(column->name, item->text, item->length);
    if (column->role == COLUMN_DATE && !heading)
        table_refuse_date(column, item, rules->known, place, err);
    else if (item->kind != CELL_TEXT)
        text_fail(&table->at, table->line, err,
                  "column '%s' has a missing value, and nothing may stand in for it", column->name);
    else if (heading)
        text_fail(&table->at, table->line, err,
                  "the header comes again; remove this line, or give the files that were joined one by one");
    else if (table_parse_number(item->text, item->length, '.', &value) ||
             table_parse_number(item->text, item->length, ',', &value))
        text_fail(&table->at, table->line, err,
                  "'%.*s' in column '%s' does not have the decimal mark of the other numbers; correct it, or "
                  "give --decimal",
                  (int)item->length, item->text, column->name);
    else
        text_fail(&table->at, table->line, err, "'%.*s' in column '%s' is not a finite number; %s",
                  (int)MIN(item->length, 60), item->text, column->name, advice);
}

/* Reads up to the row `end` and the offset `stop`, and adds to *row. False if the next record is left to
 * next_record. */
static bool read_run(table_file *table, const reading *rules, int64_t *row, int64_t end, int64_t stop,
                     row_buffer *out, error *err)
{
    size_t before = out->count;
    if (*row < 0 || !take_run(table, stop, (size_t)(end - *row), err))
        return false;
    if (!grid_rows_read(&table->runs, &table->map, rules, out, err)) {
        grid_give_up(&table->runs.grid);
        return false;
    }
    *row += (int64_t)(out->count - before);
    grid_pass_lines(&table->runs.grid, &table->at);
    return true;
}

/* Moves past a kept run that starts at the cursor, and adds to *row; or leaves it to the text. */
static void read_kept(table_file *table, const reading *rules, const kept_run *run, int64_t *row, int64_t end,
                      row_buffer *out)
{
    int64_t after = *row + (int64_t)run->rows;
    if (after > 0 && (*row < 0 || after > end || !kept_run_read(rules->kept, run, &table->map, rules, out)))
        return;
    *row = after;
    text_seek(&table->at, table->at.file, run->end, table->at.line + run->lines, 0);
}

static easgd_status table_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                               error *err)
{
    table_file *table = from->state;
    text_seek(&table->at, &from->file, part->offset, part->line, 0);
    const kept_run *run = kept_runs_first(rules->kept, slot_of(from, rules, part));
    for (int64_t row = -part->skip; row < part->rows && !failed(err);) {
        int64_t offset = text_offset(&table->at);
        if (run && run->offset <= offset) {
            if (run->offset == offset)
                read_kept(table, rules, run, &row, part->rows, out);
            run = kept_runs_next(rules->kept, run);
            continue;
        }
        int64_t stop = run ? run->offset : part->offset + part->bytes;
        table->at.step = (size_t)MAX(stop - offset + 1, 64);
        if (!text_has_line(&table->at, err))
            break;
        if (read_run(table, rules, &row, part->rows, run ? stop : INT64_MAX, out, err) ||
            next_record(table, rules, err) != RECORD_ROW ||
            table_row_is_unlabelled(&table->map, rules, table->cells.items, NULL) || row++ < 0)
            continue;
        const cell *cells = table->cells.items;
        size_t bad =
            table_row_encode(&table->map, rules, cells, (double *)out->values + out->count * out->width);
        if (bad != NO_COLUMN)
            refuse_cell(table, rules, &rules->data_schema.columns[table->map.places[bad]], &cells[bad], err);
        bad = out->labelled ? table_row_labels(&table->map, rules, cells, row_buffer_labels(out, out->count))
                            : NO_COLUMN;
        if (bad != NO_COLUMN) {
            char place[ERROR_MESSAGE_SIZE];
            snprintf(place, sizeof place, "%s:%lld", from->file.path, (long long)table->line);
            table_refuse_label(&table->map, rules, cells, bad, place, err);
        }
        out->count++;
    }
    return err->status;
}

static void table_rest(source *from)
{
    table_file *table = from->state;
    text_cursor_free(&table->at);
    cell_list_free(&table->cells);
    grid_reader_free(&table->runs);
}

static void table_close(source *from)
{
    table_file *table = from->state;
    text_list_free(&table->structure.names);
    column_map_free(&table->map);
}

const format table_format = {.name = "table",
                             .recognise = table_recognise,
                             .open = table_open,
                             .scan = table_scan,
                             .divisible = true,
                             .decide = table_decide,
                             .read = table_read,
                             .rest = table_rest,
                             .close = table_close};
