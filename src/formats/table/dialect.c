/* Choosing a table's delimiter and decimal mark, by trying each on its first records. */
#include "base/memory.h"
#include "data/dates/date_text.h"
#include "formats/table/structure.h"
#include <string.h>

enum {
    SAMPLE_BYTES = 1 << 17,
    SAMPLE_RECORDS = 500,
    FEWEST_LINES = 6,
    ENOUGH_BYTES = 4 << 20,
    ENOUGH_CELLS = 2 << 20
};

/* An earlier one wins a tie: where semicolons and commas both split evenly, the commas are decimal. */
static const char delimiters[] = "\t;,| ";

static bool holds_enough_lines(const text_cursor *at)
{
    size_t lines = 0;
    for (const char *text = at->next; text < at->end && lines < FEWEST_LINES; text++)
        lines += is_line_end(text[0]) && !is_line_end(text[1]);
    return lines == FEWEST_LINES || at->end - at->next > ENOUGH_BYTES;
}

/* Moves past the mark of a comment above the table, whose words may yet be the header. */
static bool skip_comment_mark(text_cursor *at)
{
    const char *text = at->next;
    if (!strncmp(text, "sep=", 4) || !strncmp(text, "```", 3)) {
        at->next = find_line_end(text);
        return true;
    }
    if ((*text != '#' && *text != '%') || !(is_blank(text[1]) || text[1] == *text || is_line_end(text[1])))
        return false;
    at->next = text + strspn(text, "#% ");
    return true;
}

/* A record that the dialect cannot split counts as one cell: reading will report it, if it is data. */
static void take_sample(input_file *file, const dialect *style, table_sample *sample, error *err)
{
    text_cursor *at = &sample->at;
    text_seek(at, file, 0, 1, SAMPLE_BYTES);
    while (text_extend(at, err) && !holds_enough_lines(at))
        continue;
    sample->count = sample->cells.count = 0;
    for (bool above = true; !failed(err) && at->next != at->end && sample->count < SAMPLE_RECORDS &&
                            sample->cells.count < ENOUGH_CELLS;) {
        struct sample_record record = {
            .first = sample->cells.count, .offset = text_offset(at), .line = at->line};
        record.comment = above && skip_comment_mark(at);
        const char *line_end = find_line_end(at->next);
        error flaw = {0};
        if (!table_split(style, at, &sample->cells, &flaw)) {
            if (!reserve(&sample->cells.items, &sample->cells.capacity, record.first + 1, sizeof(cell), err))
                break;
            if (strstr(flaw.message, "the limit"))
                fail(err, flaw.status, "%s", flaw.message);
            sample->cells.items[sample->cells.count++] =
                (cell){.text = at->next, .length = 1, .kind = CELL_TEXT};
            text_finish_line(at, line_end);
        }
        record.count = sample->cells.count - record.first;
        record.filled = table_filled_count(sample->cells.items + record.first, record.count);
        above &= record.comment || !record.filled;
        if (record.filled &&
            reserve(&sample->records, &sample->capacity, sample->count + 1, sizeof record, err))
            sample->records[sample->count++] = record;
    }
    sample->end_offset = text_offset(at);
    sample->end_line = at->line;
}

/* The most common number of cells above one, and in *votes how many records have it. The later of two wins a
 * tie, since titles come first; but not against the record just before it, which would be its header. */
static size_t usual_count(const table_sample *sample, size_t *votes)
{
    size_t usual = 1;
    *votes = 0;
    for (size_t i = 0; i < sample->count; i++) {
        size_t count = sample->records[i].count, alike = 0;
        for (size_t k = 0; count > 1 && k < sample->count; k++)
            alike += !sample->records[k].comment && sample->records[k].count == count;
        if (alike > *votes || (alike > 1 && alike == *votes)) {
            usual = count;
            *votes = alike;
        }
    }
    return usual;
}

/* Whether the last line is one date, whose blanks and comma part nothing. */
static bool ends_in_date(input_file *file, table_sample *sample, dialect style, error *err)
{
    written_date date;
    style.delimiter = '\n';
    take_sample(file, &style, sample, err);
    const cell *last = sample->count ? sample_cells(sample, sample->count - 1) : NULL;
    if (!last || !date_parse(last->text, last->length, &date) || date.form != FORM_DAY)
        return false;
    /* Neither three numbers, nor a date and then a time under two names. */
    const cell *first = sample_cells(sample, 0);
    return last->text[strspn(last->text, "0123456789,. ")] > ' ' &&
           !date_parse(first->text, first->length, &date) && !memchr(first->text, ',', first->length) &&
           !memchr(first->text, ' ', first->length);
}

static char choose_delimiter(input_file *file, const reading *rules, table_sample *sample, dialect style,
                             error *err)
{
    char best = '\n';
    size_t best_votes = 0;
    for (const char *candidate = delimiters; *candidate && !failed(err); candidate++) {
        size_t votes, lines = 0, numbers = 0;
        style.delimiter = *candidate;
        take_sample(file, &style, sample, err);
        usual_count(sample, &votes);
        for (size_t i = 0; i < sample->count; i++)
            lines += !sample->records[i].comment;
        for (size_t i = 0; i < sample->cells.count; i++)
            numbers += sample->cells.items[i].kind == CELL_NUMBER;
        /* Blanks also part the words in a cell, so they must do clearly better than a real delimiter. */
        size_t needed = *candidate == ' ' && best != '\t' ? 2 * best_votes : best_votes;
        bool words = *candidate == ' ' && !numbers && (rules->vector || votes < lines);
        bool decimals = *candidate == ',' && style.mark == MARK_COMMA &&
                        !memchr(sample->at.buffer, '"', (size_t)(sample->at.end - sample->at.buffer));
        if (votes > needed && 4 * votes > lines && !words && !decimals) {
            best = *candidate;
            best_votes = votes;
        }
        if (best_votes == lines)
            break;
    }
    return (best == ' ' || best == ',') && !rules->options->legacy_reading &&
                   ends_in_date(file, sample, style, err)
               ? '\n'
               : best;
}

typedef struct mark_votes {
    size_t point, comma, either_point;
    const cell *either_comma; /* such as 1,234 */
    int64_t line;
} mark_votes;

static mark_votes count_marks(const table_sample *sample)
{
    mark_votes votes = {0};
    for (size_t i = 0; i < sample->count; i++)
        for (size_t j = 0; !sample->records[i].comment && j < sample->records[i].count; j++) {
            const cell *item = &sample_cells(sample, i)[j];
            double as_point, as_comma;
            bool point = table_parse_number(item->text, item->length, '.', &as_point);
            bool comma = table_parse_number(item->text, item->length, ',', &as_comma);
            votes.point += point && !comma;
            votes.comma += comma && !point;
            votes.either_point +=
                point && comma && as_point != as_comma && !memchr(item->text, ',', item->length);
            if (point && comma && memchr(item->text, ',', item->length) && !votes.either_comma) {
                votes.either_comma = item;
                votes.line = sample->records[i].line;
            }
        }
    return votes;
}

static void refuse_mark(const table_sample *sample, const cell *item, int64_t line, error *err)
{
    text_fail(
        &sample->at, line, err,
        "in '%.*s' the %s may be a decimal mark or part thousands; give --decimal comma or --decimal point",
        (int)item->length, item->text, memchr(item->text, ',', item->length) ? "comma" : "point");
}

/* Where every number could have either mark, 950 in a column with 1.250 suggests that this parts thousands.
 */
static void refuse_likely_thousands(const table_sample *sample, error *err)
{
    for (size_t j = 0; sample->count && j < sample->records[sample->count - 1].count && !failed(err); j++) {
        size_t marked = sample->count;
        bool hundreds = false;
        for (size_t i = sample->count; i--;) {
            const cell *item = j < sample->records[i].count ? &sample_cells(sample, i)[j] : NULL;
            double as_point, as_comma;
            if (!item || !table_parse_number(item->text, item->length, '.', &as_point) ||
                !table_parse_number(item->text, item->length, ',', &as_comma))
                continue;
            marked = as_point == as_comma ? marked : i;
            hundreds |= as_point == as_comma && as_point >= 100 && as_point < 1000;
        }
        if (hundreds && marked < sample->count)
            refuse_mark(sample, &sample_cells(sample, marked)[j], sample->records[marked].line, err);
    }
}

static decimal_mark choose_mark(const table_sample *sample, const reading *rules, char delimiter, error *err)
{
    mark_votes votes = count_marks(sample);
    if (votes.comma > votes.point + (delimiter == ',' ? votes.either_point : 0))
        return MARK_COMMA;
    if (votes.point)
        return MARK_POINT;
    if (rules->data_schema.decimal_comma && (votes.either_comma || (votes.either_point && delimiter != ',')))
        return MARK_COMMA;
    if (delimiter != ',' && (votes.either_comma || votes.either_point))
        refuse_likely_thousands(sample, err);
    if (votes.either_comma && (delimiter == ';' || delimiter == ',') &&
        !(delimiter == ';' && votes.either_point))
        return delimiter == ';' ? MARK_COMMA : MARK_POINT;
    if (votes.either_comma)
        refuse_mark(sample, votes.either_comma, votes.line, err);
    return delimiter == ',' ? MARK_POINT : MARK_UNDECIDED;
}

easgd_status table_find_dialect(input_file *file, const reading *rules, table_sample *sample, dialect *style,
                                size_t *columns, error *err)
{
    const settings *options = rules->options;
    *style =
        (dialect){.missing = &rules->data_schema.missing, .not_missing = &rules->data_schema.not_missing};
    if (options->has.decimal)
        style->mark = strcmp(options->decimal, "comma") ? MARK_POINT : MARK_COMMA;
    style->delimiter = choose_delimiter(file, rules, sample, *style, err);
    if (!style->mark) {
        take_sample(file, style, sample, err);
        style->mark = choose_mark(sample, rules, style->delimiter, err);
    }
    take_sample(file, style, sample, err);
    size_t votes;
    *columns = usual_count(sample, &votes);
    return err->status;
}

void table_sample_free(table_sample *sample)
{
    text_cursor_free(&sample->at);
    cell_list_free(&sample->cells);
    free(sample->records);
}
