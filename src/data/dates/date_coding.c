/* From a cell to seconds, from seconds to features, and the stored form of both steps. */
#include "data/dates/date_coding.h"
#include "base/memory.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

/* The mean Gregorian year, so that no leap day makes the cycle jump. */
static const double YEAR_DAYS = 365.2425;

/* A Unix time in fewer characters that has an exponent has lost digits. */
enum { SHORTEST_EXACT_NUMBER = 12 };

const char *const date_order_names[] = {"unknown", "dmy", "mdy", "ymd"};
const char *const date_number_names[] = {"none",
                                         "yyyy",
                                         "yyyymm",
                                         "yyyymmdd",
                                         "yyyymmddhh",
                                         "yyyymmddhhmm",
                                         "yyyymmddhhmmss",
                                         "spreadsheet days",
                                         "Unix seconds",
                                         "Unix milliseconds",
                                         "Unix microseconds",
                                         "Unix nanoseconds"};
const char *const date_cycle_names[] = {"year", "month", "week", "day"};

const char *date_order_words(date_order order)
{
    return (const char *const[]){"", "day first", "month first", "year first"}[order];
}

static date_flaw read_number(const date_coding *coding, const char *text, size_t length, double number,
                             written_date *out)
{
    if (length < SHORTEST_EXACT_NUMBER && memchr(text, 'E', length))
        return FLAW_ROUNDED;
    bool early = coding->numbers >= DATES_IN_SECONDS && coding->first < 1e8;
    if (date_from_number(number, coding->numbers, early, out) ||
        date_from_number(number, DATES_IN_YYYYMMDD, false, out))
        return FLAW_NONE;
    return date_from_number(number, DATES_IN_SERIAL, false, out) ? FLAW_SERIAL : FLAW_NUMBER;
}

static date_flaw explain_impossible(const date_coding *coding, const written_date *date)
{
    if (date->short_year && !coding->first_year)
        return FLAW_CENTURY;
    for (date_order order = ORDER_DMY; order <= ORDER_MDY; order++)
        if (!isnan(date_seconds(date, order, coding->first_year)))
            return FLAW_ORDER;
    return FLAW_NO_SUCH_DAY;
}

date_flaw date_read(const date_coding *coding, const char *text, size_t length, double number,
                    double *seconds)
{
    written_date date;
    date_flaw flaw = !isnan(number)                    ? read_number(coding, text, length, number, &date)
                     : date_parse(text, length, &date) ? FLAW_NONE
                                                       : FLAW_SPELLING;
    *seconds = NAN;
    if (flaw || date.form == FORM_BLANK)
        return flaw;
    if (coding->clock_only != (date.form == FORM_CLOCK))
        return coding->clock_only ? FLAW_HAS_DAY : FLAW_LACKS_DAY;
    if (date.form == FORM_MONTH && date.short_year && !coding->monthly)
        return FLAW_DAY_OR_YEAR;
    /* A few hours matter only where the time of day does. */
    if (coding->harmonics[CYCLE_DAY] && (coding->zoned ? !date.zoned && coding->offset : date.offset))
        return coding->zoned ? FLAW_LACKS_ZONE : FLAW_HAS_ZONE;
    *seconds = date_seconds(&date, coding->order, coding->first_year) +
               (coding->zoned && date.zoned ? coding->offset - date.offset : 0);
    return isnan(*seconds) ? explain_impossible(coding, &date) : FLAW_NONE;
}

const char *date_flaw_words(const date_coding *coding, date_flaw flaw)
{
    static const char *const orders[] = {
        "has its day and month in an order that is not known; give --date-order dmy or mdy",
        "is no date with the day first, as the column is read; correct it, or give --date-order mdy",
        "is no date with the month first, as the column is read; correct it, or give --date-order dmy",
        "is no date with the year first, as the column is read; correct it, or give --date-order dmy or mdy"};
    static const char *const words[] = {
        [FLAW_NONE] = "is a date",
        [FLAW_SPELLING] =
            "is not a date; write it as 2020-01-31 or 2020-01-31 13:30, or name it with --missing",
        [FLAW_NO_SUCH_DAY] =
            "is a day that the calendar does not have; correct it, or name it with --missing",
        [FLAW_CENTURY] = "could be in either of two centuries; write its year with four digits",
        [FLAW_DAY_OR_YEAR] = "lacks either its day or its year; write it as 2020-01-31",
        [FLAW_LACKS_DAY] = "is a time without a day, in a column of dates; write it as 2020-01-31 13:30",
        [FLAW_HAS_DAY] = "is a date, in a column of times of day; write it as 13:30",
        [FLAW_LACKS_ZONE] =
            "has no offset from UTC, unlike the column's times in training; add one, such as +01:00",
        [FLAW_HAS_ZONE] =
            "has an offset from UTC, unlike the column's times in training; write it on their clock",
        [FLAW_NUMBER] = "is a number, and not one of the column's dates; write it as 2020-01-31",
        [FLAW_SERIAL] =
            "looks like a spreadsheet's serial number, which may count from 1900 or 1904; save the "
            "column as dates such as 2020-01-31",
        [FLAW_ROUNDED] = "is a number that a spreadsheet has rounded; save the column with all its digits"};
    return flaw == FLAW_ORDER ? orders[coding->order] : words[flaw];
}

size_t date_feature_count(const date_coding *coding)
{
    size_t count = 1;
    for (date_cycle cycle = 0; cycle < DATE_CYCLES && !coding->bare; cycle++)
        count += 2 * (size_t)coding->harmonics[cycle];
    return count;
}

/* The share of the cycle that has passed. Only that of the day moves within a day, so that a Sunday is one
 * thing.
 */
static double phase_of(date_cycle cycle, double days)
{
    double whole = floor(days);
    if (cycle == CYCLE_MONTH) {
        calendar_day date = calendar_day_at((int64_t)whole);
        return (date.day - 1.0) / calendar_month_days(date.year, date.month);
    }
    double turns = cycle == CYCLE_YEAR ? whole / YEAR_DAYS : days;
    return cycle == CYCLE_WEEK ? calendar_weekday((int64_t)whole) / 7.0 : turns - floor(turns);
}

static double trend_at(const date_coding *coding, double seconds)
{
    return isnan(seconds) ? coding->fill : (seconds - coding->first) / DAY_SECONDS;
}

/* Returns the end of what it wrote. */
static double *write_waves(const date_coding *coding, date_cycle cycle, double seconds, double *out)
{
    double step_sine = 0, step_cosine = 0, sine = 0, cosine = 1;
    if (coding->harmonics[cycle] && !isnan(seconds))
        sincos(2 * M_PI * phase_of(cycle, seconds / DAY_SECONDS), &step_sine, &step_cosine);
    for (int k = 0; k < coding->harmonics[cycle]; k++) {
        double before = sine;
        *out++ = sine = before * step_cosine + cosine * step_sine;
        *out++ = cosine = cosine * step_cosine - before * step_sine;
    }
    return out;
}

void date_features(const date_coding *coding, double seconds, double *out)
{
    *out++ = coding->bare ? seconds : trend_at(coding, seconds);
    for (date_cycle cycle = 0; cycle < DATE_CYCLES && !coding->bare; cycle++)
        out = write_waves(coding, cycle, seconds, out);
}

void date_memo_start(date_memo *memo, const date_coding *coding, int64_t dates)
{
    enum { MOST_SLOTS = 1 << 15, DATES_FOR_A_SLOT = 16 };
    double wanted = MIN((coding->last - coding->first) / DAY_SECONDS + 2, (double)dates / DATES_FOR_A_SLOT);
    *memo = (date_memo){.slot_count = 1, .width = date_feature_count(coding)};
    while ((double)memo->slot_count < wanted && memo->slot_count < MOST_SLOTS)
        memo->slot_count *= 2;
}

void date_memo_free(date_memo *memo)
{
    free(memo->slots);
    *memo = (date_memo){0};
}

/* Its memory is taken at the first use. */
static bool has_slots(date_memo *memo)
{
    if (!memo->slots && memo->slot_count) {
        memo->slots = allocate(memo->slot_count, memo->width * sizeof *memo->slots, &(error){0});
        for (size_t k = 0; memo->slots && k < memo->slot_count; k++)
            memo->slots[k * memo->width] = NAN;
    }
    return memo->slots;
}

void date_memo_features(date_memo *memo, const date_coding *coding, double seconds, double *out)
{
    static const double BEFORE_YEAR_1 = -6.22e10, AFTER_YEAR_9999 = 2.54e11;
    if (seconds < BEFORE_YEAR_1 || seconds > AFTER_YEAR_9999) {
        *out = NAN;
        return;
    }
    if (isnan(seconds) || !has_slots(memo)) {
        date_features(coding, seconds, out);
        return;
    }
    double day = floor(seconds / DAY_SECONDS);
    double *slot = memo->slots + ((size_t)(int64_t)day & (memo->slot_count - 1)) * memo->width;
    if (*slot != day) {
        date_features(coding, day * DAY_SECONDS, slot);
        *slot = day;
    }
    memcpy(out, slot, memo->width * sizeof *out);
    *out = trend_at(coding, seconds);
    if (seconds != day * DAY_SECONDS)
        write_waves(coding, CYCLE_DAY, seconds, out + memo->width - 2 * (size_t)coding->harmonics[CYCLE_DAY]);
}

easgd_status date_feature_names(const date_coding *coding, const char *column, text_list *out, error *err)
{
    text_list_take(out, text_format(err, "%s:trend", column), err);
    for (date_cycle cycle = 0; cycle < DATE_CYCLES; cycle++)
        for (int k = 0; k < 2 * coding->harmonics[cycle]; k++)
            text_list_take(out,
                           text_format(err, "%s:%s_%s%.0d", column, date_cycle_names[cycle],
                                       k % 2 ? "cos" : "sin", k < 2 ? 0 : k / 2 + 1),
                           err);
    return err->status;
}

#define CODING_LAYOUT(real) "{s{ss ss si ss sb sb s" real " s" real "} s{sb si s" real " s{si si si si}}}"

json_t *date_coding_to_json(const date_coding *coding)
{
    const int *harmonics = coding->harmonics;
    return json_pack(CODING_LAYOUT("f"), "date_reading", "order", date_order_names[coding->order],
                     "separators", coding->separators, "first_year", coding->first_year, "numbers",
                     date_number_names[coding->numbers], "monthly", coding->monthly, "zoned", coding->zoned,
                     "last", coding->last, "fill", coding->fill, "date_features", "clock_only",
                     coding->clock_only, "offset", coding->offset, "first", coding->first, "harmonics",
                     "year", harmonics[CYCLE_YEAR], "month", harmonics[CYCLE_MONTH], "week",
                     harmonics[CYCLE_WEEK], "day", harmonics[CYCLE_DAY]);
}

json_t *date_coding_describe(const date_coding *coding)
{
    char first[CALENDAR_TEXT_SIZE], last[CALENDAR_TEXT_SIZE];
    json_t *cycles = json_array();
    for (date_cycle cycle = 0; cycle < DATE_CYCLES; cycle++)
        if (coding->harmonics[cycle])
            json_array_append_new(cycles, json_string(date_cycle_names[cycle]));
    return json_pack("{ss ss so ss*}", "first", calendar_text(coding->first, coding->clock_only, first),
                     "last", calendar_text(coding->last, coding->clock_only, last), "cycles", cycles, "order",
                     coding->order ? date_order_names[coding->order] : NULL);
}

bool date_coding_from_json(json_t *stored, date_coding *out)
{
    const char *order, *separators, *numbers;
    int monthly, zoned, clock_only, *harmonics = out->harmonics;
    if (json_unpack(stored, CODING_LAYOUT("F"), "date_reading", "order", &order, "separators", &separators,
                    "first_year", &out->first_year, "numbers", &numbers, "monthly", &monthly, "zoned", &zoned,
                    "last", &out->last, "fill", &out->fill, "date_features", "clock_only", &clock_only,
                    "offset", &out->offset, "first", &out->first, "harmonics", "year", &harmonics[CYCLE_YEAR],
                    "month", &harmonics[CYCLE_MONTH], "week", &harmonics[CYCLE_WEEK], "day",
                    &harmonics[CYCLE_DAY]))
        return false;
    out->order = (date_order)text_find(date_order_names, DATE_ORDERS, order);
    out->numbers = (date_numbers)text_find(date_number_names, DATE_NUMBER_KINDS, numbers);
    snprintf(out->separators, sizeof out->separators, "%s", separators);
    out->monthly = monthly;
    out->zoned = zoned;
    out->clock_only = clock_only;
    for (date_cycle cycle = 0; cycle < DATE_CYCLES; cycle++)
        if (harmonics[cycle] < 0 || harmonics[cycle] > MOST_HARMONICS)
            return false;
    return out->order < DATE_ORDERS && out->numbers < DATE_NUMBER_KINDS && out->first_year >= 0 &&
           out->first_year < 3000 && out->offset > -DAY_SECONDS && out->offset < DAY_SECONDS &&
           fabs(out->first) < 5e10 && fabs(out->last) < 5e10;
}
