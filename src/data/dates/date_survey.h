/* What a column's cells would be as dates, under every way to read them, and the coding that follows. Surveys
 * of different rows add up to the same in any order. */
#pragma once

#include "data/dates/date_coding.h"

enum { SKETCH_WORDS = 8, EXAMPLE_SIZE = 40 };

/* The dates that one way of reading gives. */
typedef struct date_extent {
    int64_t count;
    int64_t day_sum, clock_sum;    /* in days and seconds, which are exact where a double would not be */
    double first, last;            /* in UTC, if they have offsets */
    uint32_t phases[DATE_CYCLES];  /* a bit for each month, day of the month, weekday and hour */
    uint64_t short_years[2];       /* a bit for each year of two digits */
    uint64_t sketch[SKETCH_WORDS]; /* a bit for each hash, from which to estimate how many differ */
} date_extent;

/* Starts zeroed. */
typedef struct date_survey {
    date_extent orders[DATE_ORDERS]; /* that of ORDER_UNKNOWN has the dates whose order is plain */
    date_extent numbers[DATE_NUMBER_KINDS];
    int64_t forms[FORM_BLANK + 1]; /* of the texts */
    int64_t open;                  /* texts that can be read in some order that is not plain */
    int64_t two_way;               /* and in both dmy and mdy, as different days */
    int64_t short_months;          /* such as Jan-20 */
    int64_t timed, zoned;
    int largest_offset;
    unsigned separators;
    bool plain_numbers;         /* some number is no date of any kind */
    char example[EXAMPLE_SIZE]; /* of the open texts: one of the two-way ones, if there are any */
} date_survey;

/* Which cells of a column may be dates. Each takes in those before it. */
typedef enum date_watch {
    WATCH_NOTHING,
    WATCH_TEXTS,
    WATCH_NUMBERS, /* its name is one for a time */
    WATCH_SERIALS, /* or for a date, so that those of a spreadsheet from 1982 to 2050 count too */
    WATCH_ASKED,   /* all must be: also years, any serial number, and early Unix times */
} date_watch;

/* The `first_year` of a first survey. */
enum { USUAL_FIRST_YEAR = 1950 };

/* Each counts a cell so many times. */
void date_survey_text(date_survey *seen, const written_date *date, const char *text, size_t length,
                      int first_year, int64_t uses);
void date_survey_number(date_survey *seen, double value, date_watch watch, int64_t uses);

void date_survey_add(date_survey *seen, const date_survey *more);

/* Whether a column with so many cells of numbers and of text is one of dates, a few of which may be flawed.
 */
bool date_survey_finds_dates(const date_survey *seen, int64_t numbers, int64_t texts);

/* The order that the dates prove or best fit; or ORDER_UNKNOWN, with *ambiguous set if it matters. `trained`
 * is optional: the dates are expected near its own. */
date_order date_survey_order(const date_survey *seen, const date_coding *trained, bool *ambiguous);

/* Gives the coding the order for these dates: that which is `given`, if any; or its own if it is `trained`,
 * and they are spelled as its dates were; or that which they prove. False if there is none, and it matters.
 */
bool date_survey_settle_order(const date_survey *seen, date_order given, bool trained, date_coding *coding);

/* Fails, saying which orders there could be. `remedy` is optional, and takes the place of naming the option.
 */
easgd_status date_survey_refuse_order(const date_survey *seen, const char *column, const char *remedy,
                                      error *err);

/* Completes a coding that has its order, and the first year that the survey was made with. False if the years
 * of two digits belong to another hundred: it then has their first, and the survey must be made again. */
bool date_survey_decide(const date_survey *seen, date_coding *coding);
