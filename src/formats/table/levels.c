/* Judging from a tally whether values recur, and pooling the rare ones. docs/data.md states these rules. */
#include "formats/table/levels.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "data/spelling.h"
#include "formats/table/columns.h"
#include <string.h>

/* Among more levels than the first, one is rare if it has fewer rows than the second, and at most half as
 * many as the average level. The last condition keeps a column whose levels all have few rows from being
 * pooled away. */
enum { MOST_UNPOOLED = 32, FEWEST_ROWS = 5 };

/* Values recur if there are at most so many for a cell. A model of identifiers has a use for more of them. */
static const double RECURRING = 0.5, RECURRING_IDENTIFIERS = 0.9;

/* Six times the error of tally_estimate_words. */
static const double ESTIMATE_MARGIN = 1.2;

static double filled_cells(const tally *seen) { return (double)(seen->counts.numbers + seen->counts.texts); }

/* By the name, or by a mean between 1980 and 2096 in seconds of Unix time, or in thousandths of those, and so
 * on. */
static bool holds_times(const char *name, const tally *seen)
{
    double seconds = seen->counts.sum / (double)seen->counts.numbers;
    for (int step = 0; step < 3 && seconds > 4e9; step++)
        seconds /= 1000;
    return strcasestr(name, "time") || strcasestr(name, "date") || (seconds > 3.15e8 && seconds < 4e9);
}

bool levels_identify(const reading *rules, size_t column, bool named, const tally *seen, double distinct)
{
    bool own_name = table_column_is_identifier(&rules->data_schema, column),
         whole = !seen->counts.texts && !seen->counts.fractions;
    double cells = filled_cells(seen);
    if (rules->options->legacy_reading || cells == 0)
        return false;
    if (!rules->identifiers)
        return own_name && whole && distinct <= RECURRING * cells;
    if (own_name)
        return (whole || seen->counts.texts) && distinct < cells;
    bool plausible =
        whole ? !holds_times(rules->data_schema.columns[column].name, seen) : !seen->counts.numbers;
    return !named && plausible && distinct <= RECURRING_IDENTIFIERS * cells;
}

bool levels_need_room(const reading *rules, size_t column, bool named, const tally *seen)
{
    if (!seen->counts.overflows || rules->options->legacy_reading)
        return false;
    double distinct = tally_estimate_words(seen) / ESTIMATE_MARGIN;
    bool words = seen->counts.texts ? !tally_is_flawed_numbers(seen, 0, 0)
                                    : seen->counts.padded && !seen->counts.fractions;
    return distinct <= MAX_LEVELS && ((words && distinct <= RECURRING * filled_cells(seen)) ||
                                      levels_identify(rules, column, named, seen, distinct));
}

easgd_status table_refuse_encoding(const schema_column *column, error *err)
{
    return fail(err, EASGD_ERR_INPUT,
                "column '%s' holds text that is not UTF-8; name its encoding with --encoding", column->name);
}

static void copy_word(const dictionary *from, size_t number, dictionary *to, error *err)
{
    dictionary_add(to, dictionary_text(from, number), from->words[number].length, from->words[number].uses,
                   err);
}

static void pool_rare_levels(schema_column *column, int64_t rows, error *err)
{
    dictionary all = column->levels;
    int64_t most_rare = MIN(FEWEST_ROWS - 1, rows / (2 * (int64_t)all.count));
    for (size_t i = 0; i < all.count && !column->pooled; i++)
        column->pooled = all.words[i].uses <= most_rare;
    if (!column->pooled)
        return;
    column->levels = (dictionary){0};
    for (size_t i = 0; i < all.count && !failed(err); i++)
        if (all.words[i].uses > most_rare)
            copy_word(&all, i, &column->levels, err);
    dictionary_free(&all);
}

easgd_status levels_take(reading *rules, size_t index, const tally *seen, error *err)
{
    schema_column *column = &rules->data_schema.columns[index];
    bool legacy = rules->options->legacy_reading;
    int64_t rows = 0;
    if (seen->counts.overflows)
        fail(err, EASGD_ERR_INPUT,
             "column '%s' has more than %d different values, which is the limit for a category", column->name,
             MAX_LEVELS);
    for (size_t i = 0; i < seen->words.count && !failed(err); i++) {
        if (!is_utf8(dictionary_text(&seen->words, i), seen->words.words[i].length))
            table_refuse_encoding(column, err);
        rows += seen->words.words[i].uses;
    }
    /* Identifiers in base 62 or 64 may differ in nothing but their case. */
    if (legacy || !table_column_is_identifier(&rules->data_schema, index))
        spellings_merge(&seen->words, column->name, rules->logs, &column->levels, err);
    else
        for (size_t i = 0; i < seen->words.count && !failed(err); i++)
            copy_word(&seen->words, i, &column->levels, err);
    if (!legacy && !rules->identifiers && column->levels.count > MOST_UNPOOLED && !failed(err))
        pool_rare_levels(column, rows, err);
    if (rows < seen->counts.missing + seen->counts.numbers + seen->counts.texts)
        dictionary_add(&column->levels, "", 0, 0, err);
    dictionary_sort(&column->levels, err);
    return schema_column_seal(column, err);
}
