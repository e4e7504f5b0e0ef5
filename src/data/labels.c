/* The rules that tell classes from targets, and the search for a label's class. */
#include "data/labels.h"
#include "base/element.h"
#include "base/memory.h"
#include "data/class_codes.h"
#include "data/decimal.h"
#include "data/input_limits.h"
#include "data/spelling.h"
#include <math.h>
#include <strings.h>

enum { SHOWN_LENGTH = LABEL_TEXT_SIZE - 1 };

raw_label label_from_text(const char *text, size_t length)
{
    raw_label label = {.text = text, .length = length};
    if ((length == 4 && !strncasecmp(text, "true", 4)) || (length == 5 && !strncasecmp(text, "false", 5)))
        label.value = length == 4;
    else if (!decimal_parse(text, length, &label.value))
        label.value = NAN;
    return label;
}

/* Whether a number's text is a name in its own right, which its value would not give back: "007" or "true".
 */
static bool keeps_spelling(const raw_label *label)
{
    const char *text = label->text;
    return label->length > 1 &&
           ((text[0] == '0' && is_digit(text[1])) || (text[0] | 0x20) == 't' || (text[0] | 0x20) == 'f');
}

void labels_count(tally *seen, const raw_label *label, int64_t uses, error *err)
{
    if (isnan(label->value) && !label->length) {
        seen->counts.missing += uses;
        return;
    }
    if (isnan(label->value) || keeps_spelling(label))
        tally_remember(seen, &seen->words, label->text, label->length, uses, MAX_CLASSES, err);
    if (isnan(label->value)) {
        seen->counts.texts += uses;
        return;
    }
    double value = label->value + 0.0; /* -0 becomes 0 */
    tally_numbers(seen, value, uses);
    tally_remember(seen, &seen->values, &value, sizeof value, uses, MAX_CLASSES, err);
}

double class_value(const dictionary *classes, size_t k)
{
    return label_from_text(dictionary_text(classes, k), classes->words[k].length).value + 0.0;
}

bool labels_are_numbers(const schema *data_schema)
{
    for (size_t i = 0; i < data_schema->classes.count; i++)
        if (isnan(class_value(&data_schema->classes, i)))
            return false;
    return data_schema->labels == LABELS_TARGETS || data_schema->labels == LABELS_CLASSES;
}

/* Names each class once. Of the spellings of a number it keeps the first in sorted order. */
static void name_classes(const tally *seen, const double *sorted, const char *origin, const logger *logs,
                         schema *data_schema, error *err)
{
    dictionary texts = {0};
    dictionary spelled = {0}; /* a value, with the number of its word in place of the uses */
    for (size_t i = 0; i < seen->words.count && !failed(err); i++) {
        const char *word = dictionary_text(&seen->words, i);
        double value = class_value(&seen->words, i);
        int64_t at = isnan(value) ? -1 : dictionary_add(&spelled, &value, sizeof value, 0, err);
        if (at < 0)
            dictionary_add(&texts, word, strlen(word), seen->words.words[i].uses, err);
        else if (!spelled.words[at].uses ||
                 strcmp(word, dictionary_text(&seen->words, (size_t)spelled.words[at].uses - 1)) < 0)
            spelled.words[at].uses = (int64_t)i + 1;
    }
    spellings_merge(&texts, origin, logs, &data_schema->classes, err);
    data_schema->numeric_classes = !texts.count;
    for (size_t i = 0; i < seen->values.count && !failed(err); i++) {
        char digits[NUMBER_TEXT_SIZE];
        int64_t at = dictionary_find(&spelled, &sorted[i], sizeof *sorted);
        const char *name = at < 0 ? number_text(sorted[i], digits)
                                  : dictionary_text(&seen->words, (size_t)spelled.words[at].uses - 1);
        dictionary_add(&data_schema->classes, name, strlen(name), 0, err);
        data_schema->numeric_classes &= at < 0;
    }
    if (seen->counts.texts)
        dictionary_sort(&data_schema->classes, err);
    dictionary_free(&spelled);
    dictionary_free(&texts);
}

static easgd_status check_classes(const tally *seen, const double *sorted, const char *origin, error *err)
{
    size_t distinct = seen->words.count + seen->values.count;
    if (seen->counts.overflows || distinct > MAX_CLASSES)
        return fail(err, EASGD_ERR_INPUT,
                    "%s has more than %d different values, which is the limit on classes", origin,
                    MAX_CLASSES);
    if (seen->counts.fractions && distinct > FEW_CLASSES && tally_is_identifier(seen, distinct))
        return fail(
            err, EASGD_ERR_INPUT,
            "%s has %zu different numbers with fractions, which are no classes; use --model linear or mlp",
            origin, distinct);
    if (seen->values.count && fmax(-sorted[0], sorted[seen->values.count - 1]) >= 0x1p53)
        return fail(
            err, EASGD_ERR_INPUT,
            "%s has numbers beyond 2^53, which are too large to tell apart as classes; number the classes "
            "from 0, or give --label-kind targets",
            origin);
    for (size_t i = 0; i < seen->words.count; i++)
        if (!is_utf8(dictionary_text(&seen->words, i), seen->words.words[i].length))
            return fail(err, EASGD_ERR_INPUT,
                        "%s holds text that is not UTF-8; name its encoding with --encoding", origin);
    return EASGD_OK;
}

easgd_status labels_decide(const tally *seen, label_kind wanted, const char *origin, const logger *logs,
                           schema *data_schema, error *err)
{
    size_t count = seen->values.count;
    double *sorted = allocate(count, sizeof *sorted, err);
    if (!sorted)
        return err->status;
    for (size_t i = 0; i < count; i++)
        memcpy(&sorted[i], dictionary_text(&seen->values, i), sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    /* Flawed numbers become targets, so that reading them names the line of the first flaw. */
    if (wanted == LABELS_AUTOMATIC && seen->counts.texts)
        wanted = tally_is_flawed_numbers(seen, seen->words.count + count, seen->words.count) ? LABELS_TARGETS
                                                                                             : LABELS_CLASSES;
    if (wanted == LABELS_AUTOMATIC) {
        number_kind kind = number_kind_of(seen, sorted, data_schema->label_name);
        wanted = kind == NUMBERS_CODES ? LABELS_CLASSES : LABELS_TARGETS;
        if (kind == NUMBERS_COUNTS)
            log_note(logs, "%s looks like counts; if it names classes, give --label-kind classes", origin);
    }
    data_schema->labels = wanted;
    if (wanted == LABELS_CLASSES && !check_classes(seen, sorted, origin, err))
        name_classes(seen, sorted, origin, logs, data_schema, err);
    free(sorted);
    return err->status;
}

easgd_status label_map_start(label_map *map, const schema *data_schema, error *err)
{
    map->data_schema = data_schema;
    spellings_index(&data_schema->classes, &map->spellings, err);
    for (size_t i = 0; i < data_schema->classes.count && !failed(err); i++) {
        double value = class_value(&data_schema->classes, i);
        if (!isnan(value) && dictionary_find(&map->values, &value, sizeof value) < 0)
            dictionary_add(&map->values, &value, sizeof value, (int64_t)i, err);
    }
    return err->status;
}

double label_map_find(const label_map *map, const raw_label *label)
{
    if (map->data_schema->labels != LABELS_CLASSES)
        return isfinite(label->value) ? label->value : NAN;
    double value = label->value + 0.0;
    if (isnan(value) && label->length) {
        int64_t class =
            spelling_find(&map->data_schema->classes, &map->spellings, label->text, label->length);
        return class < 0 ? NAN : (double)class;
    }
    int64_t at = dictionary_find(&map->values, &value, sizeof value);
    return at < 0 ? NAN : (double)map->values.words[at].uses;
}

int64_t label_map_count_unseen(const label_map *map, const tally *seen, char example[LABEL_TEXT_SIZE])
{
    int64_t rows = 0;
    for (size_t i = 0; i < seen->words.count; i++) {
        raw_label label = label_from_text(dictionary_text(&seen->words, i), seen->words.words[i].length);
        if (!isnan(label.value) || !isnan(label_map_find(map, &label)))
            continue;
        if (!rows)
            snprintf(example, LABEL_TEXT_SIZE, "%s", label.text);
        rows += seen->words.words[i].uses;
    }
    for (size_t i = 0; i < seen->values.count; i++) {
        raw_label label = {0};
        memcpy(&label.value, dictionary_text(&seen->values, i), sizeof label.value);
        if (!isnan(label_map_find(map, &label)))
            continue;
        if (!rows)
            number_text(label.value, example);
        rows += seen->values.words[i].uses;
    }
    return rows;
}

easgd_status label_refuse(const label_map *map, const raw_label *label, const char *place, error *err)
{
    char digits[NUMBER_TEXT_SIZE];
    const char *text = label->length ? label->text : number_text(label->value, digits);
    int length = (int)MIN(label->length ? label->length : strlen(text), SHOWN_LENGTH);
    const dictionary *classes = &map->data_schema->classes;
    if (!label->length && !isfinite(label->value))
        return fail(err, EASGD_ERR_INPUT, "%s: the label is %s; remove the row or give it a label", place,
                    isnan(label->value) ? "NaN or missing" : "infinite");
    if (label->length && !is_utf8(label->text, label->length))
        return fail(err, EASGD_ERR_INPUT, "%s: the label is not UTF-8; name its encoding with --encoding",
                    place);
    if (label_count(map->data_schema->layout) > 1)
        return fail(
            err, EASGD_ERR_INPUT,
            "%s: the label '%.*s' is not a finite number; several labels must all be numbers to predict, "
            "and only a single one can name classes",
            place, length, text);
    if (!classes->count)
        return fail(err, EASGD_ERR_INPUT,
                    "%s: the label '%.*s' is not a finite number; correct it, or use a model of classes such "
                    "as softmax",
                    place, length, text);
    return fail(
        err, EASGD_ERR_INPUT,
        "%s: the label '%.*s' was not seen in training, which had %zu classes from '%.60s' to '%.60s'", place,
        length, text, classes->count, dictionary_text(classes, 0),
        dictionary_text(classes, classes->count - 1));
}

easgd_status weight_refuse(const raw_label *weight, const char *place, error *err)
{
    if (isnan(weight->value) && weight->length && is_utf8(weight->text, weight->length))
        return fail(err, EASGD_ERR_INPUT, "%s: the weight '%.*s' is not a finite number; correct it", place,
                    (int)MIN(weight->length, SHOWN_LENGTH), weight->text);
    return fail(err, EASGD_ERR_INPUT, "%s: the weight is %s; every row needs a finite weight of 0 or more",
                place,
                isnan(weight->value)   ? "NaN or missing"
                : isinf(weight->value) ? "infinite"
                                       : "negative");
}

void label_map_free(label_map *map)
{
    dictionary_free(&map->values);
    dictionary_free(&map->spellings);
}
