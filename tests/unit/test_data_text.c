/* Numbers read from text against strtod, and the text that we write. */
#include "base/memory.h"
#include "base/random.h"
#include "data/decimal.h"
#include "data/dictionary.h"
#include "formats/fields.h"
#include "formats/text_writers.h"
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

typedef void field_writer(random_stream *stream, char *out);

static void write_noise(random_stream *stream, char *out)
{
    static const char bytes[] = "0123456789012345678901234567890000009999..--+e /:\xb0";
    uint64_t length = random_below(stream, 28), kinds = random_below(stream, 2) ? 42 : sizeof bytes - 1;
    for (uint64_t k = 0; k < length; k++)
        *out++ = bytes[random_below(stream, kinds)];
    *out = '\0';
}

static void write_measurement(random_stream *stream, char *out)
{
    sprintf(out, "%.*f", (int)random_below(stream, 18), 100 * random_normal(stream));
}

/* Exactly between two doubles, or as near as 21 digits come. */
static void write_halfway(random_stream *stream, char *out)
{
    double low = ldexp(1 + random_uniform(stream), (int)random_below(stream, 64));
    sprintf(out, "%.21Lg", ((long double)low + nextafter(low, INFINITY)) / 2);
}

/* Checks each field's place, and that what is read is all a number and has strtod's bits. Returns the share
 * of the fields that were read. */
static double share_scanned(field_writer *write)
{
    enum { COUNT = 100000, LONGEST = 40 };
    static char text[COUNT * LONGEST + FIELD_PADDING];
    static field_list fields;
    static size_t starts[COUNT + 1];
    random_stream stream = random_start(3, "test", 0);
    for (size_t i = 0; i < COUNT; i++) {
        write(&stream, text + starts[i]);
        starts[i + 1] = starts[i] + strlen(text + starts[i]) + 1;
        text[starts[i + 1] - 1] = ";;;\r\n"[i + 1 < COUNT ? random_below(&stream, 5) : 4];
    }
    memset(text + starts[COUNT], ';', FIELD_PADDING);
    size_t read = 0;
    for (size_t first = 0; first < COUNT; first += fields.count) {
        const char *at = text + starts[first];
        fields.idle_passes = 0;
        CHOOSE_VARIANT_F64(fields)->tokenize(at, starts[COUNT] - starts[first], ';', '.', &fields);
        ck_assert(fields.count && first + fields.count <= COUNT);
        for (size_t k = 0; k < fields.count; k++) {
            const char *field = at + fields.starts[k], *end = at + fields.starts[k + 1] - 1;
            char *expected_end;
            double expected = strtod(field, &expected_end), value = fields.values[k];
            read += !isnan(value);
            if (end + 1 != text + starts[first + k + 1] ||
                (!isnan(value) &&
                 (field == end || expected_end != end || memcmp(&value, &expected, sizeof value) != 0)))
                ck_abort_msg("'%.*s' gave %a, not %a", (int)(end - field), field, value, expected);
        }
    }
    return (double)read / COUNT;
}

START_TEST(scanned_fields_round_as_strtod)
{
    instruction_set usual = isa_in_use();
    if (!isa_use((instruction_set)_i))
        return;
    double noise = share_scanned(write_noise), measurements = share_scanned(write_measurement),
           halfway = share_scanned(write_halfway);
    isa_use(usual);
    /* The baseline may lack fused multiply-adds, and then reads none. */
    if (_i != ISA_BASELINE)
        ck_assert_msg(noise > 0.2 && measurements > 0.999 && halfway > 0.2, "read %g, %g and %g", noise,
                      measurements, halfway);
}
END_TEST

START_TEST(words_that_differ_in_one_byte_or_in_length_are_distinct)
{
    dictionary words = {0};
    for (int round = 0; round < 2; round++) {
        int64_t number = 0;
        for (size_t length = 0; length < 40; length++)
            for (size_t changed = 0; changed <= length; changed++) {
                char word[40] = {0};
                word[changed] = 1;
                ck_assert_int_eq(dictionary_add(&words, word, length, 1, &(error){0}), number++);
            }
    }
    dictionary_free(&words);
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
    tcase_add_loop_test(tests, scanned_fields_round_as_strtod, 0, ISA_COUNT);
    tcase_add_test(tests, words_that_differ_in_one_byte_or_in_length_are_distinct);
    tcase_add_loop_test(tests, formulas_stay_text, 0, COUNT_OF(cells));
}
