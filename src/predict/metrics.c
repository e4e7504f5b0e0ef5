/* How well predictions match classes, beside the best constant prediction. */
#include "predict/metrics.h"

#include "base/memory.h"
#include <math.h>

enum { MOST_CONFUSED_CLASSES = 1000 };

easgd_status metrics_start(metrics *out, size_t classes, error *err)
{
    *out = (metrics){.classes = classes, .class_rows = allocate(classes, sizeof(double), err)};
    if (classes <= MOST_CONFUSED_CLASSES)
        out->confusion = allocate(classes * classes, sizeof(double), err);
    return err->status;
}

void metrics_add_class(metrics *sums, size_t label, size_t prediction, double score, double weight,
                       error *err)
{
    sums->labelled++;
    sums->rows += weight;
    sums->correct += label == prediction ? weight : 0;
    sums->class_rows[label] += weight;
    if (sums->confusion)
        sums->confusion[label * sums->classes + prediction]++;
    if (sums->classes == 2 && weight > 0)
        ranking_add(&sums->order, score, label == 1, err);
}

static void add_over_ranks(const comm *world, metrics *sums)
{
    double *figures[] = {&sums->labelled,    &sums->rows, &sums->unseen,
                         &sums->unseen_rows, &sums->loss, &sums->correct};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        comm_reduce(world, REDUCE_SUM, ELEMENT_F64, figures[i], 1);
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, sums->class_rows, sums->classes);
    if (sums->confusion)
        comm_reduce(world, REDUCE_SUM, ELEMENT_F64, sums->confusion, sums->classes * sums->classes);
}

void put_figure(json_t *summary, const char *key, double value)
{
    json_object_set_new(summary, key, isfinite(value) ? json_real(value) : json_null());
}

static void summarise_classes(metrics *sums, json_t *summary)
{
    double entropy = 0, commonest = 0;
    for (size_t k = 0; k < sums->classes; k++) {
        double share = sums->class_rows[k] / sums->rows;
        entropy -= share > 0 ? share * log(share) : 0;
        commonest = fmax(commonest, sums->class_rows[k]);
    }
    put_figure(summary, "baseline_loss", entropy);
    put_figure(summary, "accuracy", sums->correct / (sums->rows + sums->unseen));
    put_figure(summary, "baseline_accuracy", commonest / (sums->rows + sums->unseen));
    json_object_set_new(summary, "unseen_label_rows", json_integer((json_int_t)sums->unseen_rows));
    if (sums->classes == 2)
        put_figure(summary, "auc", ranking_area(&sums->order));
    if (!sums->confusion)
        return;
    json_t *matrix = json_array();
    for (size_t label = 0; label < sums->classes; label++) {
        json_t *row = json_array();
        for (size_t k = 0; k < sums->classes; k++)
            json_array_append_new(row, json_integer((json_int_t)sums->confusion[label * sums->classes + k]));
        json_array_append_new(matrix, row);
    }
    json_object_set_new(summary, "confusion", matrix);
}

easgd_status metrics_summarise(const comm *world, metrics *sums, json_t *summary, error *err)
{
    add_over_ranks(world, sums);
    if (ranking_gather(world, &sums->order, err) != EASGD_OK || world->rank > 0 ||
        sums->labelled + sums->unseen_rows == 0)
        return err->status;
    json_object_set_new(summary, "labelled_rows",
                        json_integer((json_int_t)(sums->labelled + sums->unseen_rows)));
    put_figure(summary, "loss", sums->loss / sums->rows);
    summarise_classes(sums, summary);
    return EASGD_OK;
}

void metrics_free(metrics *sums)
{
    free(sums->class_rows);
    free(sums->confusion);
    ranking_free(&sums->order);
    *sums = (metrics){0};
}
