/* Ratings by users of items: a bias for each of the two, the product of their vectors, and noise. */
#include "base/memory.h"
#include "generate/synthetic.h"
#include <math.h>

enum { USERS = 1000, ITEMS = 500, RANK = 8, SIDES = 2 };

static const double MEAN_RATING = 3.5, BIAS_DEVIATION = 0.4, PRODUCT_DEVIATION = 0.5, MOST_VALUES = 1e9;

/* Without noise, the log-odds of a click are the rating's distance above 4, times this. */
static const double CLICK_SLOPE = 2, CLICK_RATING = 4;

/* The place of a row's user, and of its item, in the order of popularity is a uniform number to this power.
 */
static const double SKEWS[SIDES] = {1.5, 2.5};

static const char *const NAMES[SIDES] = {"user", "item"};

/* Value k of the vectors carries 1 / k of the products' variance, in proportion. */
static void draw_side(rating_side *side, size_t rank, random_stream *stream, error *err)
{
    double shares = 0;
    for (size_t k = 1; k <= rank; k++)
        shares += 1 / (double)k;
    side->truth = allocate(side->count, (rank + 1) * sizeof *side->truth, err);
    for (size_t k = 0; side->truth && k <= rank; k++) {
        double deviation = k ? sqrt(PRODUCT_DEVIATION / sqrt((double)k * shares)) : BIAS_DEVIATION;
        for (size_t j = 0; j < side->count; j++)
            side->truth[j * (rank + 1) + k] = (float)(deviation * random_normal(stream));
    }
}

/* Shards hold a level's code, which goes by the order of the names. */
static void name_levels(rating_side *side, schema_column *column, error *err)
{
    char name[NUMBER_TEXT_SIZE];
    column->role = COLUMN_CATEGORY;
    for (size_t j = 0; j < side->count && !failed(err); j++)
        dictionary_add(&column->levels, name, (size_t)snprintf(name, sizeof name, "%zu", j + 1), 0, err);
    dictionary_sort(&column->levels, err);
    side->codes = allocate(side->count, sizeof *side->codes, err);
    for (size_t j = 0; j < side->count && !failed(err); j++)
        side->codes[j] = (int32_t)dictionary_find(&column->levels, name,
                                                  (size_t)snprintf(name, sizeof name, "%zu", j + 1));
    schema_column_seal(column, err);
}

static void describe_table(synthetic *source, bool with_codes, error *err)
{
    schema *table = &source->table;
    const char *label = source->classes ? "click" : "rating";
    for (size_t k = 0; k < SIDES && !failed(err); k++) {
        schema_column *column = schema_add_column(table, NAMES[k], err);
        if (column && with_codes)
            name_levels(&source->sides[k], column, err);
    }
    schema_column *last = failed(err) ? NULL : schema_add_column(table, label, err);
    if (!last)
        return;
    last->role = COLUMN_LABEL;
    table->named_columns = true;
    table->label_name = text_format(err, "%s", label);
    table->labels = source->classes ? LABELS_CLASSES : LABELS_TARGETS;
    table->numeric_classes = source->classes > 0;
    for (size_t k = 0; k < source->classes; k++)
        dictionary_add(&table->classes, k ? "1" : "0", 1, 0, err);
    schema_set_coded(table, true);
}

static void lay_out_ratings(synthetic *source, const settings *s, error *err)
{
    random_stream stream = random_start(source->seed, "truth", 0);
    source->rank = s->has.generate_rank ? (size_t)s->generate_rank : RANK;
    source->sides[0].count = s->has.users ? (size_t)s->users : USERS;
    source->sides[1].count = s->has.items ? (size_t)s->items : ITEMS;
    if (source->classes > 2)
        fail(err, EASGD_ERR_INPUT, "'generate ratings' makes numbers, or clicks with --classes 2");
    if ((double)(source->sides[0].count + source->sides[1].count) * (double)source->rank > MOST_VALUES)
        fail(err, EASGD_ERR_INPUT, "the users' and items' vectors pass the limit of %g values", MOST_VALUES);
    for (size_t k = 0; k < SIDES && !failed(err); k++) {
        source->sides[k].by_popularity = shuffle_start(source->sides[k].count, source->seed, NAMES[k], 0);
        draw_side(&source->sides[k], source->rank, &stream, err);
    }
    describe_table(source, s->has.out && !text_ends_with(s->out, ".csv"), err);
}

static void draw_rating(const synthetic *source, random_stream *stream, drawn_row *row)
{
    const float *truths[SIDES];
    for (size_t k = 0; k < SIDES; k++) {
        const rating_side *side = &source->sides[k];
        size_t j = shuffle_at(&side->by_popularity,
                              (uint64_t)((double)side->count * pow(random_uniform(stream), SKEWS[k])));
        row->values[k] = side->codes ? side->codes[j] : (double)j + 1;
        truths[k] = side->truth + j * (source->rank + 1);
    }
    double rating = MEAN_RATING + truths[0][0] + truths[1][0] + source->noise * random_normal(stream);
    for (size_t k = 1; k <= source->rank; k++)
        rating += truths[0][k] * truths[1][k];
    *row->labels = source->classes
                       ? random_uniform(stream) * (1 + exp(CLICK_SLOPE * (CLICK_RATING - rating))) < 1
                       : round(100 * rating) / 100;
}

const synthetic_kind ratings_kind = {"ratings", .features = SIDES, .noise = 0.5, .lay_out = lay_out_ratings,
                                     .draw_row = draw_rating};
