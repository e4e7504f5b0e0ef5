/* Judging a quote by where it closes, and by whether the line below is a row of its own. */
#include "formats/table/quotes.h"
#include <string.h>

/* A line as it would be without any quoting. */
typedef struct line_profile {
    size_t fields, numbers;
    uint64_t number_places; /* a hash */
} line_profile;

static line_profile profile_line(const dialect *style, const char *text)
{
    line_profile out = {0};
    for (const char *end = text;; text = ++end) {
        while (*end != style->delimiter && !is_line_end(*end))
            end++;
        bool number = table_classify(style, (slice){text, end}).kind == CELL_NUMBER;
        out.fields++;
        out.numbers += number;
        out.number_places = 3 * out.number_places + number;
        if (is_line_end(*end))
            return out;
    }
}

/* The closing quote, or else the end of the line. */
static const char *find_close(const char *text)
{
    for (;; text++) {
        text += strcspn(text, "\"\r\n");
        if (is_line_end(*text) || (*text == '"' && text[1] != '"'))
            return text;
        text += *text == '"';
    }
}

/* For a quote that is still open at `line_end`. */
static quote_kind judge_by_next_line(const dialect *style, const text_cursor *at, const char *quote,
                                     const char *line_end, bool lenient)
{
    const char *below = line_end;
    while (below < at->end && is_line_end(*below))
        below++;
    if (below == at->end) {
        bool file_ends = at->buffer_offset + (at->end - at->buffer) >= at->file->size;
        return !file_ends ? QUOTE_UNDECIDED : lenient ? QUOTE_LITERAL : QUOTE_OPENS;
    }
    if (!memchr(quote, style->delimiter, (size_t)(find_close(below) - quote)))
        return QUOTE_OPENS;
    line_profile own = profile_line(style, at->next), next = profile_line(style, below);
    if (own.fields != next.fields)
        return QUOTE_OPENS;
    if (lenient)
        return QUOTE_LITERAL;
    /* Prose has commas, so it takes numbers in the same places too. */
    return own.numbers >= 2 && own.number_places == next.number_places ? QUOTE_STRAY : QUOTE_OPENS;
}

quote_kind table_judge_quote(const dialect *style, const text_cursor *at, const char *quote)
{
    bool lenient = style->delimiter == '\t' || style->delimiter == '|';
    const char *close = find_close(quote + 1);
    if (is_line_end(*close))
        return style->delimiter == '\n' ? QUOTE_OPENS : judge_by_next_line(style, at, quote, close, lenient);
    const char *after = close + 1;
    while (*after == ' ')
        after++;
    return !lenient || *after == style->delimiter || is_line_end(*after) ? QUOTE_OPENS : QUOTE_LITERAL;
}
