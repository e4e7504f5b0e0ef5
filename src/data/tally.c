/* Tallies, their passage between ranks, and the judgements made from them. */
#include "data/tally.h"
#include "base/memory.h"
#include <math.h>
#include <string.h>
#include <xxhash.h>

enum { SKETCH_BITS = 10, SKETCH_SIZE = 1 << SKETCH_BITS };

/* The low bits of the hash pick a register, which keeps the longest run of zeros at the other end. */
static void sketch_word(uint8_t *sketch, const void *word, size_t length)
{
    uint64_t hash = XXH3_64bits(word, length);
    uint8_t run = (uint8_t)(__builtin_clzll(hash | SKETCH_SIZE) + 1), *longest = &sketch[hash % SKETCH_SIZE];
    *longest = MAX(*longest, run);
}

static bool start_sketch(tally *column, error *err)
{
    return column->sketch || (column->sketch = allocate(SKETCH_SIZE, 1, err));
}

bool tally_start_dates(tally *column, error *err)
{
    return column->dates || (column->dates = allocate(1, sizeof *column->dates, err));
}

static void overflow(tally *column, const void *word, size_t length, error *err)
{
    column->counts.overflows++;
    if (start_sketch(column, err))
        sketch_word(column->sketch, word, length);
}

/* Flajolet's estimate, by the harmonic mean of the registers. */
double tally_estimate_words(const tally *column)
{
    if (!column->sketch)
        return (double)column->words.count;
    uint8_t sketch[SKETCH_SIZE];
    memcpy(sketch, column->sketch, sizeof sketch);
    for (size_t i = 0; i < column->words.count; i++)
        sketch_word(sketch, dictionary_text(&column->words, i), column->words.words[i].length);
    double sum = 0;
    for (size_t i = 0; i < SKETCH_SIZE; i++)
        sum += ldexp(1, -sketch[i]);
    return SKETCH_SIZE * SKETCH_SIZE / (2 * M_LN2 * sum);
}

static void remember_uses(tally *column, dictionary *among, const void *word, size_t length, int64_t uses,
                          size_t most, error *err)
{
    if (among->count < most || dictionary_find(among, word, length) >= 0)
        dictionary_add(among, word, length, uses, err);
    else
        overflow(column, word, length, err);
}

void tally_remember(tally *column, dictionary *among, const void *word, size_t length, int64_t uses,
                    size_t most, error *err)
{
    if (column->counts.overflows)
        overflow(column, word, length, err);
    else
        remember_uses(column, among, word, length, uses, most, err);
}

void tally_numbers(tally *column, double value, int64_t uses)
{
    tally_number(column, value);
    if (uses == 1)
        return;
    double others = (double)(uses - 1), product = others * value;
    column->counts.numbers += uses - 1;
    tally_add_to_sum(column, product);
    column->counts.sum_error += fma(others, value, -product);
}

void parcel_put(parcel *box, const void *data, size_t size, error *err)
{
    if (size && reserve(&box->bytes, &box->capacity, box->size + size, 1, err)) {
        memcpy(box->bytes + box->size, data, size);
        box->size += size;
    }
}

void parcel_take(parcel *box, void *data, size_t size)
{
    if (size)
        memcpy(data, box->bytes + box->taken, size);
    box->taken += size;
}

static void pack_words(const dictionary *words, parcel *box, error *err)
{
    parcel_put(box, &words->count, sizeof words->count, err);
    for (size_t i = 0; i < words->count; i++) {
        parcel_put(box, &words->words[i], sizeof words->words[i], err);
        parcel_put(box, dictionary_text(words, i), words->words[i].length, err);
    }
}

void tally_pack(const tally *column, parcel *box, error *err)
{
    parcel_put(box, &column->counts, sizeof column->counts, err);
    parcel_put(box, &(bool){column->sketch != NULL}, sizeof(bool), err);
    parcel_put(box, column->sketch, column->sketch ? SKETCH_SIZE : 0, err);
    parcel_put(box, &(bool){column->dates != NULL}, sizeof(bool), err);
    parcel_put(box, column->dates, column->dates ? sizeof *column->dates : 0, err);
    pack_words(&column->words, box, err);
    pack_words(&column->values, box, err);
}

static void merge_words(tally *column, dictionary *into, parcel *box, size_t most, error *err)
{
    size_t count;
    parcel_take(box, &count, sizeof count);
    dictionary_reserve(into, count, err);
    for (size_t i = 0; i < count; i++) {
        dictionary_word word;
        parcel_take(box, &word, sizeof word);
        remember_uses(column, into, box->bytes + box->taken, word.length, word.uses, most, err);
        box->taken += word.length;
    }
}

static void merge_sketch(tally *column, parcel *box, error *err)
{
    bool present;
    uint8_t more[SKETCH_SIZE];
    parcel_take(box, &present, sizeof present);
    if (!present)
        return;
    parcel_take(box, more, sizeof more);
    for (size_t i = 0; i < SKETCH_SIZE && start_sketch(column, err); i++)
        column->sketch[i] = MAX(column->sketch[i], more[i]);
}

static void merge_dates(tally *column, parcel *box, error *err)
{
    bool present;
    date_survey more;
    parcel_take(box, &present, sizeof present);
    parcel_take(box, &more, present ? sizeof more : 0);
    if (present && tally_start_dates(column, err))
        date_survey_add(column->dates, &more);
}

void tally_merge(tally *column, parcel *box, size_t most, error *err)
{
    struct tally_counts more;
    parcel_take(box, &more, sizeof more);
    column->counts.numbers += more.numbers;
    column->counts.texts += more.texts;
    column->counts.missing += more.missing;
    column->counts.padded += more.padded;
    column->counts.fractions |= more.fractions;
    column->counts.overflows += more.overflows;
    column->counts.sum_error += more.sum_error;
    tally_add_to_sum(column, more.sum);
    number_extent_join(&column->counts.extent, more.extent);
    merge_sketch(column, box, err);
    merge_dates(column, box, err);
    merge_words(column, &column->words, box, most, err);
    merge_words(column, &column->values, box, most, err);
}

/* Real categories mix numbers and text too: doors "2", "4" and "5more", or ticket codes. Those have either a
 * few values that all recur, or plenty of different texts. */
bool tally_is_flawed_numbers(const tally *column, size_t distinct, size_t distinct_texts)
{
    int64_t numbers = column->counts.numbers, texts = column->counts.texts;
    if (!texts || !numbers)
        return false;
    if (column->counts.overflows)
        return texts * 9 < numbers || (texts < numbers && column->counts.fractions);
    if (column->counts.fractions && (texts <= numbers || distinct_texts <= 3))
        return true;
    if (distinct > 12)
        return texts * 9 < numbers || distinct_texts <= 3;
    return texts < numbers && (texts < 3 || texts * 99 < numbers);
}

bool tally_is_identifier(const tally *column, size_t distinct)
{
    size_t cells = (size_t)(column->counts.numbers + column->counts.texts);
    return column->counts.overflows || (distinct > 20 && 2 * distinct > cells) ||
           (distinct > 4 && distinct == cells);
}

void tally_free(tally *column)
{
    dictionary_free(&column->words);
    dictionary_free(&column->values);
    free(column->sketch);
    free(column->dates);
    *column = (tally){0};
}
