/* Scores a sample of rows, and stores the targets beside their predictions, or bins of probabilities. */
#include "predict/stored_predictions.h"

#include "base/memory.h"
#include "runfile/prediction_columns.h"
#include <inttypes.h>
#include <xxhash.h>

/* A scatter plot shows no more than MOST_POINTS. Bins gain from every row, so they get this share of the
 * run's rows and those that a step would take so many nanoseconds for; scoring costs a third of that. */
enum { FEWEST_ROWS = 1000, MOST_POINTS = 2000, MOST_BINNED_ROWS = 20000 };
static const double SHARE_OF_RUN = 0.005, ALLOWANCE = 2e6;

enum { MOST_TARGETS = 6, SCORED_VALUES = 1 << 16 };

typedef struct prediction_sample {
    const model_config *config;
    size_t rows, targets;                             /* that were kept; no targets for classes */
    double *predicted, *truth;                        /* rows x targets */
    double bins[CALIBRATION_BINS][CALIBRATION_WIDTH]; /* sums */
} prediction_sample;

static size_t rows_wanted(const prediction_source *source)
{
    double affordable = SHARE_OF_RUN * (double)source->samples + ALLOWANCE / source->row_cost;
    return (size_t)fmin(fmax(affordable, FEWEST_ROWS),
                        model_config_has_targets(source->config) ? MOST_POINTS : MOST_BINNED_ROWS);
}

static void keep_targets(prediction_sample *kept, const double *predictions, const double *targets)
{
    for (size_t k = 0; k < kept->targets; k++) {
        kept->predicted[kept->rows * kept->targets + k] = predictions[k];
        kept->truth[kept->rows * kept->targets + k] = targets[k];
    }
    kept->rows++;
}

static void keep_class(prediction_sample *kept, const double *outputs, double label, double weight)
{
    size_t count = model_config_outputs(kept->config), judged = count == 2;
    for (size_t k = 1; count > 2 && k < count; k++)
        judged = outputs[k] > outputs[judged] ? k : judged;
    double probability = outputs[judged];
    if (!(probability >= 0))
        return;
    double *bin = kept->bins[(size_t)fmin(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1)];
    bin[CALIBRATION_ROWS]++;
    bin[CALIBRATION_WEIGHT] += weight;
    bin[CALIBRATION_PREDICTED] += weight * probability;
    bin[CALIBRATION_OBSERVED] +=
        label == (kept->config->loss == LOSS_LOGISTIC ? 1 : (double)judged) ? weight : 0;
    kept->rows++;
}

static void score_rows(const prediction_source *source, const batch *sample, prediction_sample *kept,
                       error *err)
{
    size_t width = model_config_outputs(source->config), most = MAX(SCORED_VALUES / width, 1);
    double *outputs = allocate_unzeroed(most, width * sizeof *outputs, err);
    for (size_t first = 0; first < sample->count && !failed(err); first += most) {
        batch part = {sample->block, sample->rows + first, MIN(sample->count - first, most)};
        model_evaluate(source->model, &part, source->x, &(model_score){0}, outputs);
        for (size_t i = 0; i < part.count; i++) {
            const double *labels = row_labels(part.block, batch_row(&part, i));
            double weight = row_weight(part.block, batch_row(&part, i));
            if (weight > 0 && kept->targets > 0)
                keep_targets(kept, outputs + i * width, labels);
            else if (weight > 0)
                keep_class(kept, outputs + i * width, *labels, weight);
        }
    }
    free(outputs);
}

/* Two runs were scored on the same rows if this is the same, however their models read the features. */
static json_t *label_fingerprint(const batch *sample, int64_t all_rows)
{
    uint64_t hash = (uint64_t)all_rows;
    for (size_t i = 0; i < MIN(sample->count, FEWEST_ROWS); i++)
        hash = XXH3_64bits_withSeed(row_labels(sample->block, batch_row(sample, i)),
                                    label_width(sample->block->layout) * sizeof(double), hash);
    return json_sprintf("%016" PRIx64, hash);
}

/* Of the targets that were kept, or of the second class of two. */
static json_t *output_names(const prediction_sample *kept)
{
    const schema *columns = &kept->config->schema;
    json_t *names = json_array();
    for (size_t k = 0; k < kept->targets; k++) {
        const char *name =
            k < columns->target_names.count ? columns->target_names.items[k] : columns->label_name;
        json_t *text = json_string(name);
        json_array_append_new(names, text ? text : json_string("target"));
    }
    if (kept->targets == 0 && columns->classes.count == 2)
        json_array_append_new(names, json_string(dictionary_text(&columns->classes, 1)));
    return names;
}

static void put_bins(prediction_sample *kept, archive *file, error *err)
{
    series table = calibration_series();
    for (size_t b = 0; b < CALIBRATION_BINS; b++) {
        double *bin = kept->bins[b];
        if (bin[CALIBRATION_ROWS] == 0)
            continue;
        bin[CALIBRATION_LOW] = (double)b / CALIBRATION_BINS;
        bin[CALIBRATION_PREDICTED] /= bin[CALIBRATION_WEIGHT];
        bin[CALIBRATION_OBSERVED] /= bin[CALIBRATION_WEIGHT];
        series_append(&table, bin, err);
    }
    archive_put_series(file, CALIBRATION_GROUP, &table, err);
    series_free(&table);
}

static void put_sample(const prediction_source *source, const batch *sample, prediction_sample *kept,
                       archive *file, error *err)
{
    const model_config *config = source->config;
    shape extent = {2, {kept->rows, kept->targets}};
    json_t *about = json_pack(
        "{s:s, s:I, s:I, s:o, s:o}", "split", source->validation ? "validation" : "training", "rows",
        (json_int_t)kept->rows, kept->targets > 0 ? "targets" : "classes",
        (json_int_t)(kept->targets > 0 ? model_config_outputs(config) : config->schema.classes.count),
        "names", output_names(kept), "label_fingerprint",
        label_fingerprint(sample, dataset_rows(source->data)));
    archive_put_attributes(file, PREDICTIONS_GROUP, about, err);
    json_decref(about);
    if (kept->targets == 0) {
        put_bins(kept, file, err);
        return;
    }
    archive_put_array(file, PREDICTED_VALUES_PATH, ELEMENT_F64, extent, kept->predicted, NULL, err);
    archive_put_array(file, TRUE_VALUES_PATH, ELEMENT_F64, extent, kept->truth, NULL, err);
}

void predictions_store(const prediction_source *source, archive *file, error *err)
{
    const model_config *config = source->config;
    size_t wanted = rows_wanted(source);
    error trouble = {0};
    batch sample = {0};
    prediction_sample kept = {.config = config};
    /* A new sample of streamed rows would read the files again. */
    dataset_sample(source->data, dataset_resident(source->data) ? wanted : source->rows_at_hand, &sample,
                   &trouble);
    sample.count = MIN(sample.count, wanted);
    if (model_config_has_targets(config)) {
        kept.targets = MIN(model_config_outputs(config), MOST_TARGETS);
        kept.predicted = allocate(wanted, kept.targets * sizeof(double), &trouble);
        kept.truth = allocate(wanted, kept.targets * sizeof(double), &trouble);
    }
    score_rows(source, &sample, &kept, &trouble);
    if (!failed(&trouble) && kept.rows > 0)
        put_sample(source, &sample, &kept, file, err);
    free(kept.predicted);
    free(kept.truth);
}
