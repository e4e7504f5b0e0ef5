/* The option class-weights. */
#include "train/class_weights.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

static void balance(const statistics *facts, double *weights)
{
    double present = 0;
    for (size_t k = 0; k < facts->classes; k++)
        present += facts->class_rows[k] > 0;
    for (size_t k = 0; k < facts->classes; k++)
        if (facts->class_rows[k] > 0)
            weights[k] = (double)facts->rows / (present * facts->class_rows[k]);
}

static size_t find_class(const schema *columns, const char *name, size_t length, error *err)
{
    char *end = NULL;
    double value = number_parse(name, &end);
    bool numeric = columns->numeric_classes && length > 0 && end == name + length;
    for (size_t k = 0; k < columns->classes.count; k++) {
        const char *known = dictionary_text(&columns->classes, k);
        if (numeric ? number_parse(known, NULL) == value
                    : strlen(known) == length && !strncmp(known, name, length))
            return k;
    }
    fail(err, EASGD_ERR_INPUT, "class-weights: no class is called '%.*s'; the first two are '%s' and '%s'",
         (int)length, name, dictionary_text(&columns->classes, 0), dictionary_text(&columns->classes, 1));
    return 0;
}

/* A name may hold commas and equals signs: it ends at the first '=' that a whole weight follows. */
static const char *name_end(const char *item)
{
    for (const char *sign = strchr(item, '='); sign; sign = strchr(sign + 1, '=')) {
        char *end = NULL;
        number_parse(sign + 1, &end);
        if (end > sign + 1 && strchr(",", end[strspn(end, " ")]))
            return sign;
    }
    return NULL;
}

static void read_list(const char *text, const schema *columns, double *weights, error *err)
{
    size_t count = 0, classes = columns->classes.count;
    bool named = name_end(text) != NULL;
    for (const char *item = text; item && !failed(err); count++) {
        item += strspn(item, " ");
        const char *sign = name_end(item), *number = sign ? sign + 1 : item;
        char *end = NULL;
        double weight = number_parse(number, &end);
        end += strspn(end, " ");
        if (!(weight > 0 && isfinite(weight)) || !strchr(",", *end) || named != (sign != NULL))
            fail(err, EASGD_ERR_INPUT,
                 "class-weights takes 'balanced' or positive weights such as spam=5,ham=1, not '%s'", text);
        size_t k = sign ? find_class(columns, item, (size_t)(sign - item), err) : count;
        if (k < classes)
            weights[k] = weight;
        item = *end ? end + 1 : NULL;
    }
    if (!named && count != classes)
        fail(err, EASGD_ERR_INPUT, "class-weights: %zu weights for %zu classes", count, classes);
}

double *class_weights_read(const char *text, const schema *columns, const statistics *facts, error *err)
{
    if (columns->labels != LABELS_CLASSES) {
        fail(err, EASGD_ERR_INPUT, "class-weights needs classes, but the labels are numbers to predict");
        return NULL;
    }
    double *weights = allocate(columns->classes.count, sizeof *weights, err);
    for (size_t k = 0; weights && k < columns->classes.count; k++)
        weights[k] = 1;
    if (weights && strcmp(text, "balanced") == 0)
        balance(facts, weights);
    else if (weights)
        read_list(text, columns, weights, err);
    if (!failed(err))
        return weights;
    free(weights);
    return NULL;
}
