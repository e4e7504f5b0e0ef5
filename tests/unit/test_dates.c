/* Dates: the calendar against the C library's, every spelling, and what a survey decides. */
#include "base/memory.h"
#include "base/random.h"
#include "data/dates/date_survey.h"
#include "support/harness.h"
#include <math.h>
#include <time.h>

enum { SUNDAY = 1578182400 /* 2020-01-05 */, AFTERNOON = SUNDAY + 13 * 3600 + 30 * 60 };

static double instant_of(const char *text, date_order order)
{
    written_date date;
    return date_parse(text, strlen(text), &date) ? date_seconds(&date, order, USUAL_FIRST_YEAR) - date.offset
                                                 : NAN;
}

static const char *spell(const char *format, time_t seconds, char out[80])
{
    struct tm parts;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    strftime(out, 80, format, gmtime_r(&seconds, &parts));
#pragma GCC diagnostic pop
    return out;
}

START_TEST(the_calendar_is_that_of_the_c_library)
{
    for (int64_t days = -360000; days < 380000; days++) {
        struct tm parts;
        gmtime_r(&(time_t){days * DAY_SECONDS}, &parts);
        calendar_day date = calendar_day_at(days);
        if (date.year != parts.tm_year + 1900 || date.month != parts.tm_mon + 1 ||
            date.day != parts.tm_mday || calendar_days(date) != days ||
            calendar_weekday(days) != (parts.tm_wday + 6) % 7)
            ck_abort_msg("day %lld", (long long)days);
    }
}
END_TEST

static const struct {
    const char *format;
    date_order order;
    int grain; /* in seconds */
} formats[] = {
    {"%Y-%m-%d", 0, DAY_SECONDS},
    {"%Y-%m-%dT%H:%M:%SZ", 0, 1},
    {"%Y/%m/%d %H:%M", 0, 60},
    {"%Y%m%dT%H%M%S", 0, 1},
    {"%G-W%V-%u", 0, DAY_SECONDS},
    {"%-d/%-m/%Y", ORDER_DMY, DAY_SECONDS},
    {"%-m/%-d/%y %-I:%M:%S %p", ORDER_MDY, 1},
    {"%d.%m.%Y %H.%M", ORDER_DMY, 60},
    {"%y-%m-%d", ORDER_YMD, DAY_SECONDS},
    {"%d-%b-%y", 0, DAY_SECONDS},
    {"%A, %B %-d, %Y", 0, DAY_SECONDS},
    {"%a, %d %b %Y %H:%M:%S GMT", 0, 1},
    {"%a %b %e %H:%M:%S %Y", 0, 1},
    {"%d/%b/%Y:%H:%M:%S +0000", 0, 1},
    {"%d%^b%Y", 0, DAY_SECONDS},
    {"%H:%M %m/%d/%Y", ORDER_MDY, 60},
};

START_TEST(what_strftime_writes_is_read_back)
{
    random_stream stream = random_start(1, "test", 0);
    for (int trial = 0; trial < 3000; trial++) {
        char text[80];
        time_t seconds =
            ((time_t)random_below(&stream, 3000000000) - 600000000) / formats[_i].grain * formats[_i].grain;
        if (instant_of(spell(formats[_i].format, seconds, text), formats[_i].order) != (double)seconds)
            ck_abort_msg("%s", text);
    }
}
END_TEST

static const struct {
    const char *text;
    double instant;
} spellings[] = {
    {"2020-1-5", SUNDAY},
    {"2020. 1. 5.", SUNDAY},
    {"2020\u5e741\u67085\u65e5", SUNDAY},
    {"5th of January, 2020", SUNDAY},
    {"5. Januar 2020", SUNDAY},
    {"5 de enero de 2020", SUNDAY},
    {"Jan. 5 '20", SUNDAY},
    {"2020-Jan-05", SUNDAY},
    {"5 F\u00c9VR. 2020", SUNDAY + 31 * DAY_SECONDS},
    {"2020-01-04 24:00", SUNDAY},
    {"5 Jan 2020 12:00 AM", SUNDAY},
    {"Jan 5, 2020 at 1:30\u202fp.m.", AFTERNOON},
    {"Jan 5, 2020, 12 PM", SUNDAY + 12 * 3600},
    {"2020-01-05T19:00:00+05:30", AFTERNOON},
    {"2020-01-05 08:30:00 EST", AFTERNOON},
    {"2020-01-05 08:30-05", AFTERNOON},
    {"2020-01-05 14:30:00 +0100 CET", AFTERNOON},
    {"Sun Jan 05 2020 14:30:00 GMT+0100 (Central European Time)", AFTERNOON},
    {"Sun Jan  5 13:30:00 UTC 2020", AFTERNOON},
    {"2020-01-05 13:30:00,25", AFTERNOON + 0.25},
    {"2020-01-05T13:30:00.5000000000001", AFTERNOON + 0.5},
    {"2020-01", SUNDAY - 4 * DAY_SECONDS},
    {"1/2020", SUNDAY - 4 * DAY_SECONDS},
    {"Jan-20", SUNDAY - 4 * DAY_SECONDS},
    {"January 2020", SUNDAY - 4 * DAY_SECONDS},
    {"2020Q1", SUNDAY - 4 * DAY_SECONDS},
    {"Q2 2020", SUNDAY + 87 * DAY_SECONDS},
    {"13:30", 48600},
    {"1:30:00 PM", 48600},
};

START_TEST(rarer_spellings_are_read)
{
    ck_assert_msg(instant_of(spellings[_i].text, ORDER_UNKNOWN) == spellings[_i].instant, "%s",
                  spellings[_i].text);
}
END_TEST

START_TEST(other_texts_are_no_dates)
{
    static const char *const texts[] = {"",
                                        "May",
                                        "Jan 20",
                                        "5-Jan",
                                        "10-14",
                                        "1/2",
                                        "1.2.3",
                                        "10.0.0.1",
                                        "555-12-1234",
                                        "2020-13",
                                        "2019-02-29",
                                        "2020-01-05x",
                                        "2020-01/05",
                                        "2020-01-05 25:00",
                                        "2020-01-05 13",
                                        "2020-01-05T",
                                        "2020-01-05 13:00 XYZ",
                                        "13:00-14:00",
                                        "13:60",
                                        "2:1",
                                        "13:00 PM",
                                        "Mon 2020-01-05",
                                        "5 jui 2020",
                                        "Marty 5 2020",
                                        "2021-W53",
                                        "1 2 20",
                                        "Jan Feb 2020",
                                        "5 Jan Feb",
                                        "2020-01-05 2020-01-06",
                                        "Q5 2020",
                                        "2020-01-05 10:00+1:3",
                                        "Mon 13:00"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        ck_assert_msg(isnan(instant_of(texts[i], ORDER_DMY)), "%s", texts[i]);
}
END_TEST

/* Each text ends its allocation, so that the sanitizers see a read past it. */
START_TEST(damaged_spellings_are_refused_or_give_finite_features)
{
    random_stream stream = random_start(2, "test", 0);
    date_coding coding = {.order = ORDER_DMY, .first_year = USUAL_FIRST_YEAR, .harmonics = {2, 1, 3, 0}};
    int read = 0;
    for (int trial = 0; trial < 50000; trial++) {
        const char *whole = spellings[random_below(&stream, COUNT_OF(spellings))].text;
        size_t length = trial % 2 ? strlen(whole) : 1 + random_below(&stream, strlen(whole));
        char *text = memcpy(test_zeros(length, 1), whole, length);
        text[random_below(&stream, length)] = "0129-/.: TWQ+\xc3"[random_below(&stream, 15)];
        double seconds, features[13];
        if (date_read(&coding, text, length, NAN, &seconds) == FLAW_NONE) {
            read++;
            date_features(&coding, seconds, features);
            for (size_t k = 0; k < COUNT_OF(features); k++)
                if (!(fabs(features[k]) < (k ? 1.001 : 4e5)))
                    ck_abort_msg("%.*s", (int)length, text);
        }
        free(text);
    }
    ck_assert_int_gt(read, 1000);
}
END_TEST

typedef struct date_series {
    const char *format;
    time_t first, step;
    int count;
} date_series;

/* In two parts, as two ranks would make it. */
static date_survey survey_of(date_series series, int first_year)
{
    date_survey parts[2] = {0};
    for (int k = 0; k < series.count; k++) {
        char text[80];
        written_date date;
        spell(series.format, series.first + k * series.step, text);
        ck_assert(date_parse(text, strlen(text), &date));
        date_survey_text(&parts[k % 3 == 0], &date, text, strlen(text), first_year, 1);
    }
    date_survey_add(&parts[0], &parts[1]);
    return parts[0];
}

static const struct {
    date_series series;
    date_order order;
    bool ambiguous;
} orders[] = {
    {{"%d/%m/%Y", SUNDAY, DAY_SECONDS, 9}, ORDER_DMY, false},
    {{"%m/%d/%y", SUNDAY, DAY_SECONDS, 9}, ORDER_MDY, false},
    {{"%d/%m/%Y", SUNDAY, DAY_SECONDS, 8}, ORDER_UNKNOWN, true},
    {{"%d/%m/%y", SUNDAY, DAY_SECONDS, 400}, ORDER_DMY, false},
    {{"%y/%m/%d", SUNDAY, DAY_SECONDS, 400}, ORDER_UNKNOWN, true},
    {{"%y/%m/%d", 900000000, DAY_SECONDS, 400}, ORDER_YMD, false},
    {{"1/1/%Y", SUNDAY, 366 * DAY_SECONDS, 9}, ORDER_UNKNOWN, false},
    {{"%Y-%m-%d", SUNDAY, DAY_SECONDS, 3}, ORDER_UNKNOWN, false},
};

START_TEST(the_order_is_proved_or_left_open)
{
    bool ambiguous;
    date_survey seen = survey_of(orders[_i].series, USUAL_FIRST_YEAR);
    ck_assert_int_eq(date_survey_order(&seen, NULL, &ambiguous), orders[_i].order);
    ck_assert(ambiguous == orders[_i].ambiguous);
}
END_TEST

static const struct {
    date_series series;
    int harmonics[DATE_CYCLES]; /* year, month, week, day */
} cycles[] = {
    {{"%F", SUNDAY, 7 * DAY_SECONDS, 20}, {0, 0, 0, 0}}, {{"%F", SUNDAY, DAY_SECONDS, 21}, {0, 0, 1, 0}},
    {{"%F", SUNDAY, DAY_SECONDS, 200}, {0, 1, 3, 0}},    {{"%F", SUNDAY, 200 * DAY_SECONDS, 4}, {0, 0, 0, 0}},
    {{"%Y-%m", SUNDAY, 2629746, 12}, {1, 0, 0, 0}},      {{"%Y-%m", SUNDAY, 2629746, 120}, {2, 0, 0, 0}},
    {{"%F %R", SUNDAY, 3600, 12}, {0, 0, 0, 0}},         {{"%F %R", SUNDAY, 3600, 100}, {0, 0, 0, 2}},
    {{"%F %R", SUNDAY, 25 * 3600, 1000}, {2, 1, 3, 2}},  {{"%R", SUNDAY, 3600, 24}, {0, 0, 0, 1}},
};

START_TEST(cycles_are_those_that_the_dates_span_and_resolve)
{
    date_survey seen = survey_of(cycles[_i].series, USUAL_FIRST_YEAR);
    date_coding coding = {.first_year = USUAL_FIRST_YEAR}, again = {0};
    ck_assert(date_survey_finds_dates(&seen, 0, cycles[_i].series.count));
    ck_assert(date_survey_decide(&seen, &coding));
    for (date_cycle cycle = 0; cycle < DATE_CYCLES; cycle++)
        ck_assert_int_eq(coding.harmonics[cycle], cycles[_i].harmonics[cycle]);
    ck_assert_double_eq_tol(coding.fill, (coding.last - coding.first) / 2 / DAY_SECONDS, 1);
    json_t *stored = date_coding_to_json(&coding);
    ck_assert(date_coding_from_json(stored, &again));
    json_t *restored = date_coding_to_json(&again);
    ck_assert(json_equal(stored, restored));
    json_decref(stored);
    json_decref(restored);
}
END_TEST

START_TEST(years_of_two_digits_stay_together)
{
    date_series births = {"%d %b %y", -1262304000 /* 1930 */, 100 * DAY_SECONDS, 270};
    date_coding coding = {.first_year = USUAL_FIRST_YEAR};
    date_survey seen = survey_of(births, coding.first_year);
    ck_assert(!date_survey_decide(&seen, &coding));
    seen = survey_of(births, coding.first_year);
    ck_assert(date_survey_decide(&seen, &coding));
    ck_assert_double_eq(coding.first, (double)births.first);
    ck_assert_double_eq(coding.last, (double)(births.first + 269 * births.step));
}
END_TEST

START_TEST(features_are_the_harmonics_of_each_cycle)
{
    date_coding coding = {.first = SUNDAY, .fill = 3, .harmonics = {0, 1, 3, 1}};
    double features[11], turns[] = {4 / 31.0, 6 / 7.0, 12 / 7.0, 18 / 7.0, 13.5 / 24};
    ck_assert_uint_eq(date_feature_count(&coding), COUNT_OF(features));
    date_features(&coding, AFTERNOON, features);
    ck_assert(features[0] == 13.5 / 24);
    for (size_t k = 0; k < COUNT_OF(turns); k++) {
        ck_assert_double_eq_tol(features[1 + 2 * k], sin(2 * M_PI * turns[k]), 1e-9);
        ck_assert_double_eq_tol(features[2 + 2 * k], cos(2 * M_PI * turns[k]), 1e-9);
    }
    date_features(&coding, NAN, features);
    for (size_t k = 0; k < COUNT_OF(features); k++)
        ck_assert_double_eq(features[k], k == 0 ? 3 : 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_calendar_is_that_of_the_c_library);
    tcase_add_loop_test(tests, what_strftime_writes_is_read_back, 0, COUNT_OF(formats));
    tcase_add_loop_test(tests, rarer_spellings_are_read, 0, COUNT_OF(spellings));
    tcase_add_test(tests, other_texts_are_no_dates);
    tcase_add_test(tests, damaged_spellings_are_refused_or_give_finite_features);
    tcase_add_loop_test(tests, the_order_is_proved_or_left_open, 0, COUNT_OF(orders));
    tcase_add_loop_test(tests, cycles_are_those_that_the_dates_span_and_resolve, 0, COUNT_OF(cycles));
    tcase_add_test(tests, years_of_two_digits_stay_together);
    tcase_add_test(tests, features_are_the_harmonics_of_each_cycle);
}
