/* Which columns hold dates, and in which order. docs/dates.md states these rules. */
#include "formats/table/dates.h"
#include "base/memory.h"
#include <string.h>

/* By the words of a name, as in sold_at, OrderDate or datetime. */
static date_watch watch_by_name(const char *name)
{
    static const char *const times[] = {"day", "month", "period",  "ts",     "dt",
                                        "dob", "at",    "created", "updated"};
    static const char *const durations[] = {"elapsed", "duration", "runtime", "uptime", "lifetime", "cpu"};
    date_watch found = WATCH_TEXTS;
    while (*name) {
        char word[32] = "";
        size_t length = 0;
        for (bool lower = false; is_letter(*name) && !(lower && *name < 'a'); lower = *name++ >= 'a')
            if (length + 1 < sizeof word)
                word[length++] = (char)(*name | 0x20);
        name += !length;
        if (text_find(durations, COUNT_OF(durations), word) < COUNT_OF(durations))
            return WATCH_TEXTS;
        if (!strncmp(word, "date", 4) || text_ends_with(word, "date") || text_ends_with(word, "datum") ||
            !strcmp(word, "fecha"))
            found = WATCH_SERIALS;
        else if (text_find(times, COUNT_OF(times), word) < COUNT_OF(times) || text_ends_with(word, "time") ||
                 text_ends_with(word, "stamp"))
            found = MAX(found, WATCH_NUMBERS);
    }
    return found;
}

easgd_status table_watch_dates(const char *path, reading *rules, error *err)
{
    schema *data_schema = &rules->data_schema;
    const settings *options = rules->options;
    if (rules->known || rules->exact || rules->vector)
        return err->status;
    for (size_t j = 0; j < data_schema->column_count; j++) {
        schema_column *column = &data_schema->columns[j];
        bool asked = table_column_is_listed(data_schema, j, &options->date),
             taken = table_column_is_listed(data_schema, j, &options->categorical) ||
                     table_column_is_listed(data_schema, j, &options->numeric);
        if (asked && (taken || column->role != COLUMN_NUMBER))
            return fail(err, EASGD_ERR_INPUT, "%s: --date names the column '%s', which %s", path,
                        column->name,
                        column->role == COLUMN_LABEL ? "is the label; dates can only be features"
                                                     : "another option takes or leaves out");
        column->date.first_year = USUAL_FIRST_YEAR;
        rules->date_watches[j] = asked ? WATCH_ASKED
                                 : taken || options->legacy_reading || rules->keeps_axes
                                     ? WATCH_NOTHING
                                     : watch_by_name(column->name);
    }
    return err->status;
}

bool table_surveys_numbers(const reading *rules, size_t column, const tally *seen)
{
    date_watch watch = rules->known ? WATCH_NOTHING : rules->date_watches[column];
    return watch == WATCH_ASKED || (watch >= WATCH_NUMBERS && !(seen->dates && seen->dates->plain_numbers));
}

void table_survey_date(const reading *rules, size_t column, const cell *item, int64_t uses, tally *seen,
                       error *err)
{
    written_date date;
    if (item->kind == CELL_NUMBER) {
        if (table_surveys_numbers(rules, column, seen) && tally_start_dates(seen, err))
            date_survey_number(seen->dates, item->value, rules->date_watches[column], uses);
    } else if (item->kind == CELL_TEXT && (rules->known || rules->date_watches[column] != WATCH_NOTHING) &&
               date_parse(item->text, item->length, &date) && tally_start_dates(seen, err)) {
        date_survey_text(seen->dates, &date, item->text, item->length,
                         rules->data_schema.columns[column].date.first_year, uses);
    }
}

bool table_holds_dates(const reading *rules, size_t column, const tally *seen)
{
    column_role role = rules->data_schema.columns[column].role;
    if (role != COLUMN_NUMBER || rules->known)
        return role == COLUMN_DATE;
    return rules->date_watches[column] == WATCH_ASKED ||
           (seen->dates && date_survey_finds_dates(seen->dates, seen->counts.numbers, seen->counts.texts));
}

/* A tally has no least value, so the mean must be near the largest. */
bool table_may_hold_serials(const reading *rules, size_t column, const tally *seen)
{
    enum { SERIAL_OF_2000 = 36526, SERIAL_OF_2050 = 54789, TEN_YEARS = 3653 };
    if (rules->known || rules->data_schema.columns[column].role != COLUMN_NUMBER ||
        rules->date_watches[column] == WATCH_NOTHING || seen->counts.fractions)
        return false;
    double mean = rules->data_schema.columns[column].fill, most = seen->counts.extent.most;
    return mean >= SERIAL_OF_2000 && most < SERIAL_OF_2050 && most - mean < TEN_YEARS && most > mean;
}

static const date_survey *survey_of(const tally *seen)
{
    static const date_survey empty;
    return seen->dates ? seen->dates : &empty;
}

/* The order that all the other columns prove which are spelled like this one, if it fits here too. */
static date_order neighbours_order(const reading *rules, const scan_result *found, const date_survey *own)
{
    date_order shared = ORDER_UNKNOWN;
    for (size_t j = 0; j < rules->data_schema.column_count; j++) {
        const date_survey *other = found->columns[j].dates;
        bool ambiguous;
        if (!other || other == own || other->separators != own->separators ||
            !table_holds_dates(rules, j, &found->columns[j]))
            continue;
        date_order order =
            date_survey_order(other, rules->known ? &rules->data_schema.columns[j].date : NULL, &ambiguous);
        if (order && ((shared && shared != order) || own->orders[order].count < own->open))
            return ORDER_UNKNOWN;
        shared = order ? order : shared;
    }
    return shared;
}

static void settle_order(reading *rules, const scan_result *found, size_t j, error *err)
{
    schema_column *column = &rules->data_schema.columns[j];
    const date_survey *seen = survey_of(&found->columns[j]);
    date_order given = rules->options->has.date_order
                           ? (date_order)text_find(date_order_names, DATE_ORDERS, rules->options->date_order)
                           : ORDER_UNKNOWN;
    if (!date_survey_settle_order(seen, given, rules->known, &column->date) &&
        !(column->date.order = neighbours_order(rules, found, seen)))
        date_survey_refuse_order(seen, column->name, NULL, err);
}

easgd_status table_decide_dates(reading *rules, const scan_result *found, bool *again, error *err)
{
    schema *data_schema = &rules->data_schema;
    for (size_t j = 0; j < data_schema->column_count && !failed(err); j++) {
        schema_column *column = &data_schema->columns[j];
        const tally *seen = &found->columns[j];
        if (!table_holds_dates(rules, j, seen))
            continue;
        settle_order(rules, found, j, err);
        date_coding coding = column->date;
        if (!rules->known && !date_survey_decide(survey_of(seen), &coding)) {
            column->date.first_year = coding.first_year;
            *again = true;
        }
    }
    for (size_t j = 0; !rules->known && !*again && j < data_schema->column_count && !failed(err); j++) {
        schema_column *column = &data_schema->columns[j];
        const tally *seen = &found->columns[j];
        if (!table_holds_dates(rules, j, seen))
            continue;
        date_survey_decide(survey_of(seen), &column->date);
        if (rules->identifiers &&
            !column->date.clock_only) /* cycles would cost five times what a rating does */
            memset(column->date.harmonics, 0, sizeof column->date.harmonics);
        column->role = COLUMN_DATE;
        column->marks_missing = seen->counts.missing || survey_of(seen)->forms[FORM_BLANK];
    }
    return err->status;
}

static void tell_known(const logger *logs, const schema_column *column, const date_survey *seen,
                       long long missing)
{
    if (seen->two_way)
        log_note(logs, "column '%s': dates such as '%s' are read with the %s", column->name, seen->example,
                 date_order_words(column->date.order));
    if (column->date.harmonics[CYCLE_DAY] && seen->forms[FORM_DAY] && !seen->timed)
        log_note(logs,
                 "column '%s': the dates have no times, unlike those of training, and count as midnight",
                 column->name);
    if (missing)
        log_note(logs, "column '%s': %lld missing, filled with the mean date%s", column->name, missing,
                 column->marks_missing ? " and marked by an indicator" : "");
}

bool table_tell_dates(const logger *logs, const reading *rules, const schema_column *column,
                      const tally *seen)
{
    const date_coding *coding = &column->date;
    long long missing = seen->counts.missing + survey_of(seen)->forms[FORM_BLANK];
    if (rules->known) {
        tell_known(logs, column, survey_of(seen), missing);
        return missing || survey_of(seen)->two_way;
    }
    char first[CALENDAR_TEXT_SIZE], last[CALENDAR_TEXT_SIZE], spelling[64] = "", cycles[80] = "",
                                                              gaps[64] = "";
    if (coding->order)
        snprintf(spelling, sizeof spelling, ", %s,", date_order_words(coding->order));
    else if (coding->numbers)
        snprintf(spelling, sizeof spelling, ", as %s,", date_number_names[coding->numbers]);
    for (size_t cycle = 0, length = 0; cycle < DATE_CYCLES; cycle++)
        if (coding->harmonics[cycle])
            length += (size_t)snprintf(cycles + length, sizeof cycles - length, "%s%s",
                                       length ? ", " : " and cycles of the ", date_cycle_names[cycle]);
    if (missing)
        snprintf(gaps, sizeof gaps, "; %lld missing, marked by an indicator", missing);
    log_note(logs, "column '%s': %s%s from %s to %s, as a trend%s%s%s", column->name,
             coding->clock_only ? "times" : "dates", spelling,
             calendar_text(coding->first, coding->clock_only, first),
             calendar_text(coding->last, coding->clock_only, last), cycles, gaps,
             coding->numbers && !table_column_is_listed(&rules->data_schema,
                                                        (size_t)(column - rules->data_schema.columns),
                                                        &rules->options->date)
                 ? " (--numeric keeps it a number)"
                 : "");
    return true;
}
