/* The Gregorian calendar. Days and seconds count from the start of 1970, without leap seconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { DAY_SECONDS = 86400, CALENDAR_TEXT_SIZE = 64 };

typedef struct calendar_day {
    int year, month, day;
} calendar_day;

/* For years from 1 on. */
int64_t calendar_days(calendar_day date);
calendar_day calendar_day_at(int64_t days);
int calendar_month_days(int year, int month);

/* From 0 for Monday. */
static inline int calendar_weekday(int64_t days) { return (int)((days % 7 + 10) % 7); }

/* As 2020-01-05, with 13:30:00 after it unless it is midnight; or as that alone. Returns out. */
const char *calendar_text(double seconds, bool clock_only, char out[CALENDAR_TEXT_SIZE]);
