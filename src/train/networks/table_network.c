/* Chooses the network for a table, and its settings, from the table's sizes. */
#include "train/networks/table_network.h"

#include "base/memory.h"
#include "train/standardise.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FEWEST_FOLDED_ROWS = 20, MANY_ROWS = 20000, MOST_WAVE_VALUES = 256, MANY_PIXELS = 100 };

/* An ensemble makes up for few rows. With more, the time is better spent on one wider network. */
static const struct network_size {
    int64_t rows_below, members;
    size_t units, waves;
} sizes[] = {{FEWEST_FOLDED_ROWS, 1, 32, 3},
             {2500, 8, 32, 3},
             {MANY_ROWS, 5, 48, 4},
             {200000, 1, 64, 4},
             {INT64_MAX, 1, 128, 4}};

static const struct network_size *size_for(int64_t rows)
{
    const struct network_size *found = sizes;
    while (rows >= found->rows_below)
        found++;
    return found;
}

/* Of all workers' batches together, and of one worker's. */
static const double LEAST_JOINT_BATCH = 16, MOST_JOINT_BATCH = 512, LEAST_BATCH = 4;

static const double FEWEST_STEPS = 500; /* of that joint batch */

/* The settings are stated for so many rows, and follow powers of the rows from there. */
static const double USUAL_ROWS = 1000, USUAL_EPOCHS = 32, USUAL_LEARNING_RATE = 0.008, USUAL_GATE_L1 = 0.014;

/* The deviations of a normal column that lie between its quantiles at TAIL and 1 - TAIL. */
static const double TAIL = 0.05, NORMAL_RANGE = 3.29;
enum { QUANTILE_ROWS = 2048 };

/* A category of more codes may have some that training hardly meets, and a random start would stay as noise.
 */
enum { FEW_CODES = 32 };

static double power_of_rows(const statistics *facts, double power)
{
    return pow((double)facts->rows / USUAL_ROWS, power);
}

static double power_past_many_rows(const statistics *facts, double power)
{
    return pow(fmax((double)facts->rows / MANY_ROWS, 1), power);
}

bool table_has_columns(const schema *columns) { return !columns->sparse && columns->axes.rank < 2; }

bool table_network_suits(const schema *columns, const statistics *facts)
{
    bool pixels = facts->width > MANY_PIXELS && shared_deviation(facts) > 0;
    return table_has_columns(columns) &&
           (facts->rows < MANY_ROWS || columns->coded || (!pixels && facts->target_count <= 1));
}

int64_t table_network_members(int64_t rows) { return size_for(rows)->members; }

void table_network_layers(const model_config *config, const statistics *facts, char *out, size_t size)
{
    size_t numbers = 0;
    for (size_t j = 0; j < facts->width; j++)
        numbers += input_value_at(config->values, j).codes == 0;
    const struct network_size *usual = size_for(facts->rows);
    snprintf(out, size, "embed%zu,dense%zu,dense%zu", MIN(MOST_WAVE_VALUES / MAX(numbers, 1), usual->waves),
             usual->units, usual->units);
}

double table_network_gate_l1(const statistics *facts) { return USUAL_GATE_L1 * power_of_rows(facts, -0.7); }

bool table_network_learns_quickly(const network_plan *plan)
{
    return plan_embeds(plan) && (plan->layers->embedding.waves > 0 || plan_members(plan) > 1);
}

static double joint_batch(double rows)
{
    return fmin(fmin(fmax(sqrt(rows), LEAST_JOINT_BATCH), MOST_JOINT_BATCH), rows);
}

int64_t table_network_batch(const statistics *facts, int workers)
{
    double rows = (double)facts->rows;
    return (int64_t)fmin(exp2(round(log2(fmax(joint_batch(rows) / workers, LEAST_BATCH)))), rows);
}

double table_network_epochs(const statistics *facts)
{
    double rows = (double)facts->rows;
    return ceil(fmax(USUAL_EPOCHS * power_of_rows(facts, -0.15) * power_past_many_rows(facts, -0.2),
                     FEWEST_STEPS * joint_batch(rows) / rows));
}

/* Each worker divides its steps by the size of its own gradients, which a smaller batch makes larger. */
double table_network_learning_rate(const statistics *facts, int workers)
{
    return USUAL_LEARNING_RATE * power_past_many_rows(facts, -0.1) * pow(workers, 0.25);
}

/* The factor only grows, and only for a column that varies apart from its tails. */
static void scale_robustly(const batch *sample, size_t j, double *sorted, model_config *config)
{
    const row_block *block = sample->block;
    size_t count = sample->count, size = element_size(block->type);
    for (size_t i = 0; i < count; i++)
        elements_convert(1, block->type,
                         (const char *)block->values + (batch_row(sample, i) * block->width + j) * size,
                         ELEMENT_F64, sorted + i);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    size_t cut = (size_t)((double)count * TAIL);
    double low = sorted[cut], high = sorted[count - 1 - cut], median = sorted[count / 2];
    if (high > low) {
        config->shift[j] = median > low && median < high ? median : config->shift[j];
        config->factor[j] = fmax(config->factor[j], NORMAL_RANGE / (high - low));
    }
}

void table_network_scale(const comm *world, dataset *data, bool standardises, model_config *config,
                         error *err)
{
    const statistics *facts = dataset_statistics(data);
    batch sample = {0};
    bool robust = standardises && config->shift && config->factor && shared_deviation(facts) == 0;
    double *sorted = robust && world->rank == 0 ? allocate(QUANTILE_ROWS, sizeof *sorted, err) : NULL;
    if (sorted)
        dataset_sample(data, QUANTILE_ROWS, &sample, err);
    for (size_t j = 0; j < facts->width && !failed(err); j++) {
        input_value value = input_value_at(config->values, j);
        if (value.codes && config->shift)
            config->shift[j] = 0;
        if (value.codes && config->factor)
            config->factor[j] = 1;
        if (sorted && !value.codes && !value.is_trend && config->factor[j] > 0)
            scale_robustly(&sample, j, sorted, config);
    }
    free(sorted);
    if (comm_agree(world, err) == EASGD_OK && robust) {
        comm_broadcast(world, 0, config->shift, facts->width * sizeof *config->shift);
        comm_broadcast(world, 0, config->factor, facts->width * sizeof *config->factor);
    }
}

void table_network_start(const model_config *config, double *stored)
{
    FOR_EACH_PARAMETER (each, &config->network.parameters) {
        double *vectors = stored + each->offset;
        for (size_t j = 0; each->vector_size && config->values && j < config->schema.width; j++) {
            size_t codes = config->values[j].codes, random = codes > 0 && codes <= FEW_CODES ? codes - 1 : 0;
            memset(vectors + random * each->vector_size, 0,
                   (codes - random) * each->vector_size * sizeof *vectors);
            vectors += codes * each->vector_size;
        }
    }
}
