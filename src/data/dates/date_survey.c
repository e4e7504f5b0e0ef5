/* Surveying dates, and choosing their order, their century and their cycles. */
#include "data/dates/date_survey.h"
#include "base/memory.h"
#include "base/random.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char all_separators[SEPARATORS_SIZE] = "/-. ";

/* Years of two digits are taken to centre on one of the hundred from here. Later dates need a margin at both
 * ends of that window. */
enum { EARLIEST_MIDDLE_YEAR = 1940, WIDEST_WINDOW_YEARS = 90 };

/* Different dates for each feature: enough to determine a cycle, and enough for its finer shape not to be
 * noise. */
enum { DATES_PER_FEATURE = 2, DATES_PER_DETAIL = 10 };

static const struct cycle_rule {
    date_cycle cycle;
    double days;
    int phases, most_harmonics;
    bool detail; /* even its first harmonic */
} cycle_rules[] = {{CYCLE_DAY, 1, 24, 2, false},
                   {CYCLE_YEAR, 365, 12, 2, false},
                   {CYCLE_WEEK, 7, 7, MOST_HARMONICS, false},
                   {CYCLE_MONTH, 30, 31, 1, true}};

static void set_bit(uint64_t *words, uint64_t bit) { words[bit / 64] |= 1ULL << bit % 64; }
static bool has_year(const date_extent *dates, int year)
{
    return dates->short_years[year % 100 / 64] >> year % 100 % 64 & 1;
}

static void add_range(date_extent *dates, double first, double last, int64_t count)
{
    dates->first = dates->count && dates->first < first ? dates->first : first;
    dates->last = dates->count && dates->last > last ? dates->last : last;
    dates->count += count;
}

/* Returns the date's seconds, or NaN if it has none in this order. */
static double add_date(date_extent *dates, const written_date *date, date_order order, int first_year,
                       int64_t uses)
{
    double seconds = date_seconds(date, order, first_year), instant = seconds - date->offset;
    if (isnan(seconds))
        return seconds;
    int64_t days = (int64_t)floor(seconds / DAY_SECONDS),
            clock = (int64_t)floor(seconds) - days * DAY_SECONDS;
    calendar_day day = calendar_day_at(days);
    add_range(dates, instant, instant, uses);
    dates->day_sum += days * uses;
    dates->clock_sum += (clock - date->offset) * uses;
    dates->phases[CYCLE_YEAR] |= 1U << (day.month - 1);
    dates->phases[CYCLE_MONTH] |= 1U << (day.day - 1);
    dates->phases[CYCLE_WEEK] |= 1U << calendar_weekday(days);
    dates->phases[CYCLE_DAY] |= 1U << MIN(MAX(clock, 0) / 3600, 23);
    if (date->short_year)
        set_bit(dates->short_years, (uint64_t)date_written_year(date, order));
    set_bit(dates->sketch, random_mix((uint64_t)(int64_t)instant) % (64 * (uint64_t)SKETCH_WORDS));
    return seconds;
}

static void add_zone(date_survey *seen, int offset, int64_t uses)
{
    seen->largest_offset =
        seen->zoned && (!uses || seen->largest_offset > offset) ? seen->largest_offset : offset;
    seen->zoned += uses;
}

/* False if no order gives a date. */
static bool add_open_date(date_survey *seen, const written_date *date, const char *text, size_t length,
                          int first_year, int64_t uses)
{
    double dmy = add_date(&seen->orders[ORDER_DMY], date, ORDER_DMY, first_year, uses),
           mdy = add_date(&seen->orders[ORDER_MDY], date, ORDER_MDY, first_year, uses),
           ymd =
               date->may_be_ymd ? add_date(&seen->orders[ORDER_YMD], date, ORDER_YMD, first_year, uses) : NAN;
    if (isnan(dmy) && isnan(mdy) && isnan(ymd))
        return false;
    bool two_way = !isnan(dmy) && !isnan(mdy) && dmy != mdy;
    if (!seen->open || (two_way && !seen->two_way))
        snprintf(seen->example, sizeof seen->example, "%.*s", (int)length, text);
    seen->open += uses;
    seen->two_way += two_way * uses;
    seen->separators |= 1U << (strchr(all_separators, date->separator) - all_separators);
    return true;
}

void date_survey_text(date_survey *seen, const written_date *date, const char *text, size_t length,
                      int first_year, int64_t uses)
{
    if (date->form != FORM_BLANK &&
        (date->separator
             ? !add_open_date(seen, date, text, length, first_year, uses)
             : isnan(add_date(&seen->orders[ORDER_UNKNOWN], date, ORDER_UNKNOWN, first_year, uses))))
        return;
    seen->forms[date->form] += uses;
    seen->short_months += (date->form == FORM_MONTH && date->short_year) * uses;
    seen->timed += date->timed * uses;
    if (date->zoned)
        add_zone(seen, date->offset, uses);
}

void date_survey_number(date_survey *seen, double value, date_watch watch, int64_t uses)
{
    /* SAS, Stata and R count days too, and have not reached these. */
    bool any = false, asked = watch == WATCH_ASKED,
         serial = watch == WATCH_SERIALS && value >= 30000 && value < 55000;
    for (date_numbers kind = DATES_IN_YYYY; kind < DATE_NUMBER_KINDS; kind++) {
        written_date date;
        if ((asked || (kind == DATES_IN_SERIAL ? serial : kind != DATES_IN_YYYY)) &&
            date_from_number(value, kind, asked, &date))
            any |= !isnan(add_date(&seen->numbers[kind], &date, ORDER_UNKNOWN, 0, uses));
    }
    seen->plain_numbers |= !any;
}

static void add_extent(date_extent *dates, const date_extent *more)
{
    if (!more->count)
        return;
    add_range(dates, more->first, more->last, more->count);
    dates->day_sum += more->day_sum;
    dates->clock_sum += more->clock_sum;
    for (size_t k = 0; k < DATE_CYCLES; k++)
        dates->phases[k] |= more->phases[k];
    for (size_t k = 0; k < COUNT_OF(more->short_years); k++)
        dates->short_years[k] |= more->short_years[k];
    for (size_t k = 0; k < SKETCH_WORDS; k++)
        dates->sketch[k] |= more->sketch[k];
}

void date_survey_add(date_survey *seen, const date_survey *more)
{
    if (!seen->open || (more->two_way && !seen->two_way))
        memcpy(seen->example, more->example, sizeof seen->example);
    for (size_t k = 0; k < DATE_ORDERS; k++)
        add_extent(&seen->orders[k], &more->orders[k]);
    for (size_t k = 0; k < DATE_NUMBER_KINDS; k++)
        add_extent(&seen->numbers[k], &more->numbers[k]);
    for (size_t k = 0; k < COUNT_OF(seen->forms); k++)
        seen->forms[k] += more->forms[k];
    seen->open += more->open;
    seen->two_way += more->two_way;
    seen->short_months += more->short_months;
    seen->timed += more->timed;
    add_zone(seen, more->largest_offset, more->zoned);
    seen->separators |= more->separators;
    seen->plain_numbers |= more->plain_numbers;
}

static date_numbers likeliest_numbers(const date_survey *seen)
{
    date_numbers best = DATES_IN_TEXT;
    for (date_numbers kind = DATES_IN_YYYY; kind < DATE_NUMBER_KINDS; kind++)
        best = seen->numbers[kind].count > seen->numbers[best].count ? kind : best;
    return best;
}

/* Whether Jan-20 and its like have years. Days would be in one month, or nearly all of 1 to 31, or have gaps.
 */
static bool has_years_after_months(const date_extent *dates)
{
    uint64_t low = dates->short_years[0], run = low ? low >> __builtin_ctzll(low) : 0;
    return dates->short_years[1] || low >> 32 || low & 1 ||
           (!(run & (run + 1)) && run < 1 << 27 && __builtin_popcount(dates->phases[CYCLE_YEAR]) > 1);
}

/* Codes, scores and durations can look like months or times, so every cell must then be one. */
bool date_survey_finds_dates(const date_survey *seen, int64_t numbers, int64_t texts)
{
    const int64_t *forms = seen->forms;
    int64_t cells = numbers + texts - forms[FORM_BLANK],
            numbered = seen->numbers[likeliest_numbers(seen)].count;
    if (2 * (forms[FORM_DAY] + (numbered == numbers ? numbered : 0)) > cells)
        return true;
    if (seen->short_months && !has_years_after_months(&seen->orders[ORDER_UNKNOWN]))
        return false;
    return cells && (forms[FORM_CLOCK] == cells || forms[FORM_DAY] + forms[FORM_MONTH] == cells);
}

static double span_with(const date_extent *dates, const date_coding *trained)
{
    return trained ? fmax(dates->last, trained->last) - fmin(dates->first, trained->first)
                   : dates->last - dates->first;
}

/* Most dates such as 24/05/20 could start with their year. Taking days for years scatters them over three
 * decades, so that order is a rival only where it gathers them. */
date_order date_survey_order(const date_survey *seen, const date_coding *trained, bool *ambiguous)
{
    const date_extent *orders = seen->orders, *ymd = &orders[ORDER_YMD];
    date_order best = orders[ORDER_MDY].count > orders[ORDER_DMY].count ? ORDER_MDY : ORDER_DMY;
    bool tied = orders[ORDER_MDY].count == orders[ORDER_DMY].count,
         rival = seen->open && ymd->count >= orders[best].count &&
                 span_with(ymd, trained) < span_with(&orders[best], trained);
    *ambiguous = false;
    if (rival && ymd->count > orders[best].count)
        return ORDER_YMD;
    *ambiguous = rival || (tied && seen->two_way && orders[best].count == seen->open);
    if (*ambiguous || (tied && orders[best].count == seen->open))
        return ORDER_UNKNOWN;
    return orders[best].count ? best : ORDER_YMD;
}

easgd_status date_survey_refuse_order(const date_survey *seen, const char *column, const char *remedy,
                                      error *err)
{
    char options[80] = "";
    size_t length = 0;
    for (date_order order = ORDER_DMY; order < DATE_ORDERS; order++)
        if (seen->orders[order].count == seen->open)
            length += (size_t)snprintf(options + length, sizeof options - length, "%s--date-order %s",
                                       length ? " or " : "give ", date_order_names[order]);
    bool day_or_month = seen->two_way && seen->orders[ORDER_DMY].count == seen->orders[ORDER_MDY].count;
    return fail(err, EASGD_ERR_INPUT, "column '%s': %s cannot be told apart in dates such as '%s'; %s",
                column, day_or_month ? "day and month" : "day and year", seen->example,
                remedy ? remedy : options);
}

bool date_survey_settle_order(const date_survey *seen, date_order given, bool trained, date_coding *coding)
{
    char own[SEPARATORS_SIZE] = "";
    for (size_t k = 0, length = 0; all_separators[k]; k++)
        if (seen->separators >> k & 1)
            own[length++] = all_separators[k];
    bool ambiguous = false,
         kept = trained && coding->order && !given && !own[strspn(own, coding->separators)];
    if (!seen->open || kept)
        return true;
    coding->order = given ? given : date_survey_order(seen, trained ? coding : NULL, &ambiguous);
    memcpy(coding->separators, own, sizeof own);
    return !ambiguous;
}

/* The years of two digits start after the longest run that none of them has. Returns the first, or 0 if the
 * window from `first_year` gives them all the same centuries. */
static int find_first_year(const date_extent *dates, int first_year)
{
    int start = 0, longest = -1;
    for (int year = 0, gap = 0; year < 200; year++) {
        bool used = has_year(dates, year);
        if (used && year >= 100 && gap > longest) {
            start = year % 100;
            longest = gap;
        }
        gap = used ? 0 : gap + 1;
    }
    int span = 99 - longest, middle = start + span / 2,
        first = EARLIEST_MIDDLE_YEAR + (middle + 100 - EARLIEST_MIDDLE_YEAR % 100) % 100 - span / 2;
    return longest < 0 || (first >= first_year && first + span < first_year + 100) ? 0 : first;
}

/* From the share of the bits that no hash has set. */
static double count_different(const date_extent *dates)
{
    double bits = 64.0 * SKETCH_WORDS, unset = bits;
    for (size_t k = 0; k < SKETCH_WORDS; k++)
        unset -= __builtin_popcountll(dates->sketch[k]);
    return fmin((double)dates->count, -bits * log(fmax(unset, 1) / bits));
}

/* The share of the cycle that the shortest arc through these phases takes. */
static double arc_of(uint32_t phases, int count)
{
    int longest = 0;
    for (int k = 0, gap = 0; k < 2 * count; k++) {
        gap = phases >> k % count & 1 ? 0 : gap + 1;
        longest = MAX(longest, gap);
    }
    return (double)(count - 1 - longest) / count;
}

/* A cycle that the dates do not go round is confounded with the trend, and one whose phases they do not
 * spread over is guesswork at the others. */
static bool shows_harmonic(const date_extent *dates, const struct cycle_rule *rule, int harmonic,
                           bool clock_only)
{
    int phases = __builtin_popcount(dates->phases[rule->cycle]),
        month_days = __builtin_popcount(dates->phases[CYCLE_MONTH]);
    double turns = (dates->last - dates->first) / DAY_SECONDS / rule->days,
           arc = arc_of(dates->phases[rule->cycle], rule->phases);
    /* The starts or ends of months fall on any weekday, and say nothing of the week. */
    if ((clock_only && rule->cycle != CYCLE_DAY) || (rule->cycle == CYCLE_WEEK && month_days < 7))
        return false;
    if (harmonic == 1 && !rule->detail)
        return (clock_only || turns >= 1 - 1.1 / rule->phases) && arc >= 0.25;
    return (clock_only || turns >= 2) && arc >= 0.75 && phases > (rule->detail ? 27 : 2 * harmonic);
}

static void choose_cycles(const date_extent *dates, date_coding *coding)
{
    double different = count_different(dates), features = 1;
    for (int harmonic = 1; harmonic <= MOST_HARMONICS; harmonic++)
        for (const struct cycle_rule *rule = cycle_rules; rule < cycle_rules + COUNT_OF(cycle_rules);
             rule++) {
            double needed =
                (features + 2) * (harmonic > 1 || rule->detail ? DATES_PER_DETAIL : DATES_PER_FEATURE);
            if (coding->harmonics[rule->cycle] == harmonic - 1 && harmonic <= rule->most_harmonics &&
                different >= needed && shows_harmonic(dates, rule, harmonic, coding->clock_only)) {
                coding->harmonics[rule->cycle]++;
                features += 2;
            }
        }
}

static int year_at(double seconds) { return calendar_day_at((int64_t)floor(seconds / DAY_SECONDS)).year; }

bool date_survey_decide(const date_survey *seen, date_coding *coding)
{
    date_extent dates = seen->orders[ORDER_UNKNOWN];
    date_numbers numbers = likeliest_numbers(seen);
    add_extent(&dates, &seen->orders[coding->order ? coding->order : ORDER_DMY]);
    add_extent(&dates, &seen->numbers[numbers]);
    int first_year = coding->first_year == USUAL_FIRST_YEAR ? find_first_year(&dates, USUAL_FIRST_YEAR) : 0;
    if (first_year) {
        coding->first_year = first_year;
        return false;
    }
    double count = (double)MAX(dates.count, 1),
           mean = ((double)dates.day_sum * DAY_SECONDS + (double)dates.clock_sum) / count;
    coding->numbers = numbers;
    coding->clock_only = 2 * seen->forms[FORM_CLOCK] > dates.count;
    coding->monthly = dates.phases[CYCLE_MONTH] == 1;
    coding->zoned = seen->zoned || numbers >= DATES_IN_SECONDS;
    /* On the clock that is furthest ahead, no midnight slips into the day before. */
    coding->offset = seen->largest_offset;
    coding->first = dates.first + coding->offset;
    coding->last = dates.last + coding->offset;
    coding->fill = (mean - dates.first) / DAY_SECONDS;
    int first = year_at(coding->first), last = year_at(coding->last);
    if (last - first <= WIDEST_WINDOW_YEARS)
        coding->first_year = (first + last) / 2 - 49;
    else if (!dates.short_years[0] && !dates.short_years[1])
        coding->first_year = 0;
    choose_cycles(&dates, coding);
    return true;
}
