/* A place in a text file, with whole lines in memory ahead of it. A line ends in LF, CRLF or CR. */
#pragma once

#include "formats/input_file.h"

enum { TEXT_PADDING = 64 };

typedef struct text_cursor {
    /* Whole lines, each with its end, even the last of a file that lacks one. A parser therefore needs no
     * bounds inside a line, and may look TEXT_PADDING bytes past it. */
    const char *next, *end;
    int64_t line; /* the number of the line at `next` */

    input_file *file;
    char *buffer;
    size_t capacity, step;
    int64_t buffer_offset;
    uint64_t fills; /* of the buffer, each of which outdates pointers into it */
} text_cursor;

/* Moves a zeroed or used cursor to the start of a line, past a byte-order mark. It will read `step` bytes at
 * a time. */
void text_seek(text_cursor *at, input_file *file, int64_t offset, int64_t line, size_t step);

/* Moves to the first line that starts at or after the offset. */
easgd_status text_seek_line(text_cursor *at, input_file *file, int64_t offset, size_t step, error *err);

/* Brings at least one more line into memory, keeping those from `next` on, which may move. False at the end
 * of the file or on failure. */
bool text_extend(text_cursor *at, error *err);

/* Whether there is a line at `next`, and no failure. */
static inline bool text_has_line(text_cursor *at, error *err)
{
    return !failed(err) && (at->next != at->end || text_extend(at, err));
}

static inline int64_t text_offset(const text_cursor *at)
{
    int64_t offset = at->buffer_offset + (at->next - at->buffer);
    return offset < at->file->size ? offset : at->file->size;
}

static inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }
static inline bool is_blank(char c) { return c == ' ' || c == '\t'; }

static inline const char *skip_blanks(const char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

static inline const char *find_line_end(const char *text)
{
    while (!is_line_end(*text))
        text++;
    return text;
}

/* Moves past the end of the line that `inside` points into. */
static inline void text_finish_line(text_cursor *at, const char *inside)
{
    inside = find_line_end(inside);
    at->next = inside + (inside[0] == '\r' && inside[1] == '\n' ? 2 : 1);
    at->line++;
}

/* The length, for a message, of the word that starts here. */
int text_word_length(const char *text);

/* Fails with "PATH:LINE: " before the message. */
easgd_status text_fail(const text_cursor *at, int64_t line, error *err, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

void text_cursor_free(text_cursor *at);
