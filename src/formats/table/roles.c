/* Deciding from a scan whether each column holds numbers, categories or nothing of use, and saying so. */
#include "base/memory.h"
#include "data/decimal.h"
#include "formats/table/columns.h"
#include "formats/table/dates.h"
#include "formats/table/levels.h"
#include <math.h>

enum { MOST_NOTES = 30 };

static bool is_number(const char *text, size_t length)
{
    double value;
    return table_parse_number(text, length, '.', &value) || table_parse_number(text, length, ',', &value);
}

static bool starts_with_currency(const char *word)
{
    static const char *const starts[] = {"USD", "EUR", "GBP", "CHF", "JPY", "INR",
                                         "US$", "R$",  "A$",  "C$",  "Rs"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!strncmp(word, starts[i], strlen(starts[i])))
            return true;
    return false;
}

/* Whether most of the words are numbers that were not read as such: with the same text around each, or with
 * the other decimal mark. Text before a whole number is that of a code, such as C12, unless it is a currency.
 */
static bool holds_dressed_numbers(const tally *seen)
{
    const char *first = NULL, *first_unit = NULL;
    size_t dressed = 0;
    for (size_t i = 0; i < seen->words.count; i++) {
        const char *word = dictionary_text(&seen->words, i);
        size_t lead = strcspn(word, "0123456789+-");
        size_t length = strspn(word + lead, "0123456789+-., ");
        const char *unit = word + lead + length;
        bool marked = strcspn(word + lead, ".,") + 1 < length;
        if (!(marked || (lead ? starts_with_currency(word) : *unit)) || !is_number(word + lead, length))
            continue;
        first = first ? first : word;
        first_unit = first_unit ? first_unit : unit;
        dressed += !strncmp(word, first, lead) && !strcmp(unit, first_unit);
    }
    bool bare = first && !*first_unit && strspn(first, "0123456789+-.,");
    return first && 10 * dressed >= 9 * seen->words.count &&
           (bare || seen->words.count > 12 || tally_is_identifier(seen, seen->words.count));
}

/* Databases fold PassengerId to one case, and then only its mean tells it from "paid" or "acid": that of the
 * row numbers from 0 or 1, of which a few may have been left out. */
static bool counts_rows(const char *name, const struct tally_counts *counts, int64_t left_out)
{
    double rows = (double)counts->numbers, excess = (counts->sum + counts->sum_error) / rows - (rows - 1) / 2;
    return text_ends_with(name, "id") && rows > 20 && !counts->fractions && !counts->missing && excess >= 0 &&
           excess <= 1 + MIN((double)left_out, rows / 50);
}

static bool has_leading_zeros(const tally *seen) { return seen->counts.padded && !seen->counts.fractions; }

/* Postal codes and the like. Amounts of a fixed width seldom recur, and most of them are padded. */
static bool holds_codes(const tally *seen)
{
    bool many = seen->words.count > MODERATE_LEVELS || tally_is_identifier(seen, seen->words.count);
    return has_leading_zeros(seen) && !(many && 2 * seen->counts.padded > seen->counts.numbers);
}

static bool is_beyond_use(const reading *rules, const tally *seen)
{
    return tally_is_identifier(seen, seen->words.count) ||
           (rules->options->legacy_reading && seen->words.count > MODERATE_LEVELS);
}

/* A column of flawed numbers stays one of numbers, so that reading it names the line of the first flaw. */
static column_role choose_role(const reading *rules, size_t column, bool identifies, const scan_result *found)
{
    const tally *seen = &found->columns[column];
    size_t distinct = seen->words.count, distinct_texts = 0;
    if (table_column_is_listed(&rules->data_schema, column, &rules->options->categorical))
        return COLUMN_CATEGORY;
    if (table_column_is_listed(&rules->data_schema, column, &rules->options->numeric))
        return COLUMN_NUMBER;
    if (identifies)
        return COLUMN_CATEGORY;
    if (!seen->counts.texts && holds_codes(seen) && !rules->options->legacy_reading)
        return is_beyond_use(rules, seen) ? COLUMN_DROPPED : COLUMN_CATEGORY;
    if (!seen->counts.texts && seen->counts.numbers)
        return (table_column_is_key(&rules->data_schema, column)
                    ? !seen->counts.fractions && tally_is_identifier(seen, distinct)
                    : counts_rows(rules->data_schema.columns[column].name, &seen->counts,
                                  found->counts.unlabelled))
                   ? COLUMN_DROPPED
                   : COLUMN_NUMBER;
    for (size_t i = 0; seen->counts.numbers && i < distinct; i++)
        distinct_texts += !is_number(dictionary_text(&seen->words, i), seen->words.words[i].length);
    if (!table_column_is_key(&rules->data_schema, column) &&
        (tally_is_flawed_numbers(seen, distinct, distinct_texts) || holds_dressed_numbers(seen)))
        return COLUMN_NUMBER;
    return !distinct || (seen->counts.texts && is_beyond_use(rules, seen)) ? COLUMN_DROPPED : COLUMN_CATEGORY;
}

static void decide_column(reading *rules, size_t index, bool named, const scan_result *found, error *err)
{
    const tally *seen = &found->columns[index];
    schema_column *column = &rules->data_schema.columns[index];
    bool identifies =
        !seen->counts.overflows && levels_identify(rules, index, named, seen, (double)seen->words.count);
    column->role = choose_role(rules, index, identifies, found);
    bool legacy = rules->options->legacy_reading;
    if (column->role == COLUMN_CATEGORY)
        levels_take(rules, index, seen, err);
    column->marks_missing =
        column->role == COLUMN_NUMBER && seen->counts.missing && !legacy && !rules->keeps_axes;
    double mean = (seen->counts.sum + seen->counts.sum_error) / (double)seen->counts.numbers;
    column->fill = isfinite(mean) ? mean : 0;
}

static bool is_asked(const reading *rules, const schema_column *column, const text_list *option)
{
    return table_column_is_listed(&rules->data_schema, (size_t)(column - rules->data_schema.columns), option);
}

/* False if there is nothing to say. */
static bool tell_column(const logger *logs, const reading *rules, const schema_column *column,
                        const tally *seen)
{
    long long missing = seen->counts.missing, texts = seen->counts.texts;
    if (column->role == COLUMN_DATE)
        return table_tell_dates(logs, rules, column, seen);
    if (table_may_hold_serials(rules, (size_t)(column - rules->data_schema.columns), seen))
        log_note(logs, "column '%s': read as numbers; if they are a spreadsheet's dates, name it with --date",
                 column->name);
    if (column->role == COLUMN_NUMBER && missing && !isnan(column->fill))
        log_note(logs, "column '%s': %lld missing, filled with the mean %.6g%s", column->name, missing,
                 column->fill, column->marks_missing ? " and marked by an indicator" : "");
    else if (rules->known && column->pooled && texts)
        log_note(logs,
                 "column '%s': %lld cells hold a value that was rare or not seen in training, such as "
                 "'%.40s', and "
                 "count as its pooled category",
                 column->name, texts, dictionary_text(&seen->words, 0));
    else if (rules->known && column->role == COLUMN_CATEGORY && texts)
        log_note(
            logs,
            "column '%s': %lld cells hold a value not seen in training, such as '%.40s', and count as none "
            "of its categories",
            column->name, texts, dictionary_text(&seen->words, 0));
    else if (!rules->known && column->role == COLUMN_CATEGORY)
        log_note(logs, "column '%s': %zu categories%s%s%s", column->name, column->levels.count,
                 dictionary_find(&column->levels, "", 0) < 0 ? "" : ", one of them for missing cells",
                 column->pooled ? ", and one more for its rare values" : "",
                 texts || !seen->counts.numbers || is_asked(rules, column, &rules->options->categorical) ? ""
                 : has_leading_zeros(seen) ? "; leading zeros make it codes (--numeric keeps it a number)"
                                           : "; it holds identifiers (--numeric keeps it a number)");
    else if (!rules->known && column->role == COLUMN_DROPPED && seen->words.count)
        log_note(
            logs,
            "column '%s': dropped as an identifier or free text, with %s%zu different values (--categorical "
            "keeps it%s)",
            column->name, seen->counts.overflows || seen->words.count > MODERATE_LEVELS ? "over " : "",
            MIN(seen->words.count, MODERATE_LEVELS),
            texts || !has_leading_zeros(seen) ? "" : ", and --numeric makes it a number");
    else if (!rules->known && column->role == COLUMN_DROPPED)
        log_note(logs, "column '%s': dropped, %s", column->name,
                 missing                                            ? "as it is empty"
                 : is_asked(rules, column, &rules->options->ignore) ? "as asked"
                                                                    : "as it numbers the rows");
    else
        return false;
    return true;
}

static void tell_columns(const reading *rules, const scan_result *found)
{
    const schema *data_schema = &rules->data_schema;
    size_t notes = 0, roles[COLUMN_DROPPED + 1] = {0};
    for (size_t j = 0; j < data_schema->column_count; j++) {
        roles[data_schema->columns[j].role]++;
        notes += tell_column(notes < MOST_NOTES ? rules->logs : NULL, rules, &data_schema->columns[j],
                             &found->columns[j]);
    }
    if (notes > MOST_NOTES)
        log_note(rules->logs, "and %zu more such columns, which the schema lists", notes - MOST_NOTES);
    char dates[48] = "";
    if (roles[COLUMN_DATE])
        snprintf(dates, sizeof dates, " %zu of dates,", roles[COLUMN_DATE]);
    if (!rules->known && !rules->exact)
        log_note(rules->logs, "%zu columns: %zu numeric,%s %zu categorical, %zu dropped",
                 data_schema->column_count, roles[COLUMN_NUMBER], dates, roles[COLUMN_CATEGORY],
                 roles[COLUMN_DROPPED]);
    const char *word = found->counts.missing_label;
    if (*word && found->labels.counts.texts)
        log_note(rules->logs,
                 "%lld rows without a label are left out; if '%s' is a class, give --not-missing %s",
                 (long long)found->counts.unlabelled, word, word);
    else if (found->counts.unlabelled)
        log_note(rules->logs, "%lld rows without a label are left out", (long long)found->counts.unlabelled);
    if (found->counts.empty_rows)
        log_note(rules->logs, "%lld rows with every cell empty are left out",
                 (long long)found->counts.empty_rows);
    if (found->counts.total_rows == 1)
        log_note(rules->logs, "the row of totals at the end is left out");
    else if (found->counts.total_rows)
        log_note(rules->logs, "%lld rows of totals at the end are left out",
                 (long long)found->counts.total_rows);
}

static void tell_likelier_label(const reading *rules)
{
    static const char *const names[] = {"label", "target", "class", "y"};
    const schema *data_schema = &rules->data_schema;
    size_t column = NO_COLUMN;
    for (size_t i = 0; i < COUNT_OF(names) && column == NO_COLUMN; i++)
        column = table_find_column(data_schema, names[i]);
    if (column != NO_COLUMN && data_schema->columns[column].role <= COLUMN_CATEGORY &&
        rules->need <= NEED_ANY_LABELS)
        log_note(rules->logs, "column '%s' is a feature; if it is the label, name it with --target",
                 data_schema->columns[column].name);
}

/* A last column of names, or a mostly empty one, is not taken for the label unless --target says so. Where
 * labels are optional it becomes a column like any other, and the result is true. */
static bool withdraw_label(reading *rules, const scan_result *found, error *err)
{
    const tally *labels = &found->labels;
    size_t distinct = labels->words.count + labels->values.count;
    bool empty =
        found->counts.unlabelled + labels->counts.missing > labels->counts.numbers + labels->counts.texts;
    bool names = labels->counts.texts > labels->counts.numbers && distinct > 20 &&
                 tally_is_identifier(labels, distinct);
    for (size_t j = 0; (empty || names) && !rules->label_named && j < rules->data_schema.column_count; j++) {
        schema_column *column = &rules->data_schema.columns[j];
        if (column->role != COLUMN_LABEL)
            continue;
        if (rules->need == NEED_LABELS)
            return !fail(
                err, EASGD_ERR_INPUT,
                "the last column, '%s', %s, so it does not look like the label; name that with --target",
                column->name, empty ? "is mostly empty" : "has text that seldom repeats");
        column->role = COLUMN_NUMBER;
        return true;
    }
    return false;
}

easgd_status table_decide(reading *rules, const scan_result *found, bool *again, error *err)
{
    schema *data_schema = &rules->data_schema;
    bool choosing = !rules->known && !rules->exact;
    *again = choosing && withdraw_label(rules, found, err);
    const struct tally_counts *labels = &found->labels.counts;
    if (choosing && labels->numbers && labels->texts && labels->texts == found->counts.placeholder_labels)
        *again = rules->numeric_labels = true;
    /* The scan keeps only a column's texts, unless it is told that the numbers may be categories too. */
    for (size_t j = 0; choosing && j < data_schema->column_count; j++)
        if ((found->columns[j].counts.texts || has_leading_zeros(&found->columns[j])) &&
            found->columns[j].counts.numbers && !rules->as_text[j] &&
            !table_holds_dates(rules, j, &found->columns[j]))
            *again = rules->as_text[j] = true;
    bool named = table_names_identifiers(data_schema);
    for (size_t j = 0; choosing && j < data_schema->column_count; j++)
        if (!rules->many_levels[j] && !table_holds_dates(rules, j, &found->columns[j]) &&
            levels_need_room(rules, j, named, &found->columns[j]))
            *again = rules->many_levels[j] = true;
    if (!*again && !failed(err))
        table_decide_dates(rules, found, again, err);
    if (*again || failed(err))
        return err->status;
    for (size_t j = 0; choosing && j < data_schema->column_count && !failed(err); j++)
        if (data_schema->columns[j].role == COLUMN_NUMBER)
            decide_column(rules, j, named, found, err);
    if (!rules->known)
        data_schema->decimal_comma = found->counts.decimal_commas;
    schema_set_coded(data_schema, true);
    if (!failed(err))
        tell_columns(rules, found);
    if (!failed(err) && !rules->known && !rules->vector && !rules->label_named)
        tell_likelier_label(rules);
    return err->status;
}
