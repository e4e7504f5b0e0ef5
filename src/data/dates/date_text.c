/* The grammar of dates: [weekday] day [time [zone]], where a day is up to three numbers or names. strptime
 * would need each spelling listed and tried in turn, and follows the locale. */
#include "data/dates/date_text.h"
#include "base/memory.h"
#include "data/dates/date_names.h"
#include "data/decimal.h"
#include <math.h>
#include <strings.h>

enum { LONGEST_DATE = 80, FIRST_YEAR = 1000, LAST_YEAR = 2999, SERIAL_OF_1970 = 25569 };

/* The names that have one usual meaning. */
static const struct named_zone {
    const char *name;
    int hours;
} named_zones[] = {{"z", 0},    {"utc", 0},  {"gmt", 0},  {"est", -5}, {"edt", -4}, {"cst", -6},
                   {"cdt", -5}, {"mst", -7}, {"mdt", -6}, {"pst", -8}, {"pdt", -7}, {"cet", 1},
                   {"cest", 2}, {"bst", 1},  {"eet", 2},  {"eest", 3}, {"jst", 9}};

typedef struct date_cursor {
    const char *at, *end;
} date_cursor;

/* A number, or the name of a month, which has no digits. */
typedef struct date_part {
    int value, digits;
} date_part;

static char peek(const date_cursor *text, ptrdiff_t ahead)
{
    return (char)(ahead < text->end - text->at ? text->at[ahead] : 0);
}

static bool take_char(date_cursor *text, char wanted)
{
    bool found = peek(text, 0) == wanted;
    text->at += found;
    return found;
}

/* In either case. */
static bool take_text(date_cursor *text, const char *wanted)
{
    size_t length = strlen(wanted);
    bool found = (peek(text, 0) | 0x20) == (*wanted | 0x20) && length <= (size_t)(text->end - text->at) &&
                 !strncasecmp(text->at, wanted, length);
    text->at += found ? length : 0;
    return found;
}

/* Also the no-break spaces that come before AM and PM. */
static void take_blanks(date_cursor *text)
{
    while (take_char(text, ' ') ||
           (peek(text, 0) & 0x80 && (take_text(text, "\u202f") || take_text(text, "\xc2\xa0"))))
        continue;
}

static date_part take_digits(date_cursor *text, int most)
{
    date_part out = {0};
    for (; out.digits < most && is_digit(peek(text, 0)); out.digits++)
        out.value = 10 * out.value + (*text->at++ - '0');
    return out;
}

static size_t word_length(const date_cursor *text)
{
    ptrdiff_t length = 0;
    for (char c; (c = peek(text, length), (unsigned)((c | 0x20) - 'a') < 26 || c == '\xc3');)
        length += c == '\xc3' && peek(text, length + 1) ? 2 : 1;
    return (size_t)length;
}

static int take_name(date_cursor *text, int (*number_of)(const char *, size_t))
{
    size_t length = word_length(text);
    int found = number_of(text->at, length);
    text->at += found ? length : 0;
    return found;
}

static bool take_part(date_cursor *text, date_part *out)
{
    *out = take_digits(text, 8);
    if (!out->digits)
        return (out->value = take_name(text, month_named)) != 0;
    if (out->digits <= 2 && word_length(text) == 2)
        (void)(take_text(text, "st") || take_text(text, "nd") || take_text(text, "rd") ||
               take_text(text, "th") || take_text(text, "er"));
    return true;
}

/* Returns the mark, a blank if there are only blanks and commas, or 0. The signs for year, month and day in
 * Chinese and Japanese count as a dash. */
static char take_separator(date_cursor *text)
{
    const char *start = text->at;
    char mark = peek(text, 0);
    if (mark == '-' || mark == '/' || mark == '.')
        text->at++;
    else if (mark & 0x80 &&
             (take_text(text, "\u5e74") || take_text(text, "\u6708") || take_text(text, "\u65e5")))
        mark = '-';
    else
        mark = 0;
    if (!is_digit(peek(text, 0))) {
        take_char(text, ',');
        take_blanks(text);
        (void)(take_text(text, "of ") || take_text(text, "de ") || take_char(text, '\''));
    }
    return (char)(!mark && text->at > start ? ' ' : mark);
}

static bool starts_clock(date_cursor text)
{
    date_part hour = take_digits(&text, 2);
    return hour.digits && peek(&text, 0) == ':';
}

/* 1 for AM, 2 for PM, or 0. */
static int take_half_day(date_cursor *text)
{
    date_cursor rest = *text;
    take_blanks(&rest);
    int half = take_text(&rest, "am") || take_text(&rest, "a.m.")   ? 1
               : take_text(&rest, "pm") || take_text(&rest, "p.m.") ? 2
                                                                    : 0;
    *text = half ? rest : *text;
    return half;
}

static double take_fraction(date_cursor *text)
{
    if ((peek(text, 0) != '.' && peek(text, 0) != ',') || !is_digit(peek(text, 1)))
        return 0;
    text->at++;
    date_part fraction = take_digits(text, 9);
    while (take_digits(text, 9).digits)
        continue;
    return fraction.value / decimal_exact_powers[fraction.digits];
}

/* After a day, a time may also be 1330, 13.30 or 1 PM, and after a T an hour alone. */
static bool take_clock(date_cursor *text, bool after_t, written_date *out)
{
    date_part hour = take_digits(text, 2), rest[2] = {{0}};
    char mark = peek(text, 0);
    bool marked = mark == ':' || mark == '.';
    for (int k = 0; k < 2 && (marked ? peek(text, 0) == mark : is_digit(peek(text, 0))); k++) {
        text->at += marked;
        if ((rest[k] = take_digits(text, 2)).digits != 2)
            return false;
    }
    double fraction = rest[1].digits ? take_fraction(text) : 0;
    int half = text->at < text->end ? take_half_day(text) : 0;
    if (!hour.digits || (!rest[0].digits && !half && !after_t) || (half && hour.value > 12) ||
        rest[0].value > 59 || rest[1].value > 60)
        return false;
    int hours = half ? hour.value % 12 + 12 * (half - 1) : hour.value;
    out->clock = 3600 * hours + 60 * rest[0].value + rest[1].value + fraction;
    out->timed = true;
    return hours < 24 || out->clock == DAY_SECONDS;
}

static bool take_offset(date_cursor *text, written_date *out)
{
    int sign = take_char(text, '+') ? 1 : take_char(text, '-') ? -1 : 0;
    if (!sign)
        return true;
    date_part hours = take_digits(text, 2);
    bool marked = take_char(text, ':');
    date_part minutes = take_digits(text, 2);
    out->zoned = true;
    out->offset = sign * (3600 * hours.value + 60 * minutes.value);
    /* A name after the offset adds nothing: +0100 CET, (Central European Time) or [Europe/Paris]. */
    take_blanks(text);
    if ((peek(text, 0) == '(' && text->end[-1] == ')') || (peek(text, 0) == '[' && text->end[-1] == ']'))
        text->at = text->end;
    size_t name = word_length(text);
    text->at += name >= 3 ? name : 0;
    return hours.digits && hours.value <= 14 && minutes.value < 60 &&
           (minutes.digits == 2 || (!minutes.digits && !marked));
}

static bool take_zone(date_cursor *text, written_date *out)
{
    take_blanks(text);
    size_t length = word_length(text);
    for (size_t i = 0; length && !out->zoned && i < COUNT_OF(named_zones); i++)
        if (strlen(named_zones[i].name) == length && take_text(text, named_zones[i].name)) {
            out->zoned = true;
            out->offset = 3600 * named_zones[i].hours;
        }
    return out->offset || take_offset(text, out);
}

static bool is_small(date_part part) { return part.digits == 1 || part.digits == 2; }

static bool set_day(written_date *out, date_part day, date_part month, date_part year)
{
    out->fields[0] = day.value;
    out->fields[1] = month.value;
    out->fields[2] = year.value;
    out->short_year = year.digits == 2;
    if (year.digits == 4 && ((year.value == 9999 && month.value + day.value == 12 + 31) ||
                             (year.value <= 1 && month.value == year.value && day.value == year.value)))
        out->form = FORM_BLANK;
    return is_small(day) && month.digits <= 2 && (year.digits == 2 || year.digits == 4);
}

static bool set_month(written_date *out, date_part month, date_part year)
{
    out->form = FORM_MONTH;
    return set_day(out, (date_part){1, 1}, month, year);
}

static bool arrange_two(const date_part *parts, char mark, written_date *out)
{
    bool year_first = parts[0].digits == 4, named = !parts[year_first].digits;
    /* 2020 01 and 1.2020 are other things, and Jan 20 is a day. */
    if (named ? parts[1].digits == 2 && mark != '-'
              : (mark != '-' && mark != '/') || parts[!year_first].digits != 4)
        return false;
    return set_month(out, parts[year_first], parts[!year_first]);
}

static bool arrange_three(const date_part *parts, const char *marks, written_date *out)
{
    bool named = !parts[0].digits || !parts[1].digits;
    if (!named && (marks[0] != marks[1] || (marks[0] == ' ' && parts[0].digits + parts[2].digits < 5)))
        return false;
    if (parts[0].digits == 4)
        return set_day(out, parts[2], parts[1], parts[0]);
    if (!parts[0].digits)
        return set_day(out, parts[1], parts[0], parts[2]);
    out->separator = (char)(named ? 0 : marks[0]);
    out->may_be_ymd = !named && parts[0].digits == 2 && parts[2].digits == 2;
    return set_day(out, parts[0], parts[1], parts[2]);
}

/* 2020-W05 or 2020-W05-3. The first week of a year has its 4 January. */
static bool take_week(date_cursor *text, date_part year, written_date *out)
{
    date_part week = take_digits(text, 2), day = {1, 1};
    if (take_char(text, '-') || is_digit(peek(text, 0)))
        day = take_digits(text, 1);
    if (year.value < FIRST_YEAR || week.digits != 2 || day.value < 1 || day.value > 7)
        return false;
    int64_t fourth = calendar_days((calendar_day){year.value, 1, 4}),
            monday = fourth - calendar_weekday(fourth) + 7 * (int64_t)(week.value - 1);
    calendar_day date = calendar_day_at(monday + day.value - 1);
    return calendar_day_at(monday + 3).year == year.value &&
           set_day(out, (date_part){date.day, 2}, (date_part){date.month, 2}, (date_part){date.year, 4});
}

/* The first month of Q1 to Q4, or nothing. */
static date_part take_quarter(date_cursor *text)
{
    char digit = peek(text, 1);
    if ((peek(text, 0) | 0x20) != 'q' || digit < '1' || digit > '4')
        return (date_part){0};
    text->at += 2;
    return (date_part){3 * (digit - '1') + 1, 2};
}

static bool take_day(date_cursor *text, written_date *out)
{
    date_part parts[3], quarter = take_quarter(text);
    if (quarter.digits) {
        take_separator(text);
        return (parts[0] = take_digits(text, 4)).digits == 4 && set_month(out, quarter, parts[0]);
    }
    if (!take_part(text, &parts[0]))
        return false;
    if (parts[0].digits == 8) {
        int all = parts[0].value;
        return set_day(out, (date_part){all % 100, 2}, (date_part){all / 100 % 100, 2},
                       (date_part){all / 10000, 4});
    }
    char marks[2] = {take_separator(text)};
    if (parts[0].digits == 4 && (quarter = take_quarter(text)).digits)
        return set_month(out, quarter, parts[0]);
    if (parts[0].digits == 4 && take_char(text, 'W'))
        return take_week(text, parts[0], out);
    if (!take_part(text, &parts[1]))
        return false;
    marks[1] = take_separator(text);
    if (text->at == text->end)
        return arrange_two(parts, marks[0], out);
    /* As C's asctime has it: Jan 5 13:30:00 2020. */
    if (!parts[0].digits && marks[1] == ' ' && starts_clock(*text) &&
        (out->timed || !take_clock(text, false, out) || !take_zone(text, out)))
        return false;
    take_blanks(text);
    return take_part(text, &parts[2]) && arrange_three(parts, marks, out);
}

/* What follows the day. */
static bool take_time(date_cursor *text, written_date *out)
{
    bool after_t = take_char(text, 'T') || take_char(text, 't');
    if (!after_t && !take_char(text, ':') && !take_char(text, '_') && !take_separator(text))
        return false;
    if (!after_t && text->at == text->end)
        return true;
    (void)(take_text(text, "at ") || take_text(text, "- "));
    return !out->timed && out->form != FORM_MONTH && take_clock(text, after_t, out) && take_zone(text, out);
}

bool date_parse(const char *text, size_t length, written_date *out)
{
    date_cursor rest = {text, text + length};
    *out = (written_date){.form = length == 3 && !memcmp(text, "NaT", 3) ? FORM_BLANK : FORM_DAY};
    if (length < 4 || length > LONGEST_DATE)
        return out->form == FORM_BLANK;
    if (!is_digit(*text) && (out->weekday = take_name(&rest, weekday_named)))
        take_separator(&rest);
    if (starts_clock(rest)) {
        if (!take_clock(&rest, false, out))
            return false;
        /* No offset here, since 13:00-14:00 is a range. */
        out->zoned = take_char(&rest, 'Z');
        if (rest.at == rest.end) {
            out->form = FORM_CLOCK;
            return !out->weekday;
        }
        if (take_separator(&rest) != ' ')
            return false;
    }
    return take_day(&rest, out) && (rest.at == rest.end || (take_time(&rest, out) && rest.at == rest.end));
}

static bool from_digits(double value, int pairs, written_date *out)
{
    double scale = decimal_exact_powers[2 * pairs];
    if (!(value >= 1800 * scale && value < 2200 * scale) || value != floor(value))
        return false;
    int parts[5] = {1, 1};
    int64_t rest = (int64_t)value;
    for (int k = pairs; k--; rest /= 100)
        parts[k] = (int)(rest % 100);
    *out = (written_date){.form = pairs < 2 ? FORM_MONTH : FORM_DAY,
                          .fields = {parts[1], parts[0], (int)rest},
                          .timed = pairs > 2,
                          .clock = 3600 * parts[2] + 60 * parts[3] + parts[4]};
    return parts[2] < 24 && parts[3] < 60 && parts[4] < 60 && !isnan(date_seconds(out, ORDER_UNKNOWN, 0));
}

bool date_from_number(double value, date_numbers kind, bool any_era, written_date *out)
{
    if (kind < DATES_IN_SERIAL)
        return kind != DATES_IN_TEXT && from_digits(value, (int)kind - DATES_IN_YYYY, out);
    bool serial = kind == DATES_IN_SERIAL;
    /* A serial number is rounded to the second, or 13:00 would fall just short of its hour. */
    double seconds = serial ? round((value - SERIAL_OF_1970) * DAY_SECONDS)
                            : value / decimal_exact_powers[3 * (kind - DATES_IN_SECONDS)];
    if (!(serial    ? value >= 3000 && value < 80000
          : any_era ? fabs(seconds) < 1e10
                    : seconds >= 1e8 && seconds < 4.1e9))
        return false;
    double days = floor(seconds / DAY_SECONDS);
    calendar_day date = calendar_day_at((int64_t)days);
    *out = (written_date){.fields = {date.day, date.month, date.year},
                          .timed = !serial || seconds != days * DAY_SECONDS,
                          .zoned = !serial,
                          .clock = seconds - days * DAY_SECONDS};
    return true;
}

int date_written_year(const written_date *date, date_order order)
{
    return date->fields[date->separator && order == ORDER_YMD ? 0 : 2];
}

double date_seconds(const written_date *date, date_order order, int first_year)
{
    const int *fields = date->fields;
    if (date->form == FORM_CLOCK || date->form == FORM_BLANK)
        return date->form == FORM_CLOCK ? date->clock : NAN;
    calendar_day day = {date_written_year(date, order), fields[1], fields[0]};
    if (date->separator && order == ORDER_MDY)
        day = (calendar_day){day.year, fields[0], fields[1]};
    else if (date->separator && order == ORDER_YMD)
        day.day = date->may_be_ymd ? fields[2] : 0;
    else if (date->separator && order == ORDER_UNKNOWN && day.day != day.month)
        return NAN;
    if (date->short_year)
        day.year = first_year + (day.year + 100 - first_year % 100) % 100;
    if (day.year < FIRST_YEAR || day.year > LAST_YEAR || day.month < 1 || day.month > 12 || day.day < 1 ||
        day.day > calendar_month_days(day.year, day.month))
        return NAN;
    int64_t days = calendar_days(day);
    if (date->weekday && !date->short_year && calendar_weekday(days) != date->weekday - 1)
        return NAN;
    return (double)days * DAY_SECONDS + date->clock;
}
