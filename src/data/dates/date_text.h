/* Dates and times as people and programs write them. */
#pragma once

#include "data/dates/calendar.h"
#include <stddef.h>

typedef enum date_order { ORDER_UNKNOWN, ORDER_DMY, ORDER_MDY, ORDER_YMD, DATE_ORDERS } date_order;

typedef enum date_form {
    FORM_DAY,   /* with or without a time */
    FORM_MONTH, /* or a quarter or a year: it stands for its first day */
    FORM_CLOCK, /* a time of day alone */
    FORM_BLANK, /* what databases write for no date: NaT, 0000-00-00, 0001-01-01 or 9999-12-31 */
} date_form;

/* The ways in which a number can be a date. Where several fit, the first is the likeliest. */
typedef enum date_numbers {
    DATES_IN_TEXT,
    DATES_IN_YYYY,
    DATES_IN_YYYYMM,
    DATES_IN_YYYYMMDD,
    DATES_IN_YYYYMMDDHH,
    DATES_IN_YYYYMMDDHHMM,
    DATES_IN_YYYYMMDDHHMMSS,
    DATES_IN_SERIAL, /* a spreadsheet's days since 1899-12-30 */
    DATES_IN_SECONDS,
    DATES_IN_MILLISECONDS,
    DATES_IN_MICROSECONDS,
    DATES_IN_NANOSECONDS,
    DATE_NUMBER_KINDS
} date_numbers;

/* What a text says, before the order of its numbers and its century are known. */
typedef struct written_date {
    date_form form;
    int fields[3];   /* day, month and year; but with a separator, as they were written */
    char separator;  /* of three numbers that could be in several orders, as in 5/1/20; otherwise 0 */
    bool short_year; /* of two digits */
    bool may_be_ymd; /* the first number has two digits, as the last has */
    bool timed, zoned;
    int weekday;  /* from 1 for Monday, or 0 if none is named */
    int offset;   /* seconds ahead of UTC */
    double clock; /* seconds since that day began */
} written_date;

/* Whether all of the text, which needs no padding, is spelled as a date or a time. It may yet name a day that
 * does not exist. */
bool date_parse(const char *text, size_t length, written_date *out);

/* Whether the number is a date of that kind. Unix times are from 1973 to 2100, where their size tells their
 * unit, unless `any_era`. */
bool date_from_number(double value, date_numbers kind, bool any_era, written_date *out);

/* The year as it was written. */
int date_written_year(const written_date *date, date_order order);

/* Seconds since 1970 on the date's own clock, or NaN if there is no such day. A year of two digits is among
 * the hundred from `first_year`. */
double date_seconds(const written_date *date, date_order order, int first_year);
