/* The cells of a table, and telling what each holds. */
#pragma once

#include "base/text.h"
#include "data/decimal.h"
#include <math.h>

typedef enum decimal_mark { MARK_UNDECIDED, MARK_POINT, MARK_COMMA } decimal_mark;

typedef struct dialect {
    char delimiter; /* a space stands for any run of blanks */
    decimal_mark mark;
    const text_list *missing;     /* the user's own words for a missing cell */
    const text_list *not_missing; /* and usual ones that are to be words among words */
} dialect;

static inline char dialect_mark(const dialect *style) { return style->mark == MARK_COMMA ? ',' : '.'; }

typedef enum cell_kind {
    CELL_NUMBER,
    CELL_MISSING,
    CELL_PLACEHOLDER, /* such as "-" or "None": missing among numbers, but a word among words */
    CELL_TEXT,
} cell_kind;

/* The text is in the cursor's buffer, without quotes and outer blanks. True and false are numbers. */
typedef struct cell {
    const char *text;
    double value; /* of a number */
    uint32_t length;
    cell_kind kind;
} cell;

typedef struct slice {
    const char *start, *end;
} slice;

/* The cell with this text, which is without its quotes. */
cell table_classify(const dialect *style, slice text);

/* Applies the user's words: a cell with one for missing, or with its value, is missing, and a cell with one
 * that is not missing is a placeholder. */
void table_mark_words(const dialect *style, cell *cells, size_t count);

/* The cell as a category's level, in which 3.0 is 3, TRUE is true and a missing cell is "". */
static inline cell table_level_in(const cell *item)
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

static inline bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
static inline bool is_visible(char c) { return c > ' ' && c < 0x7f; }

/* Whether the text needs no trimming and is none of the words with a meaning, which are short and start
 * alike. */
static inline bool table_is_plain_word(slice text)
{
    char first = (char)(*text.start | 0x20), second = (char)(text.start[1] | 0x20);
    ptrdiff_t length = text.end - text.start;
    /* No branches here: which word comes next cannot be predicted. */
    int suspect = (length <= 5) & ((first == 'n') | (first == 't') | (first == 'f')) &
                  ((length > 3) | (second == 'a') | (second == '/'));
    return length > 0 && is_letter(first) && is_visible(text.end[-1]) && !suspect;
}

static inline cell table_cell(slice text, cell_kind kind, double value)
{
    return (cell){
        .text = text.start, .value = value, .length = (uint32_t)(text.end - text.start), .kind = kind};
}

/* table_classify with the usual cases first, for text that has DECIMAL_PADDING after it. */
static inline __attribute__((always_inline)) cell table_read_cell(const dialect *style, slice text)
{
    double value = 0;
    if (text.start == text.end)
        return table_cell(text, CELL_MISSING, 0);
    const char *end = *text.start <= '9' ? decimal_scan(text.start, dialect_mark(style), &value) : NULL;
    if (end == text.end && isfinite(value))
        return table_cell(text, CELL_NUMBER, value);
    /* No spelling of a number goes on as dates and times do. */
    if (end && end + 1 < text.end && (*end == '-' || *end == '/' || *end == ':') && is_digit(end[1]) &&
        is_visible(text.end[-1]))
        return table_cell(text, CELL_TEXT, 0);
    return table_is_plain_word(text) ? table_cell(text, CELL_TEXT, 0) : table_classify(style, text);
}

/* From "00" to "09", in one comparison and without a branch, since zeros come at random. */
static inline bool has_leading_zero(const char *number)
{
    const unsigned char *text = (const unsigned char *)number;
    return (unsigned)(text[0] << 8 | text[1]) - ('0' << 8 | '0') < 10;
}

/* The cells up to the last that is not empty. */
size_t table_filled_count(const cell *cells, size_t count);

/* A set of words such as "Total", "mean" and "All", which name the last rows of spreadsheets: a bit for each.
 */
typedef unsigned total_words;

/* Those of them that mean a sum. */
static const total_words SUM_WORDS = 0xf;

/* The one that the first filled cell holds, or 0. */
total_words table_total_word(const cell *cells, size_t count);

/* Reads a number as people write it, with this decimal mark: 1,234.5 or (12) or $3 or 40% or 1.5D+03. */
bool table_parse_number(const char *text, size_t length, char mark, double *out);
