/* Numbers read from text against strtod, and the text that we write. */
#include "base/memory.h"
#include "base/random.h"
#include "data/decimal.h"
#include "io/text_writers.h"
#include "support/harness.h"
#include <math.h>

static void assert_rounds_as_strtod(const char *text)
{
    char padded[2000] = {0}, *expected_end;
    strcpy(padded, text);
    double expected = strtod(text, &expected_end), value = NAN;
    const char *end = decimal_scan(padded, '.', &value);
    if (!end || end - padded != expected_end - text || memcmp(&value, &expected, sizeof value) != 0)
        ck_abort_msg("%s gave %a, not %a", text, value, expected);
}

START_TEST(random_digits_round_as_strtod)
{
    random_stream stream = random_start(1, "test", 0);
    for (int trial = 0; trial < 200000; trial++) {
        char text[80], *at = text;
        uint64_t digits = 1 + random_below(&stream, 24), point = random_below(&stream, digits + 2);
        uint64_t zeros = random_below(&stream, 4) ? 0 : random_below(&stream, 9);
        *at++ = "+-0"[random_below(&stream, 3)];
        for (uint64_t k = 0; k < digits; k++) {
            if (k == point)
                *at++ = '.';
            *at++ = (char)('0' + (k < zeros ? 0 : random_below(&stream, 10)));
        }
        int reach = trial % 10 ? 30 : 340;
        sprintf(at, trial % 2 ? "e%d," : ",", (int)random_below(&stream, 2 * (uint64_t)reach) - reach);
        assert_rounds_as_strtod(text);
    }
}
END_TEST

START_TEST(halfway_cases_round_as_strtod)
{
    random_stream stream = random_start(2, "test", 0);
    for (int trial = 0; trial < 20000; trial++) {
        char text[1200];
        double low = ldexp(1 + random_uniform(&stream), (int)random_below(&stream, 100) - 30);
        long double half = ((long double)low + nextafter(low, INFINITY)) / 2;
        snprintf(text, sizeof text, "%.18Le", half);
        assert_rounds_as_strtod(text);
        snprintf(text, sizeof text, trial % 2 ? "%.1000Lf" : "%.1000Lf1", half);
        assert_rounds_as_strtod(text);
    }
    const char *edges[] = {"9007199254740993", "4503599627370496.5", "-0.0",  "1e",
                           "5.e-324",          "1e99999999999",      "0e999", ".5"};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        assert_rounds_as_strtod(edges[i]);
}
END_TEST

static const char *const cells[][2] = {
    {"plain", "plain"},
    {"-1", "-1"},
    {"+1.5e3", "+1.5e3"},
    {"=1+2", "'=1+2"},
    {"-2+3", "'-2+3"},
    {"@SUM(A1)", "'@SUM(A1)"},
    {" =A1", "\"' =A1\""},
    {"\t=A1", "\"'\t=A1\""},
    {"a;=A1", "\"a;=A1\""},
    {"=\"a\",b", "\"'=\"\"a\"\",b\""},
    {"", ""},
};

START_TEST(formulas_stay_text)
{
    char written[64] = "";
    FILE *stream = fmemopen(written, sizeof written, "w");
    csv_write_text(stream, cells[_i][0]);
    fclose(stream);
    ck_assert_str_eq(written, cells[_i][1]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_digits_round_as_strtod);
    tcase_add_test(tests, halfway_cases_round_as_strtod);
    tcase_add_loop_test(tests, formulas_stay_text, 0, COUNT_OF(cells));
}
