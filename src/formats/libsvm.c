/* LIBSVM and SVMlight text: on each line a label, or targets between commas, then index:value pairs. */
#include "base/memory.h"
#include "data/decimal.h"
#include "data/input_limits.h"
#include "formats/source.h"

#include <math.h>

static bool ends_word(char c) { return is_blank(c) || is_line_end(c) || c == '#'; }
static bool ends_row(char c) { return is_line_end(c) || c == '#'; }
static bool is_skipped_line(const char *text) { return ends_row(*text) || !strncmp(text, "```", 3); }

/* Whether a pair is a time such as 12:30, with more words after it on its line but no more pairs. */
static bool is_time(const char *pair, const char *end)
{
    const char *rest = skip_blanks(end);
    return end - pair <= 5 && end[-3] == ':' && *rest && !ends_row(*rest) &&
           rest[strcspn(rest, ":\r\n")] != ':';
}

/* Whether the first line with a colon has a pair as its first or second word, and all before it are bare
 * labels. */
static bool libsvm_recognise(const char *head, size_t size)
{
    const char *at = strncmp(head, "\xef\xbb\xbf", 3) ? head : head + 3;
    for (; at < head + size && *at; at += strcspn(at, "\r\n"), at += strspn(at, "\r\n")) {
        at = skip_blanks(at);
        if (is_skipped_line(at))
            continue;
        const char *word_end = at + strcspn(at, " \t\r\n#:"),
                   *pair = *word_end == ':' ? at : skip_blanks(word_end);
        size_t digits = strspn(pair, "0123456789");
        double value;
        const char *end = pair[digits] == ':' && digits ? decimal_scan(pair + digits + 1, '.', &value) : NULL;
        if (!strncmp(pair, "qid:", 4) || (end && (!*end || ends_word(*end))))
            return !end || !is_time(pair, end);
        if (!ends_row(*pair) || strcspn(at, ",;") < (size_t)(word_end - at))
            return false;
    }
    return false;
}

/* Reads the label, if there is one, and skips a query id. Returns the start of the first pair. */
static const char *read_label(const char *text, raw_label *label)
{
    *label = (raw_label){.text = text};
    const char *end = decimal_scan(text, '.', &label->value);
    if (!end || !ends_word(*end) || !isfinite(label->value)) {
        for (end = text; !ends_word(*end) && *end != ':';)
            end++;
        if (*end == ':')
            end = text;
        *label = label_from_text(text, (size_t)(end - text));
    }
    label->length = (size_t)(end - text);
    end = skip_blanks(end);
    if (!strncmp(end, "qid:", 4))
        while (!ends_word(*end))
            end++;
    return skip_blanks(end);
}

/* The labels in the word that read_label found. */
static size_t list_length(const raw_label *word)
{
    size_t count = 1;
    for (size_t i = 0; isnan(word->value) && i < word->length; i++)
        count += word->text[i] == ',';
    return count;
}

static void count_labels(const raw_label *word, scan_result *found, error *err)
{
    int64_t count = (int64_t)list_length(word);
    if (count == 1) {
        labels_count(&found->labels, word, 1, err);
        return;
    }
    found->labels.counts.numbers++;
    found->counts.longest_label_list = MAX(found->counts.longest_label_list, count);
}

static void take_label(const text_cursor *at, const reading *rules, const raw_label *label, double *out,
                       error *err)
{
    if (!find_label(rules, label, out)) {
        char place[ERROR_MESSAGE_SIZE];
        snprintf(place, sizeof place, "%s:%lld", at->file->path, (long long)at->line);
        label_refuse(&rules->classes, label, place, err);
    }
}

static void take_labels(const text_cursor *at, const reading *rules, const raw_label *word, double *out,
                        error *err)
{
    size_t count = label_count(rules->data_schema.layout);
    if (count == 1 || !word->length) {
        take_label(at, rules, word, out, err);
        return;
    }
    if (list_length(word) != count)
        text_fail(
            at, at->line, err,
            "'%.*s' is a list of %zu, but other rows have %zu labels; each row needs a number for every "
            "target, and lists of classes cannot be read",
            text_word_length(word->text), word->text, list_length(word), count);
    const char *text = word->text, *end = text + word->length;
    for (size_t k = 0; k < count && !failed(err); k++) {
        size_t length = k + 1 < count ? strcspn(text, ",") : (size_t)(end - text);
        raw_label label = label_from_text(text, length);
        take_label(at, rules, &label, &out[k], err);
        text += length + 1;
    }
}

/* Reads "index:". Returns the start of the value, or NULL. */
static inline const char *read_index(const char *text, uint64_t *index)
{
    *index = 0;
    const char *end = decimal_digits(text, index);
    return *end == ':' && (size_t)(end - text - 1) < 18 && *index <= MAX_FEATURES ? end + 1 : NULL;
}

static void refuse_pair(const text_cursor *at, const char *text, error *err)
{
    size_t digits = strspn(text, "0123456789");
    if (digits && text[digits] == ':' && strtod(text, NULL) > MAX_FEATURES)
        text_fail(at, at->line, err, "the feature index %.*s is beyond the limit of %d", (int)MIN(digits, 40),
                  text, MAX_FEATURES);
    else
        text_fail(at, at->line, err, "'%.*s' is not index:value, with a whole index and a finite value",
                  text_word_length(text), text);
}

/* The first byte that is a blank, a control character or '#', found eight at a time. */
static inline const char *skip_value(const char *text)
{
    for (;; text += 8) {
        uint64_t word = decimal_load(text),
                 below = (word - 0x2424242424242424U) & ~word & 0x8080808080808080U;
        if (below)
            return text + __builtin_ctzll(below) / 8;
    }
}

typedef struct libsvm_scanner {
    const source *from;
    const reading *rules;
    scan_result *found;
} libsvm_scanner;

/* The values are checked only when they are read. */
static void scan_line(void *self, text_cursor *at, chunk *part, error *err)
{
    const libsvm_scanner *state = self;
    const char *text = skip_blanks(at->next);
    if (!is_skipped_line(text)) {
        raw_label label;
        text = read_label(text, &label);
        if (state->from->inline_labels)
            count_labels(&label, state->found, err);
        uint64_t index, largest = 0;
        int64_t entries = 0, zeros = 0;
        for (const char *value; !ends_row(*text); text = skip_blanks(skip_value(value)), entries++) {
            if (!(value = read_index(text, &index))) {
                refuse_pair(at, text, err);
                return;
            }
            largest = MAX(largest, index + 1);
            zeros += !index;
        }
        state->found->counts.index_end = MAX(state->found->counts.index_end, (int64_t)largest);
        state->found->counts.zero_indices += zeros;
        part->entries += entries;
        part->rows++;
    }
    text_finish_line(at, text);
}

static easgd_status libsvm_open(source *from, reading *rules, error *err)
{
    from->sparse = true;
    from->inline_labels = rules->need != NEED_NO_LABELS && !rules->vector;
    from->state = allocate(1, sizeof(text_cursor), err);
    return err->status;
}

static easgd_status libsvm_scan(source *from, const reading *rules, int64_t start, int64_t end,
                                scan_result *found, error *err)
{
    text_cursor *at = from->state;
    text_seek_line(at, &from->file, start, rules->chunk_bytes, err);
    at->line = 1;
    return scan_text(at, end, rules, scan_line, &(libsvm_scanner){from, rules, found}, found, err);
}

static easgd_status libsvm_decide(reading *rules, const scan_result *found, bool *again, error *err)
{
    schema *data_schema = &rules->data_schema;
    *again = false;
    if (!data_schema->indexed)
        data_schema->index_base = !found->counts.zero_indices;
    data_schema->indexed = true;
    size_t width = (size_t)MAX(found->counts.index_end - data_schema->index_base, 0);
    if (!rules->known) {
        data_schema->width = MAX(data_schema->width, width);
        log_note(rules->logs, "feature indices count from %d", data_schema->index_base);
    } else if (width > data_schema->width) {
        log_note(rules->logs, "features beyond the %zu that training had are left out; there are up to %zu",
                 data_schema->width, width);
    }
    return err->status;
}

/* Returns the end of the pairs. */
static const char *read_pairs(const text_cursor *at, const char *text, int base, row_buffer *out, error *err)
{
    size_t start = (size_t)out->starts[out->count], k = start, room = out->entry_capacity;
    double *values = out->values;
    for (; !ends_row(*text); k++) {
        uint64_t index;
        double value;
        const char *end = read_index(text, &index);
        if (!end || !(end = decimal_scan(end, '.', &value)) || !ends_word(*end) || isinf(value) || k == room)
            return refuse_pair(at, text, err), text;
        if (index < (uint64_t)base)
            return text_fail(at, at->line, err,
                             "there is a feature index 0, but in training the indices counted from 1"),
                   text;
        out->columns[k] = (int32_t)index - base;
        values[k] = value;
        text = skip_blanks(end);
    }
    row_buffer_end_row(out, k - start, err);
    return text;
}

static easgd_status libsvm_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                                error *err)
{
    text_cursor *at = from->state;
    text_seek(at, &from->file, part->offset, part->line, (size_t)part->bytes + 1);
    size_t first = out->count, last = first + (size_t)part->rows;
    while (out->count < last && text_has_line(at, err)) {
        const char *text = skip_blanks(at->next);
        if (!is_skipped_line(text)) {
            raw_label label;
            text = read_label(text, &label);
            if (from->inline_labels && out->labelled)
                take_labels(at, rules, &label, row_buffer_labels(out, out->count), err);
            text = read_pairs(at, text, rules->data_schema.index_base, out, err);
        }
        text_finish_line(at, text);
    }
    return err->status;
}

static void libsvm_rest(source *from) { text_cursor_free(from->state); }

const format libsvm_format = {.name = "LIBSVM",
                              .recognise = libsvm_recognise,
                              .open = libsvm_open,
                              .scan = libsvm_scan,
                              .divisible = true,
                              .decide = libsvm_decide,
                              .read = libsvm_read,
                              .rest = libsvm_rest};
