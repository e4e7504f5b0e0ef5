/* Matrix Market files. Entries come in any order, so the rows that a rank wants are gathered before it reads
 * any. */
#include "base/memory.h"
#include "data/decimal.h"
#include "data/input_limits.h"
#include "formats/source.h"
#include <math.h>
#include <strings.h>
#include <sys/mman.h>

enum { READ_BYTES = 1 << 18 };

typedef struct market_file {
    bool pattern;
    int mirror;      /* an entry off the diagonal stands for its mirror image too, times this */
    int64_t entries; /* as the header states */
    int64_t data_offset, data_line;

    /* The gathered rows, from `first` up to `end`, in one mapping. */
    int64_t first, end;
    int64_t *starts;
    double *values;
    int32_t *columns;
    size_t mapped;
} market_file;

/* The header's words after the banner, each of which may be one of these. */
static const char *const header_words[][6] = {{"matrix"},
                                              {"array", "coordinate"},
                                              {"real", "double", "integer", "pattern", "unsigned-integer"},
                                              {"skew-symmetric", "general", "symmetric"}};

static bool market_recognise(const char *head, size_t size)
{
    head += size >= 3 && !strncmp(head, "\xef\xbb\xbf", 3) ? 3 : 0;
    head += strspn(head, " \t\r\n");
    return *head == '%' && !strncasecmp(head + strspn(head, "%"), "MatrixMarket", 12);
}

/* Moves to the next line that is neither empty nor a comment, and returns its first word; NULL at the end. */
static const char *next_line(text_cursor *at, error *err)
{
    for (; text_has_line(at, err); text_finish_line(at, at->next)) {
        const char *text = skip_blanks(at->next);
        if (!is_line_end(*text) && *text != '%')
            return text;
    }
    return NULL;
}

static void read_banner(text_cursor *at, source *from, market_file *matrix, error *err)
{
    while (text_has_line(at, err) && is_line_end(*skip_blanks(at->next)))
        text_finish_line(at, at->next);
    if (!text_has_line(at, err))
        return;
    const char *word = skip_blanks(at->next);
    int choices[COUNT_OF(header_words)] = {0};
    for (size_t i = 0; i < COUNT_OF(header_words); i++) {
        word = skip_blanks(word + text_word_length(word));
        size_t length = (size_t)text_word_length(word);
        const char *const *allowed = header_words[i];
        while (*allowed && (strlen(*allowed) != length || strncasecmp(word, *allowed, length) != 0))
            allowed++;
        if (!*allowed)
            text_fail(at, at->line, err,
                      "this Matrix Market file is marked '%.*s'; only real, integer and pattern matrices can "
                      "be read%s",
                      (int)length, word,
                      strncasecmp(word, "complex", 7)
                          ? ""
                          : ", so write the real and imaginary parts as one real system");
        choices[i] = (int)(allowed - header_words[i]);
    }
    from->sparse = choices[1];
    matrix->pattern = from->sparse && choices[2] == 3;
    matrix->mirror = choices[3] - 1;
    text_finish_line(at, word);
}

/* Reads a whole number and the blanks after it. NULL if there is none, or if `text` is NULL. */
static inline const char *read_count(const char *text, int64_t *out)
{
    uint64_t value = 0;
    const char *end = text ? decimal_digits(text, &value) : NULL;
    *out = (int64_t)value;
    return end && end > text && end - text <= 18 && (is_blank(*end) || is_line_end(*end)) ? skip_blanks(end)
                                                                                          : NULL;
}

static void read_sizes(text_cursor *at, source *from, market_file *matrix, error *err)
{
    int64_t width = 0;
    const char *text = read_count(read_count(next_line(at, err), &from->rows), &width);
    text = from->sparse ? read_count(text, &matrix->entries) : text;
    if (!text || !is_line_end(*text))
        text_fail(at, at->line, err, "this line should give the rows%s",
                  from->sparse ? ", columns and entries" : " and columns");
    else if (!from->rows || !width || from->rows > INT32_MAX || width > MAX_FEATURES)
        text_fail(at, at->line, err,
                  "the matrix is %lld x %lld; the limits are 1 to %d rows and 1 to %d columns",
                  (long long)from->rows, (long long)width, INT32_MAX, MAX_FEATURES);
    else if (matrix->mirror && from->rows != width)
        text_fail(at, at->line, err, "the matrix is %lld x %lld, so it cannot be symmetric",
                  (long long)from->rows, (long long)width);
    if (failed(err))
        return;
    text_finish_line(at, text);
    from->width = (size_t)width;
    if (!from->sparse)
        matrix->entries = matrix->mirror ? width * (width + matrix->mirror) / 2 : from->rows * width;
    matrix->data_offset = text_offset(at);
    matrix->data_line = at->line;
    if (matrix->entries > from->file.size / 2)
        fail(err, EASGD_ERR_INPUT, "%s is truncated: it is too short for the %lld entries that it states",
             from->file.path, (long long)matrix->entries);
}

static easgd_status market_open(source *from, reading *rules, error *err)
{
    (void)rules;
    market_file *matrix = from->state = allocate(1, sizeof *matrix, err);
    text_cursor at = {0};
    text_seek(&at, &from->file, 0, 1, 4096);
    if (matrix)
        read_banner(&at, from, matrix, err);
    if (!failed(err))
        read_sizes(&at, from, matrix, err);
    text_cursor_free(&at);
    return err->status;
}

/* Fortran programs write the exponent with a D. */
static const char *read_value(const char *text, double *out)
{
    const char *end = decimal_scan(text, '.', out);
    if (end && (*end | 0x20) == 'd' && text_word_length(text) > end - text) {
        char word[64];
        int length = text_word_length(text);
        memcpy(word, text, (size_t)length);
        word[end - text] = 'e';
        end = decimal_parse(word, (size_t)length, out) ? text + length : NULL;
    }
    return end && isfinite(*out) && (is_blank(*end) || is_line_end(*end)) ? skip_blanks(end) : NULL;
}

/* Reads one entry. For an array, *row and *column hold its place already. */
static const char *read_entry(const text_cursor *at, const source *from, const char *start, int64_t *row,
                              int64_t *column, double *value, error *err)
{
    const market_file *matrix = from->state;
    const char *text = from->sparse ? read_count(read_count(start, row), column) : start;
    *value = 1;
    text = text && !matrix->pattern ? read_value(text, value) : text;
    if (!text || (from->sparse && !is_line_end(*text) && *text != '%'))
        text_fail(at, at->line, err, "'%.*s' should be %s", (int)MIN(find_line_end(start) - start, 60), start,
                  matrix->pattern ? "a row and a column"
                  : from->sparse  ? "a row, a column and a finite value"
                                  : "a finite value");
    else if (*row < 1 || *row > from->rows || *column < 1 || *column > (int64_t)from->width)
        text_fail(at, at->line, err,
                  "the entry (%lld, %lld) is outside the matrix, which is %lld x %zu and counts from 1",
                  (long long)*row, (long long)*column, (long long)from->rows, from->width);
    return text;
}

typedef void entry_visitor(const source *from, void *self, int64_t row, int64_t column, double value);

/* Visits every entry and every mirror image, with rows and columns counted from 0. */
static easgd_status visit_entries(source *from, entry_visitor *visit, void *self, error *err)
{
    const market_file *matrix = from->state;
    text_cursor at = {0};
    text_seek(&at, &from->file, matrix->data_offset, matrix->data_line, READ_BYTES);
    int64_t seen = 0, row = 1 + (matrix->mirror < 0), column = 1;
    int sides = 0; /* of the diagonal, as two bits */
    for (const char *text; (text = next_line(&at, err));) {
        double value;
        if (seen++ == matrix->entries)
            text_fail(&at, at.line, err, "there are more entries than the %lld that the header states",
                      (long long)matrix->entries);
        text = read_entry(&at, from, text, &row, &column, &value, err);
        if (matrix->mirror && (sides |= (row < column) | (row > column) << 1) == 3)
            text_fail(&at, at.line, err,
                      "a symmetric matrix has entries on both sides of its diagonal; mark it 'general' if it "
                      "lists them all");
        if (failed(err))
            break;
        visit(from, self, row - 1, column - 1, value);
        if (matrix->mirror && row != column)
            visit(from, self, column - 1, row - 1, matrix->mirror * value);
        /* An array runs down its columns, each from the diagonal if it is symmetric. */
        if (!from->sparse && ++row > from->rows) {
            column++;
            row = matrix->mirror ? column + (matrix->mirror < 0) : 1;
        }
        at.next = text;
    }
    if (seen < matrix->entries)
        fail(err, EASGD_ERR_INPUT, "%s is truncated: it has %lld of its %lld entries", from->file.path,
             (long long)seen, (long long)matrix->entries);
    text_cursor_free(&at);
    return err->status;
}

/* Entries for each run of rows. */
typedef struct row_counts {
    int64_t *counts, first, end, run;
} row_counts;

static void count_entry(const source *from, void *self, int64_t row, int64_t column, double value)
{
    (void)from, (void)column, (void)value;
    row_counts *bins = self;
    if (row >= bins->first && row < bins->end)
        bins->counts[(row - bins->first) / bins->run]++;
}

static easgd_status market_scan(source *from, const reading *rules, int64_t start, int64_t end,
                                scan_result *found, error *err)
{
    (void)start, (void)end;
    const market_file *matrix = from->state;
    size_t row_bytes = from->sparse ? 16 + 12 * (size_t)(matrix->entries / from->rows) : 8 * from->width;
    row_counts bins = {.end = from->rows, .run = (int64_t)MAX(1, rules->chunk_bytes / row_bytes)};
    bins.counts = allocate((size_t)(from->rows / bins.run + 1), sizeof *bins.counts, err);
    if (bins.counts && from->sparse)
        visit_entries(from, count_entry, &bins, err);
    for (int64_t first = 0; first < from->rows && !failed(err); first += bins.run)
        scan_add_chunk(found,
                       &(chunk){.offset = first,
                                .rows = MIN(bins.run, from->rows - first),
                                .entries = bins.counts[first / bins.run]},
                       err);
    free(bins.counts);
    return err->status;
}

static void place_entry(const source *from, void *self, int64_t row, int64_t column, double value)
{
    market_file *matrix = self;
    if (row < matrix->first || row >= matrix->end)
        return;
    row -= matrix->first;
    int64_t at = from->sparse ? matrix->starts[row + 1]++ : row * (int64_t)from->width + column;
    matrix->values[at] = value;
    if (from->sparse)
        matrix->columns[at] = (int32_t)column;
}

static void market_close(source *from)
{
    market_file *matrix = from->state;
    if (matrix->starts)
        munmap(matrix->starts, matrix->mapped);
    matrix->starts = NULL;
    matrix->first = matrix->end = 0;
}

static easgd_status gather_rows(source *from, const reading *rules, int64_t first, int64_t end, error *err)
{
    market_file *matrix = from->state;
    market_close(from);
    /* Only the pages that are written take memory, so there is room for every entry. */
    size_t rows = (size_t)(end - first), pointers = from->sparse ? rows + 2 : 0;
    size_t room = from->sparse ? (size_t)matrix->entries * (matrix->mirror ? 2 : 1) : rows * from->width;
    matrix->mapped = 8 * pointers + (from->sparse ? 12 : 8) * room;
    double share = from->sparse ? (double)rows / (double)from->rows : 1;
    matrix->starts =
        scratch_map(matrix->mapped, (double)matrix->mapped * share > (double)rules->memory / 2, err);
    if (!matrix->starts)
        return err->status;
    matrix->values = (double *)(matrix->starts + pointers);
    matrix->columns = (int32_t *)(matrix->values + room);
    /* Counts go two places on. Summed, the place after a row's own is its start, and ends as its end. */
    if (from->sparse)
        visit_entries(from, count_entry, &(row_counts){matrix->starts + 2, first, end, 1}, err);
    for (size_t i = 1; i < pointers; i++)
        matrix->starts[i] += matrix->starts[i - 1];
    matrix->first = first;
    matrix->end = end;
    if (failed(err) || visit_entries(from, place_entry, matrix, err))
        market_close(from);
    return err->status;
}

static easgd_status market_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                                error *err)
{
    market_file *matrix = from->state;
    int64_t end = part->first + part->rows;
    if ((part->first < matrix->first || end > matrix->end) &&
        gather_rows(from, rules, MIN(part->first, from->wanted_first), MAX(end, from->wanted_end), err))
        return err->status;

    for (int64_t row = part->first - matrix->first; row < end - matrix->first && !failed(err); row++) {
        size_t start = from->sparse ? (size_t)matrix->starts[row] : (size_t)row * from->width;
        size_t count = from->sparse ? (size_t)matrix->starts[row + 1] - start : from->width;
        if (row_buffer_reserve(out, 1, count, err))
            break;
        size_t at = from->sparse ? (size_t)out->starts[out->count] : out->count * from->width;
        memcpy((double *)out->values + at, matrix->values + start, count * sizeof(double));
        if (from->sparse) {
            memcpy(out->columns + at, matrix->columns + start, count * sizeof *out->columns);
            row_buffer_end_row(out, count, err);
        } else {
            out->count++;
        }
    }
    return err->status;
}

const format matrix_market_format = {.name = "Matrix Market",
                                     .recognise = market_recognise,
                                     .open = market_open,
                                     .scan = market_scan,
                                     .read = market_read,
                                     .close = market_close};
