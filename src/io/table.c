/* Tables in text: CSV and its relatives. This file surveys and reads their rows. */
#include "base/memory.h"
#include "data/decimal.h"
#include "data/input_limits.h"
#include "data/spelling.h"
#include "io/table_columns.h"
#include <math.h>

enum { TAIL_BYTES = 4096 };

typedef struct table_file {
    table_shape shape;
    size_t *places; /* for each of its columns: the schema's, or NO_COLUMN */
    size_t label;   /* its column, or NO_COLUMN */
    text_cursor at;
    cell_list cells;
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

static void tell_shape(const source *from, const table_shape *shape, const listener *audience)
{
    static const char delimiters[] = ",;\t| \n";
    static const char *const names[] = {"commas", "semicolons", "tabs", "bars", "blanks", "lines"};
    char above[64] = "";
    if (shape->lines_above)
        snprintf(above, sizeof above, "; the data starts on line %lld", (long long)shape->data_line);
    tell(audience, "%s: a table split at %s, %s%s%s", from->file.path,
         names[strchr(delimiters, shape->style.delimiter) - delimiters],
         shape->has_header ? "with a header" : "without a header",
         shape->style.mark == MARK_COMMA ? " and with decimal commas" : "", above);
}

static easgd_status table_open(source *from, reading *rules, error *err)
{
    table_file *table = from->state = allocate(1, sizeof *table, err);
    bool first = !rules->layout.column_count;
    if (!table || table_find_shape(&from->file, rules, &table->shape, err) ||
        !(table->places = allocate(table->shape.columns, sizeof *table->places, err)) ||
        table_match_columns(from->file.path, &table->shape, rules, table->places, err))
        return err->status;
    if (first || table->shape.lines_above)
        tell_shape(from, &table->shape, rules->audience);
    table->label = NO_COLUMN;
    for (size_t j = 0; j < table->shape.columns; j++)
        if (table->places[j] != NO_COLUMN && rules->layout.columns[table->places[j]].role == COLUMN_LABEL)
            table->label = j;
    text_list_free(&table->shape.names);
    from->inline_labels = table->label != NO_COLUMN;
    if (from->inline_labels)
        from->label_name = text_format(err, "%s", rules->layout.columns[table->places[table->label]].name);
    else
        from->label_advice = text_format(err, "it needs the column '%s'",
                                         rules->layout.label_name ? rules->layout.label_name : "of labels");
    return err->status;
}

/* Whether only blanks and separators are left in the file. */
static bool at_last_record(text_cursor *at, error *err)
{
    char rest[TAIL_BYTES];
    int64_t offset = text_offset(at), size = at->file->size - offset;
    if (size >= (int64_t)sizeof rest || input_file_read(at->file, offset, rest, (size_t)size, err))
        return false;
    rest[size] = '\0';
    return !rest[strspn(rest, " \t\r\n,;|\"`")];
}

typedef enum record_kind {
    RECORD_ROW,
    RECORD_EMPTY,
    RECORD_SEPARATORS,
    RECORD_TOTAL,
    RECORD_UNLABELLED
} record_kind;

/* The label's column, unless the schema has since given that another role. */
static cell *label_cell(const table_file *table, const reading *rules)
{
    bool labelled =
        table->label != NO_COLUMN && rules->layout.columns[table->places[table->label]].role == COLUMN_LABEL;
    return labelled ? &table->cells.items[table->label] : NULL;
}

static record_kind next_record(table_file *table, const reading *rules, error *err)
{
    text_cursor *at = &table->at;
    table->line = at->line;
    bool comment = (at->next[0] == '#' && is_blank(at->next[1])) || !memcmp(at->next, "```", 3),
         marked = *at->next == '#', quoted = *at->next == '"';
    if (comment && (table->shape.style.delimiter == ' ' || table->shape.columns == 1 || !marked))
        return text_finish_line(at, at->next), RECORD_EMPTY;
    if (table_next_record(&table->shape.style, at, &table->cells, err))
        return RECORD_EMPTY;
    const cell *cells = table->cells.items;
    size_t count = table->cells.count, filled = table_filled_count(cells, count),
           columns = table->shape.columns;
    bool misfit = count < columns || filled > columns;
    if (!filled && count > 1)
        return RECORD_SEPARATORS;
    /* In a table of one column, "" is a missing cell and not an empty line. */
    if ((!filled && !(quoted && columns == 1)) || (misfit && marked) ||
        (count == 1 && *cells->text == '\x1a'))
        return RECORD_EMPTY;
    bool near_end = at->file->size - text_offset(at) < TAIL_BYTES;
    if (near_end && table->shape.may_end_in_total && columns > 1 && table_cell_is_total(cells) &&
        at_last_record(at, err))
        return RECORD_TOTAL;
    if (misfit) {
        text_fail(at, table->line, err, "%zu field%s, but the %s %zu%s", count < columns ? count : filled,
                  count == 1 ? "" : "s", table->shape.has_header ? "header has" : "first rows have", columns,
                  count < columns && at_last_record(at, err) ? "; the file may be truncated" : "");
        return RECORD_EMPTY;
    }
    cell *label = label_cell(table, rules);
    if (label && label->kind == CELL_PLACEHOLDER && rules->numeric_labels)
        label->kind = CELL_MISSING;
    bool needed = rules->need <= NEED_ANY_LABELS && !rules->exact;
    return label && label->kind == CELL_MISSING && needed ? RECORD_UNLABELLED : RECORD_ROW;
}

static raw_label label_in(const cell *item)
{
    return (raw_label){.value = item->kind == CELL_NUMBER ? item->value : NAN,
                       .text = item->text,
                       .length = item->kind == CELL_MISSING ? 0 : item->length};
}

/* The cell as a category's level, in which 3.0 is 3, TRUE is true and a missing cell is "". */
static cell level_in(const cell *item)
{
    cell level = *item;
    level.length = item->kind == CELL_MISSING ? 0 : item->length;
    if (item->kind != CELL_NUMBER)
        return level;
    if ((*item->text | 0x20) == 't' || (*item->text | 0x20) == 'f')
        level.text = item->value != 0 ? "true" : "false";
    uint32_t length = item->length;
    while (length > 1 && item->text[length - 1] == '0')
        length--;
    if (length > 1 && item->length - length < 3 &&
        (item->text[length - 1] == '.' || item->text[length - 1] == ','))
        level.length = length - 1;
    return level;
}

typedef struct surveyor {
    table_file *table;
    const reading *rules;
    survey *found;
    tally **plain; /* for each of the file's columns: its tally, if a number needs only to be added to that */
} surveyor;

static void count_new_cell(const reading *rules, size_t column, const cell *item, tally *seen, error *err)
{
    if (item->kind == CELL_NUMBER)
        tally_number(seen, item->value);
    else if (item->kind == CELL_TEXT)
        seen->counts.texts++;
    else
        seen->counts.missing++;
    if ((item->kind == CELL_NUMBER ? rules->as_text[column] : item->kind != CELL_MISSING) &&
        !seen->counts.overflows) {
        cell level = level_in(item);
        bool asked = rules->as_text[column] &&
                     table_column_is_listed(&rules->layout, column, &rules->options->categorical);
        tally_remember(seen, &seen->words, level.text, level.length,
                       asked ? MAX_LEVELS : MAX_AUTOMATIC_LEVELS, err);
    }
}

/* Under a known schema, only what the user should hear of is counted. */
static void count_known_cell(const schema_column *column, const cell *item, tally *seen, error *err)
{
    seen->counts.missing += item->kind == CELL_MISSING || item->kind == CELL_PLACEHOLDER;
    if (column->role != COLUMN_CATEGORY)
        return;
    cell level = level_in(item);
    if (spelling_find(&column->levels, &column->spellings, level.text, level.length) < 0) {
        seen->counts.texts++;
        tally_remember(seen, &seen->words, level.text, level.length, 1, err);
    }
}

static void survey_record(void *self, text_cursor *at, piece *part, error *err)
{
    (void)at;
    const surveyor *state = self;
    const reading *rules = state->rules;
    table_file *table = state->table;
    survey *found = state->found;
    record_kind kind = next_record(table, rules, err);
    found->counts.empty_rows += kind == RECORD_SEPARATORS;
    found->counts.total_rows += kind == RECORD_TOTAL;
    found->counts.unlabelled += kind == RECORD_UNLABELLED;
    if (kind != RECORD_ROW)
        return;
    part->rows++;
    tally *const *plain = state->plain;
    const cell *cells = table->cells.items;
    for (size_t j = 0, columns = table->shape.columns; j < columns; j++) {
        const cell *item = &cells[j];
        if (item->kind == CELL_NUMBER && plain[j]) {
            tally_number(plain[j], item->value);
            continue;
        }
        size_t place = table->places[j];
        column_role role = place == NO_COLUMN ? COLUMN_DROPPED : rules->layout.columns[place].role;
        if (role == COLUMN_NUMBER && !rules->known) {
            count_new_cell(rules, place, item, &found->columns[place], err);
        } else if (role == COLUMN_LABEL) {
            raw_label label = label_in(item);
            labels_count(&found->labels, &label, err);
            found->counts.placeholder_labels += item->kind == CELL_PLACEHOLDER;
        } else if (role != COLUMN_DROPPED) {
            count_known_cell(&rules->layout.columns[place], item, &found->columns[place], err);
        }
    }
}

static easgd_status table_survey(source *from, const reading *rules, int64_t start, int64_t end,
                                 survey *found, error *err)
{
    table_file *table = from->state;
    if (start <= table->shape.data_offset)
        text_seek(&table->at, &from->file, table->shape.data_offset, table->shape.data_line,
                  rules->piece_bytes);
    else
        text_seek_line(&table->at, &from->file, start, rules->piece_bytes, err);
    found->counts.decimal_commas += table->shape.style.mark == MARK_COMMA;
    /* The lines above the data make a piece without rows, so that the pieces' lines add up. */
    if (!start)
        survey_add_piece(
            found, &(piece){.bytes = table->shape.data_offset, .line = table->shape.data_line - 1}, err);
    tally **plain = (tally **)allocate(table->shape.columns, sizeof *plain, err);
    for (size_t j = 0; plain && !rules->known && j < table->shape.columns; j++) {
        size_t place = table->places[j];
        if (place != NO_COLUMN && rules->layout.columns[place].role == COLUMN_NUMBER &&
            !rules->as_text[place])
            plain[j] = &found->columns[place];
    }
    survey_text(&table->at, end, rules, survey_record, &(surveyor){table, rules, found, plain}, found, err);
    free((void *)plain);
    return err->status;
}

static void refuse_cell(const table_file *table, const reading *rules, const schema_column *column,
                        const cell *item, error *err)
{
    const char *advice =
        rules->exact   ? "correct it, or leave the column out with --ignore"
        : rules->known ? "correct it, or name it with --missing"
        : table->line == 1
            ? "if this line is a header, give --header yes"
            : "correct it, name it with --missing, or pass the column to --categorical or --ignore";
    double value;
    if (item->kind != CELL_TEXT)
        text_fail(&table->at, table->line, err,
                  "column '%s' has a missing value, and nothing may stand in for it", column->name);
    else if (strlen(column->name) == item->length && !memcmp(column->name, item->text, item->length))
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

static void encode_row(const table_file *table, const reading *rules, double *row, error *err)
{
    const schema_column *columns = rules->layout.columns;
    const size_t *places = table->places;
    const cell *item = table->cells.items;
    for (const size_t *place = places; place < places + table->shape.columns; place++, item++) {
        if (*place == NO_COLUMN)
            continue;
        const schema_column *column = &columns[*place];
        if (column->role == COLUMN_NUMBER && item->kind == CELL_NUMBER) {
            row[column->feature] = item->value;
        } else if (column->role == COLUMN_NUMBER) {
            row[column->feature] = column->fill;
            if (item->kind == CELL_TEXT || isnan(column->fill))
                refuse_cell(table, rules, column, item, err);
        } else if (column->role == COLUMN_CATEGORY) {
            cell level = level_in(item);
            int64_t hot = spelling_find(&column->levels, &column->spellings, level.text, level.length);
            memset(row + column->feature, 0, column->levels.count * sizeof *row);
            if (hot >= 0)
                row[column->feature + (size_t)hot] = 1;
        }
    }
}

static easgd_status table_read(source *from, const reading *rules, const piece *part, row_buffer *out,
                               error *err)
{
    table_file *table = from->state;
    text_seek(&table->at, &from->file, part->offset, part->line, (size_t)part->bytes + 1);
    for (int64_t row = -part->skip; row < part->rows && text_has_line(&table->at, err);) {
        if (next_record(table, rules, err) != RECORD_ROW || row++ < 0)
            continue;
        encode_row(table, rules, (double *)out->values + out->count * out->width, err);
        if (out->labelled && label_cell(table, rules)) {
            raw_label label = label_in(label_cell(table, rules));
            take_label(rules, &label, &table->at, table->line, out, err);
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
}

static void table_close(source *from)
{
    table_file *table = from->state;
    text_list_free(&table->shape.names);
    free(table->places);
}

const format table_format = {.name = "table",
                             .recognise = table_recognise,
                             .open = table_open,
                             .survey = table_survey,
                             .divisible = true,
                             .decide = table_decide,
                             .read = table_read,
                             .rest = table_rest,
                             .close = table_close};
