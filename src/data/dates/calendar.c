/* Counting days by arithmetic alone: timegm and gmtime take a lock for every cell of a column. */
#include "data/dates/calendar.h"
#include <math.h>
#include <stdio.h>

enum { DAYS_BEFORE_1970 = 719162, DAYS_IN_400_YEARS = 146097 };

static bool is_leap(int year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

/* The month may be 13, for the whole year. */
static int days_before_month(int year, int month)
{
    static const int common[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return common[month - 1] + ((month > 2) & is_leap(year));
}

int calendar_month_days(int year, int month)
{
    return days_before_month(year, month + 1) - days_before_month(year, month);
}

int64_t calendar_days(calendar_day date)
{
    int past = date.year - 1;
    return 365 * past + past / 4 - past / 100 + past / 400 - DAYS_BEFORE_1970 +
           days_before_month(date.year, date.month) + date.day - 1;
}

/* Each first guess is right or one short. */
calendar_day calendar_day_at(int64_t days)
{
    int year = 1 + (int)((days + DAYS_BEFORE_1970) * 400 / DAYS_IN_400_YEARS);
    year += calendar_days((calendar_day){year + 1, 1, 1}) <= days;
    int within = (int)(days - calendar_days((calendar_day){year, 1, 1})), month = 1 + within / 32;
    month += days_before_month(year, month + 1) <= within;
    return (calendar_day){year, month, within - days_before_month(year, month) + 1};
}

const char *calendar_text(double seconds, bool clock_only, char out[CALENDAR_TEXT_SIZE])
{
    double days = clock_only ? 0 : floor(seconds / DAY_SECONDS);
    calendar_day date = calendar_day_at((int64_t)days);
    int clock = (int)(seconds - days * DAY_SECONDS),
        length = clock_only
                     ? 0
                     : snprintf(out, CALENDAR_TEXT_SIZE, "%04d-%02d-%02d", date.year, date.month, date.day);
    if (clock || clock_only)
        snprintf(out + length, CALENDAR_TEXT_SIZE - (size_t)length, "%s%02d:%02d:%02d", length ? " " : "",
                 clock / 3600, clock / 60 % 60, clock % 60);
    return out;
}
