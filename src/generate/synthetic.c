/* Synthetic problems: a truth drawn from the seed, and any row of it on demand. */
#include "generate/synthetic.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

enum { MEDIAN_ROWS = 4001, PART_SHIFT = 44 };

static const double CLASS_DISTANCE = 4; /* between two centers, on average */
static const double MOST_COEFFICIENTS = 1e9;

static void draw_normals(random_stream *stream, size_t count, double deviation, double *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = deviation * random_normal(stream);
}

static double true_score(const synthetic *source, size_t output, const drawn_row *row)
{
    const double *weights = source->coefficients + output * source->width;
    double sum = source->intercept[output];
    for (size_t i = 0; i < row->count; i++)
        sum += weights[row->columns ? (size_t)row->columns[i] : i] * row->values[i];
    return sum;
}

static int compare_columns(const void *a, const void *b)
{
    return (*(const int32_t *)a > *(const int32_t *)b) - (*(const int32_t *)a < *(const int32_t *)b);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the drawn columns and adds up the values of repeats. The values are alike, so they need not move. */
static void merge_repeats(drawn_row *row)
{
    qsort(row->columns, row->count, sizeof *row->columns, compare_columns);
    size_t last = 0;
    for (size_t i = 1; i < row->count; i++) {
        if (row->columns[i] == row->columns[last]) {
            row->values[last] += row->values[i];
        } else {
            row->columns[++last] = row->columns[i];
            row->values[last] = row->values[i];
        }
    }
    row->count = last + 1;
}

/* Reads numbers between commas, keeps the first `most`, and returns how many there are. */
static size_t read_numbers(const char *option, const char *text, size_t most, double *out, error *err)
{
    const char *next = text;
    for (size_t count = 0;; count++) {
        char *end = NULL;
        double value = number_parse(next, &end);
        const char *after = end + strspn(end, " ");
        if (end == next || !isfinite(value) || (*after && *after != ',')) {
            fail(err, EASGD_ERR_INPUT, "--%s takes numbers between commas, not '%s'", option, text);
            return 0;
        }
        if (count < most)
            out[count] = value;
        if (!*after)
            return count + 1;
        next = after + 1;
    }
}

/* Log-spaced singular values. Each round turns random pairs of features, and so doubles the features that
 * one of them reaches. */
static void draw_conditioning(synthetic *source, double condition, random_stream *stream, error *err)
{
    size_t width = source->width, rounds = 2 * (size_t)ceil(log2((double)width));
    source->spreads = allocate(width, sizeof *source->spreads, err);
    source->turns = allocate(rounds * (width / 2) + 1, sizeof *source->turns, err);
    if (failed(err))
        return;
    for (size_t j = 0; j < width; j++)
        source->spreads[j] = pow(condition, -(double)j / (double)MAX(width - 1, 1));
    for (size_t round = 0; round < rounds; round++) {
        shuffle pairs = shuffle_start(width, source->seed, "rotation", round);
        for (size_t j = 0; j + 1 < width; j += 2) {
            double angle = 2 * M_PI * random_uniform(stream);
            source->turns[source->turn_count++] =
                (turn){shuffle_at(&pairs, j), shuffle_at(&pairs, j + 1), cos(angle), sin(angle)};
        }
    }
}

static void draw_linear_truth(synthetic *source, const settings *s, random_stream *stream, error *err)
{
    draw_normals(stream, source->width, 1, source->coefficients);
    source->intercept[0] = s->has.generate_intercept ? s->generate_intercept : 0;
    if (s->has.coefficients) {
        size_t count =
            read_numbers("coefficients", s->coefficients, source->width, source->coefficients, err);
        if (count != source->width)
            fail(err, EASGD_ERR_INPUT, "%zu coefficients for %zu features", count, source->width);
    }
    if (s->has.uniform) {
        double ends[2] = {0};
        if (read_numbers("uniform", s->uniform, 2, ends, err) != 2 || ends[0] >= ends[1])
            fail(err, EASGD_ERR_INPUT, "--uniform takes a low and a high end, such as 0,10");
        source->uniform = true;
        source->low = ends[0];
        source->high = ends[1];
    }
    if (s->has.condition && (source->draws || source->uniform))
        fail(err, EASGD_ERR_INPUT, "--condition needs dense normal features: drop --nonzeros and --uniform");
    else if (s->has.condition)
        draw_conditioning(source, s->condition, stream, err);
}

static void draw_linear_row(const synthetic *source, random_stream *stream, drawn_row *row)
{
    double *x = row->values;
    for (size_t i = 0; i < row->count; i++)
        x[i] = source->uniform ? source->low + (source->high - source->low) * random_uniform(stream)
                               : random_normal(stream);
    if (row->columns) {
        for (size_t i = 0; i < row->count; i++)
            row->columns[i] = (int32_t)random_below(stream, source->width);
        merge_repeats(row);
    }
    for (size_t j = 0; source->spreads && j < row->count; j++)
        x[j] *= source->spreads[j];
    for (const turn *t = source->turns; source->turns && t < source->turns + source->turn_count; t++) {
        double first = x[t->first], second = x[t->second];
        x[t->first] = t->cosine * first - t->sine * second;
        x[t->second] = t->sine * first + t->cosine * second;
    }
    *row->labels = true_score(source, 0, row) + source->noise * random_normal(stream);
}

/* Equally likely classes, normal around c_k with deviation s, have the scores (c_k.x - |c_k|^2 / 2) / s^2.
 * Without noise any positive multiple of those is right. */
static void draw_classes_truth(synthetic *source, const settings *s, random_stream *stream, error *err)
{
    size_t width = source->width;
    source->centers = allocate(source->classes * width, sizeof *source->centers, err);
    if (failed(err))
        return;
    draw_normals(stream, source->classes * width, CLASS_DISTANCE / sqrt(2 * (double)width), source->centers);
    double precision = s->noise > 0 ? 1 / (s->noise * s->noise) : 1;
    for (size_t k = 0; k < source->classes; k++) {
        size_t output = source->outputs == 1 ? 0 : k;
        double weight = source->outputs == 1 && k == 0 ? -precision : precision;
        for (size_t j = 0; j < width; j++) {
            double center = source->centers[k * width + j];
            source->coefficients[output * width + j] += weight * center;
            source->intercept[output] -= weight * center * center / 2;
        }
    }
}

static void draw_classes_row(const synthetic *source, random_stream *stream, drawn_row *row)
{
    size_t label = random_below(stream, source->classes);
    for (size_t j = 0; j < source->width; j++)
        row->values[j] = source->centers[label * source->width + j] + source->noise * random_normal(stream);
    *row->labels = (double)label;
}

/* Columns of log-uniform popularity, like the words of a text, in a row of length 1. */
static void draw_words(const synthetic *source, random_stream *stream, drawn_row *row)
{
    double octaves = log2((double)source->width + 1), square = 0;
    for (size_t i = 0; i < row->count; i++) {
        size_t rank = (size_t)exp2(octaves * random_uniform(stream));
        row->columns[i] = source->by_popularity[MIN(rank, source->width) - 1];
        row->values[i] = 1;
    }
    merge_repeats(row);
    for (size_t i = 0; i < row->count; i++)
        square += row->values[i] * row->values[i];
    for (size_t i = 0; i < row->count; i++)
        row->values[i] /= sqrt(square);
}

/* Balances the classes: each intercept is minus the median score of a fixed set of rows. */
static void center_scores(synthetic *source, error *err)
{
    double *scores = allocate(source->outputs * MEDIAN_ROWS, sizeof *scores, err);
    drawn_row row = {.values = allocate(source->draws, sizeof *row.values, err),
                     .columns = allocate(source->draws, sizeof *row.columns, err)};
    random_stream stream = random_start(source->seed, "median", 0);
    for (size_t i = 0; i < MEDIAN_ROWS && !failed(err); i++) {
        row.count = source->draws;
        draw_words(source, &stream, &row);
        for (size_t k = 0; k < source->outputs; k++)
            scores[k * MEDIAN_ROWS + i] = true_score(source, k, &row);
    }
    for (size_t k = 0; k < source->outputs && !failed(err); k++) {
        qsort(scores + k * MEDIAN_ROWS, MEDIAN_ROWS, sizeof *scores, compare_numbers);
        source->intercept[k] = -scores[k * MEDIAN_ROWS + MEDIAN_ROWS / 2];
    }
    free(scores);
    free(row.values);
    free(row.columns);
}

static void draw_sparse_truth(synthetic *source, const settings *s, random_stream *stream, error *err)
{
    source->by_popularity = allocate(source->width, sizeof *source->by_popularity, err);
    if (failed(err))
        return;
    shuffle order = shuffle_start(source->width, source->seed, "popularity", 0);
    for (size_t j = 0; j < source->width; j++)
        source->by_popularity[j] = (int32_t)shuffle_at(&order, j);
    draw_normals(stream, source->outputs * source->width, s->noise > 0 ? 1 / s->noise : 1,
                 source->coefficients);
    center_scores(source, err);
}

/* The largest of score + Gumbel noise is a draw from the softmax of the scores. */
static void draw_sparse_row(const synthetic *source, random_stream *stream, drawn_row *row)
{
    draw_words(source, stream, row);
    size_t label = 0, unscored = source->classes - source->outputs;
    double best = -INFINITY;
    for (size_t k = 0; k < source->classes; k++) {
        double score = k < unscored ? 0 : true_score(source, k - unscored, row);
        if (source->noise > 0)
            score -= log(-log(random_uniform(stream)));
        if (score > best) {
            best = score;
            label = k;
        }
    }
    *row->labels = (double)label;
}

static const synthetic_kind linear_kind = {"linear", .features = 20, .noise = 0.1,
                                           .draw_truth = draw_linear_truth, .draw_row = draw_linear_row};
static const synthetic_kind classes_kind = {"classes",
                                            .features = 20,
                                            .classes = 3,
                                            .noise = 1,
                                            .draw_truth = draw_classes_truth,
                                            .draw_row = draw_classes_row};
static const synthetic_kind sparse_kind = {"sparse",
                                           .features = 1 << 20,
                                           .classes = 2,
                                           .draws = 80,
                                           .noise = 0.25,
                                           .draw_truth = draw_sparse_truth,
                                           .draw_row = draw_sparse_row};

static const synthetic_kind *const kinds[] = {&linear_kind, &classes_kind,    &sparse_kind, &surrogate_kind,
                                              &images_kind, &tomography_kind, &ratings_kind};

static void refuse_unused(const synthetic_kind *kind, const option_flags *given, error *err)
{
    bool linear = kind == &linear_kind, scan = kind == &tomography_kind, ratings = kind == &ratings_kind;
    const struct {
        const char *name;
        bool unused;
    } options[] = {
        {"features", given->features && kind->lay_out},
        {"shape", given->image_shape && kind != &images_kind && !scan},
        {"angles", given->angles && !scan},
        {"rows", given->generate_rows && scan},
        {"classes", given->classes && !kind->classes && !ratings},
        {"users", given->users && !ratings},
        {"items", given->items && !ratings},
        {"rank", given->generate_rank && !ratings},
        {"nonzeros", given->nonzeros && !linear && !kind->draws},
        {"coefficients", given->coefficients && !linear},
        {"intercept", given->generate_intercept && !linear},
        {"uniform", given->uniform && !linear},
        {"condition", given->condition && !linear},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].unused)
            fail(err, EASGD_ERR_INPUT, "--%s does not apply to 'generate %s'", options[i].name, kind->name);
}

easgd_status synthetic_create(const char *kind, settings *s, synthetic *out, error *err)
{
    *out = (synthetic){.seed = (uint64_t)s->seed, .part = (uint64_t)s->part, .type = ELEMENT_F64};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i]->name, kind) == 0)
            out->kind = kinds[i];
    if (!out->kind)
        return fail(err, EASGD_ERR_INPUT,
                    "cannot generate '%s': the kinds are linear, classes, sparse, surrogate, images, "
                    "tomography and ratings",
                    kind);
    refuse_unused(out->kind, &s->given, err);
    if (s->has.coefficients)
        CHOOSE(s, features, (int64_t)read_numbers("coefficients", s->coefficients, 0, NULL, err));
    CHOOSE(s, features, out->kind->features);
    CHOOSE(s, noise, out->kind->noise);
    out->width = (size_t)s->features;
    out->noise = s->noise;
    out->classes = (size_t)(s->has.classes ? s->classes : out->kind->classes);
    out->draws = (size_t)(s->has.nonzeros ? s->nonzeros : out->kind->draws);
    if (out->kind->lay_out) {
        out->kind->lay_out(out, s, err);
        s->generate_rows = out->rows > 0 ? out->rows : s->generate_rows;
        return err->status;
    }
    out->outputs = out->classes > 2 ? out->classes : 1;
    if ((double)out->outputs * (double)out->width > MOST_COEFFICIENTS)
        fail(err, EASGD_ERR_INPUT, "%zu classes of %zu features pass the limit of %g coefficients",
             out->classes, out->width, MOST_COEFFICIENTS);
    if (failed(err))
        return err->status;

    out->coefficients = allocate(out->outputs * out->width, sizeof *out->coefficients, err);
    out->intercept = allocate(out->outputs, sizeof *out->intercept, err);
    random_stream stream = random_start(out->seed, "truth", 0);
    if (!failed(err))
        out->kind->draw_truth(out, s, &stream, err);
    return err->status;
}

easgd_status synthetic_rows(const synthetic *source, int64_t first, size_t count, row_buffer *out, error *err)
{
    out->count = 0;
    if (row_buffer_reserve(out, count, count * source->draws, err) != EASGD_OK)
        return err->status;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        random_stream stream =
            random_start(source->seed, "row", (source->part << PART_SHIFT) + (uint64_t)first + i);
        drawn_row row = {.values = out->type == ELEMENT_U8 ? NULL : (double *)out->values + used,
                         .pixels = out->type == ELEMENT_U8 ? (uint8_t *)out->values + used : NULL,
                         .columns = out->sparse ? out->columns + used : NULL,
                         .count = out->sparse ? source->draws : source->width,
                         .number = first + (int64_t)i,
                         .labels = row_buffer_labels(out, i)};
        source->kind->draw_row(source, &stream, &row);
        if (!isfinite(*row.labels))
            return fail(err, EASGD_ERR_INPUT, "a target overflows: use smaller coefficients or features");
        if (out->sparse) {
            out->starts[i] = (int64_t)used;
            out->starts[i + 1] = (int64_t)(used + row.count);
        }
        used += row.count;
    }
    out->count = count;
    return EASGD_OK;
}

void synthetic_free(synthetic *source)
{
    free(source->coefficients);
    free(source->intercept);
    free(source->centers);
    free(source->spreads);
    free(source->turns);
    free(source->by_popularity);
    schema_free(&source->table);
    for (size_t k = 0; k < COUNT_OF(source->sides); k++) {
        free(source->sides[k].truth);
        free(source->sides[k].codes);
    }
    *source = (synthetic){0};
}
