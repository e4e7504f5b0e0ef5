/* How well predictions match labels, beside the best constant prediction. */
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

/* Welford's update, which a large mean does not spoil. */
void metrics_add_target(metrics *sums, double label, double prediction)
{
    double before = label - sums->mean;
    sums->rows++;
    sums->mean += before / sums->rows;
    sums->spread += before * (label - sums->mean);
    sums->loss += (prediction - label) * (prediction - label) / 2;
    sums->absolute_error += fabs(prediction - label);
}

void metrics_add_class(metrics *sums, size_t label, size_t prediction, double score, error *err)
{
    sums->rows++;
    sums->correct += label == prediction;
    sums->class_rows[label]++;
    if (sums->confusion)
        sums->confusion[label * sums->classes + prediction]++;
    if (sums->classes == 2)
        ranking_add(&sums->order, score, label == 1, err);
}

static void add_over_ranks(const comm *world, metrics *sums)
{
    double totals[] = {sums->rows,    sums->rows * sums->mean, sums->loss,
                       sums->correct, sums->absolute_error,    sums->unseen};
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, totals, COUNT_OF(totals));
    double mean = world->size > 1 ? totals[1] / fmax(totals[0], 1) : sums->mean;
    sums->spread += sums->rows * (sums->mean - mean) * (sums->mean - mean);
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, &sums->spread, 1);
    sums->rows = totals[0];
    sums->mean = mean;
    sums->loss = totals[2];
    sums->correct = totals[3];
    sums->absolute_error = totals[4];
    sums->unseen = totals[5];
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, sums->class_rows, sums->classes);
    if (sums->confusion)
        comm_reduce(world, REDUCE_SUM, ELEMENT_F64, sums->confusion, sums->classes * sums->classes);
}

static void put_figure(json_t *summary, const char *key, double value)
{
    json_object_set_new(summary, key, isfinite(value) ? json_real(value) : json_null());
}

static void summarise_targets(const metrics *sums, json_t *summary)
{
    put_figure(summary, "baseline_loss", sums->spread / 2 / sums->rows);
    put_figure(summary, "rmse", sqrt(2 * sums->loss / sums->rows));
    put_figure(summary, "baseline_rmse", sqrt(sums->spread / sums->rows));
    put_figure(summary, "mae", sums->absolute_error / sums->rows);
    put_figure(summary, "r2", 1 - 2 * sums->loss / sums->spread);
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
    json_object_set_new(summary, "unseen_label_rows", json_integer((json_int_t)sums->unseen));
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
        sums->rows + sums->unseen == 0)
        return err->status;
    json_object_set_new(summary, "labelled_rows", json_integer((json_int_t)(sums->rows + sums->unseen)));
    put_figure(summary, "loss", sums->loss / sums->rows);
    if (sums->classes)
        summarise_classes(sums, summary);
    else
        summarise_targets(sums, summary);
    return EASGD_OK;
}

void metrics_free(metrics *sums)
{
    free(sums->class_rows);
    free(sums->confusion);
    ranking_free(&sums->order);
    *sums = (metrics){0};
}
