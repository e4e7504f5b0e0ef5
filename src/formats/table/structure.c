/* Finding a table's header and its first row of data, below any title. */
#include "formats/table/structure.h"
#include "base/memory.h"
#include "data/dates/date_text.h"
#include "data/input_limits.h"
#include <string.h>

#define NO_RECORD SIZE_MAX

typedef struct finder {
    const table_sample *sample;
    const reading *rules;
    size_t columns;
    size_t first;  /* the first record that has that many cells */
    bool *numeric; /* for each column: most of its cells after the first record are numbers */
    size_t numeric_count;
} finder;

/* What a record has in the numeric columns, and in all. */
typedef struct profile {
    size_t words, numbers, filled, texts;
} profile;

static bool fits(const finder *table, size_t record)
{
    const struct sample_record *at = &table->sample->records[record];
    return at->count >= table->columns && at->filled <= table->columns;
}

static bool same_text(const cell *a, const cell *b)
{
    return a->length == b->length && !memcmp(a->text, b->text, a->length);
}

/* Judged on the later half of the records, since the earlier may all be titles. */
static void find_numeric_columns(finder *table)
{
    const table_sample *sample = table->sample;
    for (size_t j = 0; j < table->columns; j++) {
        size_t numbers = 0, texts = 0;
        for (size_t i = sample->count;
             i-- > table->first && (i >= (table->first + sample->count) / 2 || !(numbers + texts));) {
            cell_kind kind = fits(table, i) ? sample_cells(sample, i)[j].kind : CELL_MISSING;
            numbers += kind == CELL_NUMBER;
            texts += kind == CELL_TEXT;
        }
        table->numeric[j] = numbers && numbers >= texts;
        table->numeric_count += table->numeric[j];
    }
}

static profile profile_of(const finder *table, size_t record)
{
    profile out = {0};
    for (size_t j = 0; j < MIN(table->columns, table->sample->records[record].count); j++) {
        const cell *item = &sample_cells(table->sample, record)[j];
        out.words += table->numeric[j] && item->kind == CELL_TEXT;
        out.numbers += table->numeric[j] && item->kind == CELL_NUMBER;
        out.filled += item->length && !(j && same_text(item, item - 1));
        out.texts += item->kind == CELL_TEXT;
    }
    return out;
}

/* Whether a text in the record comes again further down its column, as a value would and a name would not. */
static bool recurs(const finder *table, size_t record)
{
    const table_sample *sample = table->sample;
    for (size_t j = 0; j < table->columns; j++) {
        const cell *item = &sample_cells(sample, record)[j];
        for (size_t i = record + 1; item->kind == CELL_TEXT && i < sample->count; i++)
            if (fits(table, i) && same_text(item, &sample_cells(sample, i)[j]))
                return true;
    }
    return false;
}

/* Whether the record has a date above another. Dates seldom recur, and yet are no names. */
static bool starts_dates(const finder *table, size_t record)
{
    written_date date;
    if (table->rules->options->legacy_reading || record + 1 >= table->sample->count ||
        !fits(table, record + 1))
        return false;
    for (size_t j = 0; j < table->columns; j++) {
        const cell *item = &sample_cells(table->sample, record)[j],
                   *below = &sample_cells(table->sample, record + 1)[j];
        if (date_parse(item->text, item->length, &date) && date_parse(below->text, below->length, &date))
            return true;
    }
    return false;
}

static bool is_whole(const cell *item)
{
    return item->kind == CELL_NUMBER && strspn(item->text, "-0123456789") >= item->length;
}

/* Whole numbers in even steps, as years and wavelengths are, and as pandas numbers unnamed columns. */
typedef struct sequence {
    size_t length; /* zero if the record's numbers are no such thing */
    double start, step;
} sequence;

/* Where pandas has joined tables, the numbers start again from 0. */
static sequence sequence_in(const finder *table, size_t record)
{
    sequence found = {0};
    size_t run = 0;
    for (size_t j = 0; j < table->columns; j++) {
        const cell *item = &sample_cells(table->sample, record)[j];
        if (item->kind != CELL_NUMBER)
            continue;
        run = run >= 3 && found.start == 0 && item->value == 0 ? 0 : run;
        found.start = found.length ? found.start : item->value;
        found.step = found.length == 1 ? item->value - found.start : found.step;
        if (!is_whole(item) || item->value != found.start + found.step * (double)run++)
            return (sequence){0};
        found.length = MAX(found.length, run);
    }
    return found.step == 1 || (found.step != 0 && found.length >= 3) ? found : (sequence){0};
}

/* Whether a number in the record is above all others in its column, or below them. */
static bool has_outlier(const finder *table, size_t record)
{
    for (size_t j = 0; j < table->columns; j++) {
        const cell *item = &sample_cells(table->sample, record)[j];
        bool highest = true, lowest = true;
        for (size_t i = record + 1; i < table->sample->count; i++) {
            const cell *other = fits(table, i) ? &sample_cells(table->sample, i)[j] : NULL;
            highest &= !other || other->kind != CELL_NUMBER || other->value < item->value;
            lowest &= !other || other->kind != CELL_NUMBER || other->value > item->value;
        }
        if (item->kind == CELL_NUMBER && (highest || lowest))
            return true;
    }
    return false;
}

static bool is_numbered_header(const finder *table, size_t record)
{
    const table_sample *sample = table->sample;
    sequence names = sequence_in(table, record);
    if (!names.length || record + 1 >= sample->count || !fits(table, record + 1) ||
        sequence_in(table, record + 1).step == names.step)
        return false;
    profile cells = profile_of(table, record);
    size_t fractions = 0;
    for (size_t j = 0; j < table->columns; j++) {
        const cell *item = &sample_cells(sample, record + 1)[j];
        fractions += item->kind == CELL_NUMBER && !is_whole(item);
    }
    bool from_zero = names.start == 0 && names.step == 1, named = cells.texts && !recurs(table, record);
    bool over_fractions = 2 * fractions >= cells.numbers;
    if (cells.words || (from_zero && !sample_cells(sample, record)->length))
        return true;
    if (names.start >= 1900 && names.start <= 2100)
        return named || over_fractions;
    if (!from_zero)
        return named && over_fractions && names.length >= 3;
    /* A system of equations may well start with the row 0, 1, 2. */
    return !table->rules->exact && (named || !cells.texts) && names.length + fractions + named >= 4 &&
           (fractions || has_outlier(table, record));
}

static size_t count_names(const finder *table, size_t record, const dictionary *names)
{
    const cell *cells = sample_cells(table->sample, record);
    size_t named = 0;
    for (size_t j = 0; j < table->sample->records[record].count; j++)
        named += dictionary_find(names, cells[j].text, cells[j].length) >= 0;
    return named;
}

/* The first record that names most of the columns that a known schema needs, unless `guess` names any. */
static size_t find_known_header(const finder *table, size_t guess, error *err)
{
    const schema *data_schema = &table->rules->data_schema;
    dictionary names = {0};
    size_t header = NO_RECORD;
    for (size_t j = 0; data_schema->named_columns && j < data_schema->column_count; j++)
        if (data_schema->columns[j].role != COLUMN_DROPPED)
            dictionary_add(&names, data_schema->columns[j].name, strlen(data_schema->columns[j].name), 0,
                           err);
    if (guess != NO_RECORD && count_names(table, guess, &names))
        header = guess;
    for (size_t i = table->first; names.count && i < table->sample->count && header == NO_RECORD; i++)
        header = fits(table, i) && 2 * count_names(table, i, &names) > names.count ? i : NO_RECORD;
    dictionary_free(&names);
    return header == NO_RECORD ? guess : header;
}

/* The fullest of the leading records that have words where the numbers belong. Padded titles may be among
 * them. */
static size_t find_header(const finder *table)
{
    const table_sample *sample = table->sample;
    size_t header = NO_RECORD, most_filled = 0;
    for (size_t i = table->first; i < sample->count; i++) {
        profile cells = profile_of(table, i);
        bool title = sample_cells(sample, i)->kind == CELL_TEXT &&
                     sample->records[i].filled <= (table->columns > 3 ? 2 : 1) && table->columns > 1;
        if (!fits(table, i))
            continue;
        if (most_filled < 3 && is_numbered_header(table, i))
            return i;
        bool wordy = table->numeric_count ? cells.words > cells.numbers
                                          : cells.texts && !recurs(table, i) && !starts_dates(table, i);
        if (!wordy && !title)
            break;
        if (wordy && cells.filled > most_filled && (sample->records[i].filled > 1 || table->columns <= 2)) {
            header = i;
            most_filled = cells.filled;
        }
        if (most_filled == table->columns || (!title && !table->numeric_count))
            break;
    }
    return header;
}

/* Whether the first column goes up by one in each row from this one on. */
static bool numbers_the_rows(const finder *table, size_t first)
{
    const table_sample *sample = table->sample;
    for (size_t i = first; i < sample->count; i++)
        if (!is_whole(sample_cells(sample, i)) ||
            sample_cells(sample, i)->value != sample_cells(sample, first)->value + (double)(i - first))
            return false;
    return first + 1 < sample->count;
}

/* A header that has other than the usual cells, just above the first record: a comment as numpy.savetxt
 * writes it, one without the separator that ends each row, or one without a name for the row names, as R
 * and pandas write it. */
static size_t find_header_above(const finder *table, size_t *unnamed, error *err)
{
    const table_sample *sample = table->sample;
    if (!table->first)
        return NO_RECORD;
    size_t above = table->first - 1;
    const struct sample_record *record = &sample->records[above];
    profile cells = profile_of(table, above);
    if (record->comment)
        return fits(table, above) && cells.texts == table->columns ? above : NO_RECORD;
    bool quoted = sample_cells(sample, above)->text > sample->at.buffer &&
                  sample_cells(sample, table->first)->text[-1] == '"';
    if (cells.texts == record->count && record->count + 1 == table->columns && record->count > 1 &&
        (quoted || numbers_the_rows(table, table->first))) {
        *unnamed = 1;
        return above;
    }
    bool adjacent = record->line + 1 == sample->records[table->first].line;
    if (!cells.texts || (adjacent && record->filled > 1 && record->filled + 2 >= table->columns &&
                         record->filled <= table->columns + 2))
        text_fail(&sample->at, record->line, err, "%zu fields, but the rows below have %zu", record->count,
                  table->columns);
    return NO_RECORD;
}

static bool is_units_row(const finder *table, size_t record)
{
    if (record + 1 >= table->sample->count || !fits(table, record))
        return false;
    profile cells = profile_of(table, record);
    bool dashes = table->columns > 1;
    for (const cell *item = sample_cells(table->sample, record), *end = item + table->columns; item < end;
         item++)
        dashes &= item->kind == CELL_PLACEHOLDER || !item->length;
    return (dashes && table->numeric_count) ||
           (cells.words && !cells.numbers && (cells.words >= 2 || cells.filled < table->columns) &&
            !recurs(table, record));
}

static void add_name(table_structure *out, dictionary *taken, const cell *given, size_t column, error *err)
{
    char *name = given && given->length ? text_format(err, "%.*s", (int)given->length, given->text)
                                        : text_format(err, "column %zu", column + 1);
    while (name && dictionary_find(taken, name, strlen(name)) >= 0) {
        char *repeated = name;
        int64_t number = dictionary_add(taken, repeated, strlen(repeated), 1, err);
        name =
            number < 0 ? NULL : text_format(err, "%s.%lld", repeated, (long long)taken->words[number].uses);
        free(repeated);
    }
    if (name && dictionary_add(taken, name, strlen(name), 0, err) >= 0)
        text_list_add(&out->names, name, err);
    free(name);
}

static void name_columns(const finder *table, size_t header, size_t unnamed, table_structure *out, error *err)
{
    dictionary taken = {0};
    for (size_t j = 0; j < out->columns && !failed(err); j++) {
        bool named = out->has_header && j >= unnamed && j - unnamed < table->sample->records[header].count;
        const cell *given = named ? &sample_cells(table->sample, header)[j - unnamed] : NULL;
        if (given && !is_utf8(given->text, given->length))
            text_fail(&table->sample->at, table->sample->records[header].line, err,
                      "the name of column %zu is not UTF-8; name its encoding with --encoding", j + 1);
        add_name(out, &taken, given, j, err);
    }
    dictionary_free(&taken);
}

/* Leaves out the columns at the right that are empty in every record, header included. */
static size_t filled_columns(const table_sample *sample, size_t usual)
{
    size_t columns = 1;
    for (size_t i = 0; i < sample->count; i++)
        if (!sample->records[i].comment &&
            (sample->records[i].count == usual || sample->records[i].filled == usual))
            columns = MAX(columns, sample->records[i].filled);
    return columns;
}

/* A table that pandas has read back and written again has "Unnamed: 0" for the index that it had. */
static size_t count_index_columns(const finder *table, size_t header, size_t unnamed, size_t data)
{
    const table_sample *sample = table->sample;
    size_t j = 0;
    for (; j + 1 < table->columns && table->numeric[j]; j++) {
        const cell *name = j < unnamed ? NULL : &sample_cells(sample, header)[j - unnamed];
        if (name && name->length && strncmp(name->text, "Unnamed: 0", strlen("Unnamed: 0")) != 0)
            break;
        for (size_t i = data; i + 1 < sample->count; i++) /* the last may hold totals */
            if (fits(table, i) && !table_total_word(sample_cells(sample, i), table->columns) &&
                !is_whole(&sample_cells(sample, i)[j]))
                return j;
    }
    return j;
}

/* A word that comes twice, or above an ordinary row, names no row of totals. Nor does that of the first row.
 */
static total_words find_usual_words(const table_sample *sample, size_t data)
{
    total_words usual = 0, above = 0;
    for (size_t i = data; i < sample->count; i++) {
        total_words word = table_total_word(sample_cells(sample, i), sample->records[i].count);
        usual |= i == data ? word : word ? above & word : above;
        above |= word;
    }
    return usual;
}

static void lay_out(finder *table, table_structure *out, error *err)
{
    const table_sample *sample = table->sample;
    const settings *options = table->rules->options;
    bool stated = options->has.header && !table->rules->vector,
         wanted = !stated || !strcmp(options->header, "yes");
    find_numeric_columns(table);
    size_t unnamed = 0, header = wanted ? find_header(table) : NO_RECORD;
    if (header == NO_RECORD && wanted)
        header = find_header_above(table, &unnamed, err);
    if (wanted && !unnamed)
        header = find_known_header(table, header, err);
    if (header == NO_RECORD && wanted && stated)
        header = table->first;
    out->has_header = header != NO_RECORD;
    size_t data = out->has_header ? header + 1 : table->first;
    if (out->has_header)
        data += is_units_row(table, data);
    while (!out->has_header && data + 1 < sample->count && sample->records[data].filled == 1 &&
           table->columns > 2 && profile_of(table, data).words)
        data++;
    out->lines_above = (int64_t)data - out->has_header;
    out->data_offset = data < sample->count ? sample->records[data].offset : sample->end_offset;
    out->data_line = data < sample->count ? sample->records[data].line : sample->end_line;
    out->index_columns = out->has_header ? count_index_columns(table, header, unnamed, data) : 0;
    out->usual_words = find_usual_words(sample, data) | (options->legacy_reading ? ~SUM_WORDS : 0);
    name_columns(table, header, unnamed, out, err);
}

easgd_status table_find_structure(input_file *file, const reading *rules, table_structure *out, error *err)
{
    table_sample sample = {0};
    finder table = {.sample = &sample, .rules = rules};
    if (!table_find_dialect(file, rules, &sample, &out->style, &table.columns, err)) {
        out->columns = table.columns = filled_columns(&sample, table.columns);
        while (table.first < sample.count &&
               (sample.records[table.first].comment || !fits(&table, table.first)))
            table.first++;
        if (table.first == sample.count)
            fail(err, EASGD_ERR_INPUT, "%s has no rows of data", file->path);
        else if (table.columns > MAX_COLUMNS)
            fail(err, EASGD_ERR_INPUT, "%s has %zu columns; the limit is %d", file->path, table.columns,
                 MAX_COLUMNS);
        else if ((table.numeric = allocate(table.columns, sizeof *table.numeric, err)))
            lay_out(&table, out, err);
    }
    free(table.numeric);
    table_sample_free(&sample);
    return err->status;
}
