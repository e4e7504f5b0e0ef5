/* How the dates of a column are read, and the features that each becomes: a trend, then a sine and a cosine
 * for each harmonic of each cycle. */
#pragma once

#include "base/text.h"
#include "data/dates/date_text.h"
#include <jansson.h>

typedef enum date_cycle { CYCLE_YEAR, CYCLE_MONTH, CYCLE_WEEK, CYCLE_DAY, DATE_CYCLES } date_cycle;

enum { MOST_HARMONICS = 3, SEPARATORS_SIZE = 5 };

typedef struct date_coding {
    date_order order;
    char separators[SEPARATORS_SIZE]; /* of the dates for which that order was decided */
    int first_year;                   /* of the hundred that two digits can mean; 0 if that cannot be told */
    date_numbers numbers;
    bool clock_only; /* times of day */
    bool monthly;    /* every date was the first of its month */
    bool zoned;      /* the times had offsets from UTC */
    int offset;      /* of the one clock on which all dates are then taken, in seconds */

    double first, last; /* in seconds on that clock. The trend is the days since the first */
    double fill;        /* the mean trend, which stands in for that of a missing date. Its cycles are 0 */
    int harmonics[DATE_CYCLES];
    bool bare; /* its one feature is its seconds, or NaN; not stored */
} date_coding;

/* Why a cell cannot be read under a coding. */
typedef enum date_flaw {
    FLAW_NONE,
    FLAW_SPELLING,
    FLAW_NO_SUCH_DAY,
    FLAW_ORDER,
    FLAW_CENTURY,
    FLAW_DAY_OR_YEAR,
    FLAW_LACKS_DAY,
    FLAW_HAS_DAY,
    FLAW_LACKS_ZONE,
    FLAW_HAS_ZONE,
    FLAW_NUMBER,
    FLAW_SERIAL,
    FLAW_ROUNDED,
} date_flaw;

extern const char *const date_order_names[], *const date_number_names[], *const date_cycle_names[];

/* "day first" and so on. */
const char *date_order_words(date_order order);

/* Gives the seconds on the coding's clock, or NaN for a blank date. `number` is the value of the text if that
 * is a number, and otherwise NaN. */
date_flaw date_read(const date_coding *coding, const char *text, size_t length, double number,
                    double *seconds);

/* What a message says of such a cell after naming it, with the remedy. */
const char *date_flaw_words(const date_coding *coding, date_flaw flaw);

size_t date_feature_count(const date_coding *coding);

/* Writes that many. The seconds are NaN for a missing date. */
void date_features(const date_coding *coding, double seconds, double *out);

/* The features of the days that were last asked for. A zeroed one holds none. */
typedef struct date_memo {
    size_t slot_count, width;
    double *slots; /* each has the features of a midnight, with its day in place of the trend */
} date_memo;

/* Makes it large enough to pay over so many dates. */
void date_memo_start(date_memo *memo, const date_coding *coding, int64_t dates);
void date_memo_free(date_memo *memo);

/* As date_features, but seconds that no date can have give a trend of NaN. */
void date_memo_features(date_memo *memo, const date_coding *coding, double seconds, double *out);

/* Adds their names: "sold:trend", "sold:week_sin", "sold:week_cos", "sold:week_sin2" and so on. */
easgd_status date_feature_names(const date_coding *coding, const char *column, text_list *out, error *err);

/* A new object, with "date_reading" and "date_features". The second is equal for two codings that give a date
 * the same features. */
json_t *date_coding_to_json(const date_coding *coding);

/* A new object for people: the first and last dates, the cycles, and any order. */
json_t *date_coding_describe(const date_coding *coding);

/* False if it is damaged. */
bool date_coding_from_json(json_t *stored, date_coding *out);
