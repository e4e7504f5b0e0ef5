/* What a column's cells would be as dates, under every way to read them, and the coding that follows. Surveys
 * of different rows add up to the same in any order. */
#pragma once

#include "data/date_coding.h"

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

/* The `first_year` of a first survey. */
enum { USUAL_FIRST_YEAR = 1950 };

/* Each counts a cell so many times. Only if `asked` can a number be a year, a serial number or an early Unix
 * time.
 */
void date_survey_text(date_survey *seen, const written_date *date, const char *text, size_t length,
                      int first_year, int64_t uses);
void date_survey_number(date_survey *seen, double value, bool asked, int64_t uses);

void date_survey_add(date_survey *seen, const date_survey *more);

/* Whether a column with so many cells of numbers and of text is one of dates, a few of which may be flawed.
 */
bool date_survey_finds_dates(const date_survey *seen, int64_t numbers, int64_t texts);

/* The order that the dates prove or best fit; or ORDER_UNKNOWN, with *ambiguous set if it matters. `trained`
 * is optional: the dates are expected near its own. */
date_order date_survey_order(const date_survey *seen, const date_coding *trained, bool *ambiguous);

/* Fails, saying which orders there could be. `remedy` is optional, and takes the place of naming the option.
 */
easgd_status date_survey_refuse_order(const date_survey *seen, const char *column, const char *remedy,
                                      error *err);

/* Whether an order that was decided for dates with these separators holds for the survey's. */
bool date_survey_is_spelled_as(const date_survey *seen, const char *separators);
void date_survey_separators(const date_survey *seen, char out[SEPARATORS_SIZE]);

/* Completes a coding that has its order, and the first year that the survey was made with. False if the years
 * of two digits belong to another hundred: it then has their first, and the survey must be made again. */
bool date_survey_decide(const date_survey *seen, int64_t missing, date_coding *coding);
