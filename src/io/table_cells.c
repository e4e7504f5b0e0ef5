/* The field splitter. A plain number is read as it is split; all else takes the slow path. */
#include "io/table_cells.h"
#include "base/memory.h"
#include "data/decimal.h"
#include "data/input_limits.h"
#include <math.h>
#include <strings.h>

static const char *const missing_words[] = {"NA", "N/A",  "n/a",  "NaN",  "nan",  "NAN", "-nan",
                                            "?",  "NULL", "null", "#N/A", "<NA>", NULL};
static const char *const placeholder_words[] = {"-",    "--",  ".",      "None",   "none", "na",
                                                "Null", "\\N", "\u2013", "\u2014", NULL};
static const char *const total_words[] = {"total", "totals", "total:", "grand total", "sum", NULL};
static const char *const currencies[] = {"$",      "\u20ac", "\xc2\xa3", "\xc2\xa5",
                                         "\u20b9", "\u20a9", "\u20bd",   NULL};
static const char *const minus_signs[] = {"-", "\u2212", NULL};
static const char *const spaces[] = {" ", "\t", "\xc2\xa0", "\u202f", "\u2009", NULL};

typedef struct slice {
    const char *start, *end;
} slice;

static bool is_among(slice text, const char *const *words, int (*compare)(const char *, const char *, size_t))
{
    size_t length = (size_t)(text.end - text.start);
    for (; *words; words++)
        if (((**words ^ *text.start) & ~0x20) == 0 && strlen(*words) == length &&
            !compare(*words, text.start, length))
            return true;
    return false;
}

static bool strip_front(slice *text, const char *const *words)
{
    for (; *words && text->start < text->end; words++)
        if (**words == *text->start && strlen(*words) <= (size_t)(text->end - text->start) &&
            !memcmp(text->start, *words, strlen(*words))) {
            text->start += strlen(*words);
            return true;
        }
    return false;
}

static bool strip_back(slice *text, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) <= (size_t)(text->end - text->start) &&
            !memcmp(text->end - strlen(*words), *words, strlen(*words))) {
            text->end -= strlen(*words);
            return true;
        }
    return false;
}

static bool is_visible(char c) { return c > ' ' && c < 0x7f; }

/* Fixed-width exports pad with zeros. */
static void trim(slice *text)
{
    while (text->start < text->end && !is_visible(*text->start) && strip_front(text, spaces))
        continue;
    while (text->start < text->end && !is_visible(text->end[-1]) &&
           (!text->end[-1] ? text->end-- != NULL : strip_back(text, spaces)))
        continue;
}

/* Takes off the sign, a currency and a percent sign, and returns what they multiply the number by. */
static double strip_decoration(slice *text)
{
    bool negative = text->end - text->start > 2 && *text->start == '(' && text->end[-1] == ')';
    if (negative)
        *text = (slice){text->start + 1, text->end - 1};
    negative = negative || strip_front(text, minus_signs);
    bool money = strip_front(text, currencies) || strip_back(text, currencies);
    trim(text);
    negative = negative || strip_front(text, minus_signs) || strip_back(text, minus_signs);
    bool percent = !money && strip_back(text, (const char *const[]){"%", NULL});
    trim(text);
    return (negative ? -1 : 1) * (percent ? 100 : 1);
}

/* Copies the digits before the decimal mark, without the separators between thousands, which in India
 * come as in 12,34,567. */
static bool copy_whole_part(slice *text, char mark, char *plain, size_t *length)
{
    const char *const separators[] = {mark == '.' ? "," : ".", "'", NULL};
    for (bool first = true;; first = false) {
        size_t run = 0;
        for (; text->start < text->end && is_digit(*text->start); run++)
            plain[(*length)++] = *text->start++;
        bool lakhs = run == 2 && mark == '.' && text->start < text->end && *text->start == ',';
        if (!first && run != 3 && !lakhs)
            return false;
        if (!strip_front(text, separators) && !strip_front(text, spaces))
            return true;
        if (first && (!run || run > 3 || plain[0] == '0'))
            return false;
    }
}

bool table_parse_number(const char *text, size_t length, char mark, double *out)
{
    char plain[400];
    size_t plain_length = 0;
    if (length > sizeof plain)
        return false;
    slice rest = {text, text + length};
    double divisor = strip_decoration(&rest);
    rest.start += rest.start < rest.end && *rest.start == '+' && divisor > 0;
    if (!copy_whole_part(&rest, mark, plain, &plain_length))
        return false;
    for (; rest.start < rest.end; rest.start++) {
        if (*rest.start == (mark == '.' ? ',' : '.'))
            return false;
        bool fortran = *rest.start == 'D' && rest.end - rest.start == 4 && memchr(plain, '.', plain_length) &&
                       !is_digit(rest.start[1]);
        plain[plain_length++] = (char)(*rest.start == mark ? '.' : fortran ? 'e' : *rest.start);
    }
    if (!plain_length || *plain == '-' || *plain == '+' || !decimal_parse(plain, plain_length, out))
        return false;
    *out /= divisor;
    return true;
}

/* Without a decided mark, a comma is one unless it could also part thousands; between semicolons it is
 * anyway. */
static bool parse_in_dialect(const dialect *style, slice text, double *out)
{
    size_t length = (size_t)(text.end - text.start);
    if (style->mark != MARK_UNDECIDED || !memchr(text.start, ',', length))
        return table_parse_number(text.start, length, style->mark == MARK_COMMA ? ',' : '.', out);
    double with_point;
    bool by_point = table_parse_number(text.start, length, '.', &with_point);
    if (table_parse_number(text.start, length, ',', out))
        return !by_point || style->delimiter == ';';
    *out = by_point ? with_point : 0;
    return by_point;
}

static bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/* Whether the text needs no trimming and is none of the words with a meaning, which are short and start
 * alike. */
static bool is_plain_word(slice text)
{
    char first = (char)(*text.start | 0x20), second = (char)(text.start[1] | 0x20);
    ptrdiff_t length = text.end - text.start;
    /* No branches here: which word comes next cannot be predicted. */
    int suspect = (length <= 5) & ((first == 'n') | (first == 't') | (first == 'f')) &
                  ((length > 3) | (second == 'a') | (second == '/'));
    return length > 0 && is_letter(first) && is_visible(text.end[-1]) && !suspect;
}

static __attribute__((noinline)) cell classify(const dialect *style, slice text)
{
    trim(&text);
    cell out = {.text = text.start, .length = (uint32_t)(text.end - text.start), .kind = CELL_TEXT};
    char first = *text.start;
    if (out.length && !is_letter(first) && parse_in_dialect(style, text, &out.value))
        out.kind = CELL_NUMBER;
    else if (!out.length || is_among(text, missing_words, strncmp))
        out.kind = CELL_MISSING;
    else if (is_among(text, placeholder_words, strncmp))
        out.kind = CELL_PLACEHOLDER;
    else if (is_among(text, (const char *const[]){"true", "false", NULL}, strncasecmp))
        out = (cell){
            .text = out.text, .length = out.length, .kind = CELL_NUMBER, .value = (first | 0x20) == 't'};
    for (size_t i = 0; i < style->missing->count; i++) {
        const char *word = style->missing->items[i];
        double value;
        if (is_among(text, (const char *const[]){word, NULL}, strncmp) ||
            (out.kind == CELL_NUMBER && decimal_parse(word, strlen(word), &value) && value == out.value))
            out.kind = CELL_MISSING;
    }
    return out;
}

static bool ends_cell(const dialect *style, char c)
{
    return c == style->delimiter || is_line_end(c) || (style->delimiter == ' ' && c == '\t');
}

/* Looks at eight bytes at a time for the delimiter or a control character, which is mostly the line's end. */
static const char *find_cell_end(const dialect *style, const char *text)
{
    const uint64_t ones = 0x0101010101010101U;
    for (;;) {
        uint64_t word = decimal_load(text), differences = word ^ (ones * (unsigned char)style->delimiter);
        uint64_t found =
            (((differences - ones) & ~differences) | ((word - ones * ('\r' + 1)) & ~word)) & ones << 7;
        text += found ? __builtin_ctzll(found) / 8 : 7;
        if (ends_cell(style, *text))
            return text;
        text++;
    }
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

/* Returns the byte that ends the cell, or NULL as table_split returns false. */
static const char *split_any_cell(const dialect *style, text_cursor *at, const char *text, cell *out,
                                  int64_t *lines, error *err)
{
    while (is_blank(*text) && *text != style->delimiter)
        text++;
    slice content = {text, text};
    if (*text != '"') {
        text = find_cell_end(style, text);
        content.end = text;
    } else if (!(text = unquote(at, text, &content, lines))) {
        return NULL;
    }
    while (is_blank(*text) && !ends_cell(style, *text))
        text++;
    if (!ends_cell(style, *text)) {
        text_fail(at, at->line, err,
                  "'%.*s' follows a closing quote; a quote is missing, or one inside a cell is not doubled",
                  text_word_length(text), text);
        return NULL;
    }
    if (is_plain_word(content) && !style->missing->count)
        *out = (cell){
            .text = content.start, .length = (uint32_t)(content.end - content.start), .kind = CELL_TEXT};
    else
        *out = classify(style, content);
    return text;
}

bool table_split(const dialect *style, text_cursor *at, cell_list *out, error *err)
{
    const char delimiter = style->delimiter, mark = style->mark == MARK_COMMA ? ',' : '.';
    const bool quick = mark != delimiter && !style->missing->count;
    const char *text = delimiter == ' ' ? skip_blanks(at->next) : at->next;
    int64_t lines = 0;
    for (size_t count = out->count;; text++) {
        if (count == out->capacity) {
            if (count - out->count > MAX_COLUMNS)
                return !text_fail(at, at->line, err, "there are more than %d columns, which is the limit",
                                  MAX_COLUMNS);
            if (!reserve(&out->items, &out->capacity, count + 1, sizeof *out->items, err))
                return false;
        }
        cell *next = &out->items[count++];
        text += *text == ' ';
        double value;
        const char *end = quick && *text <= '9' ? decimal_scan(text, mark, &value) : NULL;
        if (end && (*end == delimiter || is_line_end(*end)) && isfinite(value))
            *next =
                (cell){.text = text, .value = value, .length = (uint32_t)(end - text), .kind = CELL_NUMBER};
        else if (!(end = split_any_cell(style, at, text, next, &lines, err)))
            return false;
        text = end;
        if (delimiter == ' ' && is_blank(*text))
            text = skip_blanks(text) - !is_line_end(*skip_blanks(text));
        if (is_line_end(*text)) {
            out->count = count;
            at->line += lines;
            text_finish_line(at, text);
            return true;
        }
    }
}

easgd_status table_next_record(const dialect *style, text_cursor *at, cell_list *out, error *err)
{
    out->count = 0;
    while (!table_split(style, at, out, err) && !failed(err))
        if (!text_extend(at, err))
            text_fail(at, at->line, err, "a quote is never closed; the file may be truncated");
    return err->status;
}

size_t table_filled_count(const cell *cells, size_t count)
{
    while (count && !cells[count - 1].length)
        count--;
    return count;
}

bool table_cell_is_total(const cell *first)
{
    return first->kind == CELL_TEXT &&
           is_among((slice){first->text, first->text + first->length}, total_words, strncasecmp);
}
