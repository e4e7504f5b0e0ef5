/* What a cell holds: a number as people write it, a word for a missing value, or text. */
#include "formats/table/cells.h"
#include "base/memory.h"
#include "data/decimal.h"
#include <strings.h>

static const char *const missing_words[] = {"NA", "N/A",  "n/a",  "NaN",  "nan",  "NAN", "-nan",
                                            "?",  "NULL", "null", "#N/A", "<NA>", NULL};
static const char *const placeholder_words[] = {"-",    "--",  ".",      "None",   "none", "na",
                                                "Null", "\\N", "\u2013", "\u2014", NULL};
static const char *const currencies[] = {"$",      "\u20ac", "\xc2\xa3", "\xc2\xa5",
                                         "\u20b9", "\u20a9", "\u20bd",   NULL};
static const char *const minus_signs[] = {"-", "\u2212", NULL};
static const char *const spaces[] = {" ", "\t", "\xc2\xa0", "\u202f", "\u2009", NULL};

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

cell table_classify(const dialect *style, slice text)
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
    return out;
}

static void mark_missing(const char *word, cell *cells, size_t count)
{
    size_t length = strlen(word);
    double value;
    bool numeric = decimal_parse(word, length, &value);
    for (cell *item = cells; item < cells + count; item++)
        if ((numeric && item->kind == CELL_NUMBER && item->value == value) ||
            (item->length == length && *item->text == *word && !memcmp(item->text, word, length)))
            item->kind = CELL_MISSING;
}

static void mark_not_missing(const char *word, cell *cells, size_t count)
{
    size_t length = strlen(word);
    for (cell *item = cells; item < cells + count; item++)
        if (item->kind == CELL_MISSING && item->length == length && !memcmp(item->text, word, length))
            item->kind = CELL_PLACEHOLDER;
}

void table_mark_words(const dialect *style, cell *cells, size_t count)
{
    for (size_t i = 0; i < style->not_missing->count; i++)
        mark_not_missing(style->not_missing->items[i], cells, count);
    for (size_t i = 0; i < style->missing->count; i++)
        mark_missing(style->missing->items[i], cells, count);
}

size_t table_filled_count(const cell *cells, size_t count)
{
    while (count && !cells[count - 1].length)
        count--;
    return count;
}

total_words table_total_word(const cell *cells, size_t count)
{
    static const char *const words[] = {
        "total", "totals", "grand total", "sum",        "subtotal", "all",    "overall", "mean",    "average",
        "avg",   "median", "std",         "stdev",      "std dev",  "min",    "max",     "minimum", "maximum",
        "count", "gesamt", "summe",       "mittelwert", "moyenne",  "totale", "totaal"};
    while (count > 1 && !cells->length)
        cells++, count--;
    if (cells->kind != CELL_TEXT)
        return 0;
    size_t length = cells->length - (cells->text[cells->length - 1] == ':');
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && !strncasecmp(words[i], cells->text, length))
            return 1U << i;
    return 0;
}
