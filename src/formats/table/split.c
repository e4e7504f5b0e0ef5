/* The splitter. Plain numbers and words are tokenized many fields at a time; all else takes the slow path. */
#include "formats/table/split.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "formats/fields.h"
#include "formats/table/quotes.h"
#include <math.h>

static bool ends_cell(const dialect *style, char c)
{
    return c == style->delimiter || is_line_end(c) || (style->delimiter == ' ' && c == '\t');
}

/* Reads the quoted text that starts after `quote`, undoubling its quotes in place. Returns the byte after the
 * closing quote, or NULL if that is not in memory. */
static const char *unquote(text_cursor *at, const char *quote, slice *out, int64_t *lines)
{
    char *to = at->buffer + (quote + 1 - at->buffer);
    out->start = to;
    for (const char *from = to; from < at->end; from++) {
        if (*from == '"' && *++from != '"') {
            out->end = to;
            return from;
        }
        if (*from == '\r' && from[1] == '\n')
            continue;
        *lines += is_line_end(*from);
        *to++ = (char)(*from == '\r' ? '\n' : *from);
    }
    return NULL;
}

/* The fields from some place in the cursor's buffer on. */
typedef struct field_queue {
    const char *text;
    uint64_t fills; /* the cursor's, while the fields hold */
    size_t next;
    field_list fields;
} field_queue;

static void tokenize_from(const dialect *style, const text_cursor *at, const char *text, field_queue *ahead)
{
    CHOOSE_VARIANT_F64(fields)->tokenize(text, (size_t)(at->end - text), style->delimiter,
                                         dialect_mark(style), &ahead->fields);
    ahead->text = text;
}

static const char *field_start(const field_queue *ahead, size_t field)
{
    return ahead->text + ahead->fields.starts[field];
}

/* Moves on to the field that starts here. */
static size_t find_field(const dialect *style, const text_cursor *at, const char *text, field_queue *ahead,
                         size_t field)
{
    while (field < ahead->fields.count && field_start(ahead, field) < text)
        field++;
    if (field < ahead->fields.count && field_start(ahead, field) == text)
        return field;
    tokenize_from(style, at, text, ahead);
    return 0;
}

/* Returns the byte that ends the cell, or NULL as table_split returns false. */
static __attribute__((noinline)) const char *
split_quoted(const dialect *style, text_cursor *at, const char *quote, cell *out, int64_t *lines, error *err)
{
    slice content;
    quote_kind kind = table_judge_quote(style, at, quote);
    if (kind == QUOTE_STRAY)
        text_fail(
            at, at->line + *lines, err,
            "a quote is not closed on this line, and would take in the rows below; close it or remove it");
    if (kind == QUOTE_STRAY || kind == QUOTE_UNDECIDED)
        return NULL;
    if (kind == QUOTE_LITERAL) {
        for (content = (slice){quote, quote}; !ends_cell(style, *content.end);)
            content.end++;
        *out = table_read_cell(style, content);
        return content.end;
    }
    const char *end = unquote(at, quote, &content, lines);
    if (!end)
        return NULL;
    while (is_blank(*end) && !ends_cell(style, *end))
        end++;
    if (ends_cell(style, *end)) {
        *out = table_read_cell(style, content);
        return end;
    }
    text_fail(at, at->line, err,
              "'%.*s' follows a closing quote; a quote is missing, or one inside a cell is not doubled",
              text_word_length(end), end);
    return NULL;
}

static bool make_room(const text_cursor *at, cell_list *out, error *err)
{
    if (out->capacity - out->count > MAX_COLUMNS)
        return !text_fail(at, at->line, err, "there are more than %d columns, which is the limit",
                          MAX_COLUMNS);
    return reserve(&out->items, &out->capacity, out->capacity + 1, sizeof *out->items, err);
}

static void finish_record(const dialect *style, text_cursor *at, const char *end, size_t count,
                          cell_list *out)
{
    /* Where blanks part the cells, those at the end of a line part nothing. */
    count -= style->delimiter == ' ' && count > out->count + 1 && out->items[count - 1].text == end;
    if (style->missing->count || style->not_missing->count)
        table_mark_words(style, out->items + out->count, count - out->count);
    out->count = count;
    text_finish_line(at, end);
}

bool table_split(const dialect *style, text_cursor *at, cell_list *out, error *err)
{
    if (!out->ahead && !(out->ahead = allocate(1, sizeof *out->ahead, err)))
        return false;
    field_queue *ahead = out->ahead;
    size_t field = find_field(style, at, at->next, ahead, ahead->fills == at->fills ? ahead->next : SIZE_MAX);
    ahead->fills = 0; /* until the record is split: a failure may leave its text rewritten */
    int64_t lines = 0;
    slice text = {at->next, NULL};
    for (size_t count = out->count;; text.start = text.end + 1) {
        if (count == out->capacity && !make_room(at, out, err))
            return false;
        if (field == ahead->fields.count)
            field = find_field(style, at, text.start, ahead, field);
        cell *next = &out->items[count++];
        double value = ahead->fields.values[field++];
        text.end = field_start(ahead, field) - 1;
        if (!isnan(value)) {
            *next = table_cell(text, CELL_NUMBER, value);
        } else {
            while (is_blank(*text.start) && text.start < text.end)
                text.start++;
            if (*text.start != '"' ||
                memchr(text.start + 1, '"', (size_t)(text.end - text.start)) == text.end - 1)
                *next =
                    table_read_cell(style, *text.start == '"' ? (slice){text.start + 1, text.end - 1} : text);
            else if (!(text.end = split_quoted(style, at, text.start, next, &lines, err)))
                return false;
            else if (!is_line_end(*text.end))
                field = find_field(style, at, text.end + 1, ahead, field);
        }
        if (is_line_end(*text.end)) {
            ahead->fills = at->fills;
            ahead->next = field;
            at->line += lines;
            finish_record(style, at, text.end, count, out);
            return true;
        }
    }
}

void cell_list_free(cell_list *cells)
{
    free(cells->items);
    free(cells->ahead);
    *cells = (cell_list){0};
}

easgd_status table_next_record(const dialect *style, text_cursor *at, cell_list *out, error *err)
{
    out->count = 0;
    while (!table_split(style, at, out, err) && !failed(err))
        if (!text_extend(at, err))
            text_fail(at, at->line, err, "a quote is never closed; the file may be truncated");
    return err->status;
}
