/* Filling a cursor's buffer with whole lines. */
#include "formats/text_cursor.h"
#include "base/memory.h"
#include "data/decimal.h"
#include "data/input_limits.h"
#include "formats/fields.h"
#include <stdarg.h>

_Static_assert(+TEXT_PADDING >= DECIMAL_PADDING && +TEXT_PADDING >= FIELD_PADDING, "parsers look further");

void text_seek(text_cursor *at, input_file *file, int64_t offset, int64_t line, size_t step)
{
    at->file = file;
    at->next = at->end = at->buffer;
    at->buffer_offset = offset;
    at->line = line;
    at->step = MAX(step, 64);
}

easgd_status text_seek_line(text_cursor *at, input_file *file, int64_t offset, size_t step, error *err)
{
    text_seek(at, file, MAX(offset - 1, 0), 0, step);
    if (offset && text_has_line(at, err))
        text_finish_line(at, at->next);
    return err->status;
}

/* The bytes up to the last line end. A final CR may be half of a CRLF, so it does not count. */
static size_t whole_lines(const char *bytes, size_t size)
{
    size -= bytes[size - 1] == '\r';
    const char *loader = memrchr(bytes, '\n', size), *from = loader ? loader + 1 : bytes;
    const char *carriage = memrchr(from, '\r', size - (size_t)(from - bytes));
    return (size_t)((carriage ? carriage + 1 : from) - bytes);
}

bool text_extend(text_cursor *at, error *err)
{
    size_t held = (size_t)(at->end - at->next), whole = 0;
    int64_t offset = text_offset(at), left = at->file->size - offset;
    if ((int64_t)held >= left)
        return false;
    for (size_t size = MAX(at->step, 2 * held); whole <= held; size *= 4) {
        size = MIN(MIN(size, (size_t)MAX_LINE_BYTES + 2), (size_t)left);
        if (!reserve(&at->buffer, &at->capacity, size + 1 + TEXT_PADDING, 1, err) ||
            input_file_read(at->file, offset, at->buffer, size, err))
            break;
        memset(at->buffer + size, 0, 1 + TEXT_PADDING);
        if (size == (size_t)left && !is_line_end(at->buffer[size - 1]))
            at->buffer[size++] = '\n';
        whole = size >= (size_t)left ? size : whole_lines(at->buffer, size);
        if (whole <= held && size > MAX_LINE_BYTES) {
            text_fail(at, at->line, err,
                      held ? "a quote is not closed within %d MiB"
                           : "the line is longer than the limit of %d MiB",
                      MAX_LINE_BYTES >> 20);
            break;
        }
    }
    at->fills++;
    at->buffer_offset = offset;
    at->next = at->end = at->buffer;
    if (failed(err))
        return false;
    at->end += whole;
    if (!offset && !memcmp(at->buffer, "\xef\xbb\xbf", 3))
        at->next += 3;
    return true;
}

int text_word_length(const char *text)
{
    int length = 0;
    while (length < 40 && !is_blank(text[length]) && !is_line_end(text[length]))
        length++;
    return length;
}

easgd_status text_fail(const text_cursor *at, int64_t line, error *err, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return fail(err, EASGD_ERR_INPUT, "%s:%lld: %s", at->file->path, (long long)line, message);
}

void text_cursor_free(text_cursor *at)
{
    free(at->buffer);
    *at = (text_cursor){0};
}
