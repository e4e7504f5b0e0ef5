/* Writes a synthetic problem to files. */
#include "generate/generate.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "dataset/shards/shard_writer.h"
#include "generate/synthetic.h"
#include <math.h>

enum { BLOCK_ENTRIES = 1 << 18, WIDEST_TABLE = 10000, LONGEST_SHOWN_TRUTH = 100 };

typedef struct producer {
    synthetic source;
    row_buffer drawn, stored; /* as they are drawn, and in the type of the files */
    row_block block;
    int64_t *numbers; /* 0, 1, 2... */
    size_t block_rows;
} producer;

static easgd_status producer_start(producer *out, error *err)
{
    const synthetic *source = &out->source;
    out->drawn = (row_buffer){source->width, source->type, .sparse = source->draws > 0, .labelled = true,
                              .layout = source->layout};
    out->stored = out->drawn;
    /* A consistent system stays consistent only with every digit. */
    out->stored.type = (source->classes || source->table.column_count) && source->type == ELEMENT_F64
                           ? ELEMENT_F32
                           : source->type;
    out->block_rows = MAX(BLOCK_ENTRIES / (source->draws ? source->draws : source->width), 1);
    out->numbers = allocate(out->block_rows, sizeof *out->numbers, err);
    for (size_t i = 0; out->numbers && i < out->block_rows; i++)
        out->numbers[i] = (int64_t)i;
    return err->status;
}

static easgd_status produce(void *self, int64_t first, size_t most, int64_t end, batch *out, error *err)
{
    producer *maker = self;
    size_t count = MIN(MIN(most, maker->block_rows), (size_t)(end - first));
    if (synthetic_rows(&maker->source, first, count, &maker->drawn, err) != EASGD_OK)
        return err->status;
    maker->block = row_buffer_view(&maker->drawn);
    *out = (batch){&maker->block, maker->numbers, count};
    if (maker->stored.type != maker->drawn.type) {
        maker->stored.count = 0;
        row_buffer_append(&maker->stored, out, err);
        maker->block = row_buffer_view(&maker->stored);
    }
    return err->status;
}

static void write_table_rows(FILE *stream, const row_block *block)
{
    char text[NUMBER_TEXT_SIZE];
    for (size_t i = 0; i < block->count; i++) {
        for (size_t j = i * block->width; j < (i + 1) * block->width; j++) {
            if (block->type == ELEMENT_U8)
                fprintf(stream, "%d,", ((const uint8_t *)block->values)[j]);
            else if (block->type == ELEMENT_F32)
                fprintf(stream, "%.9g,", (double)((const float *)block->values)[j]);
            else
                fprintf(stream, "%.17g,", ((const double *)block->values)[j]);
        }
        for (size_t k = 0, count = label_count(block->layout); k < count; k++)
            fprintf(stream, "%s%c", number_text(row_labels(block, i)[k], text), k + 1 < count ? ',' : '\n');
    }
}

static void write_header(const synthetic *source, FILE *stream)
{
    size_t named = source->table.column_count;
    for (size_t j = 0; j < named; j++)
        fprintf(stream, "%s%c", source->table.columns[j].name, j + 1 < named ? ',' : '\n');
    if (named > 0)
        return;
    for (size_t j = 0; j < source->width; j++)
        fprintf(stream, "x%zu,", j + 1);
    size_t targets = label_count(source->layout);
    if (targets == 1)
        fputs("y\n", stream);
    for (size_t k = 1; targets > 1 && k <= targets; k++)
        fprintf(stream, "y%zu%c", k, k < targets ? ',' : '\n');
}

static void fill_table(producer *maker, const settings *s, const logger *logs, FILE *stream, error *err)
{
    write_header(&maker->source, stream);
    batch rows = {0};
    for (int64_t first = 0; first < s->generate_rows && !ferror(stream); first += (int64_t)rows.count) {
        if (stop_check_writing(s->out, err) != EASGD_OK ||
            produce(maker, first, SIZE_MAX, s->generate_rows, &rows, err) != EASGD_OK)
            break;
        write_table_rows(stream, rows.block);
        log_progress(logs, (double)first / (double)s->generate_rows, "writing %s", s->out);
    }
}

static easgd_status write_table(producer *maker, const settings *s, const logger *logs, error *err)
{
    const synthetic *source = &maker->source;
    if (source->draws || source->width > WIDEST_TABLE)
        return fail(err, EASGD_ERR_INPUT,
                    "%s: a table takes up to %d dense features; write a .h5 file or a folder", s->out,
                    WIDEST_TABLE);
    temporary_file file = {0};
    stop_hold_signals();
    if (file_check_output(s->out, s->force, err) == EASGD_OK &&
        temporary_file_open(&file, s->out, err) == EASGD_OK)
        fill_table(maker, s, logs, file.stream, err);
    temporary_file_close(&file, err);
    stop_release_signals();
    return err->status;
}

/* Collective. Returns the number of files. */
static int64_t write_shards(const comm *world, producer *maker, const settings *s, const logger *logs,
                            error *err)
{
    const synthetic *source = &maker->source;
    const shard_extra truth[] = {
        {"/truth/coefficients", source->outputs, source->width, source->coefficients},
        {"/truth/intercept", source->outputs, 0, source->intercept},
        {"/truth/centers", source->classes, source->width, source->centers},
    };
    shard_spec spec = {
        .path = s->out,
        .force = s->force,
        .rows = s->generate_rows,
        .shards = s->has.shards ? s->shards : 0,
        .width = source->width,
        .sparse = source->draws > 0,
        .entries = s->generate_rows * (int64_t)source->draws,
        .type = maker->stored.type,
        .axes = source->axes,
        .labelled = true,
        .layout = source->layout,
        .label_type = source->classes ? ELEMENT_I32 : ELEMENT_F64,
        .schema = source->table.column_count ? schema_to_json(&source->table, err) : NULL,
        .extras = truth,
        .extra_count = source->outputs ? COUNT_OF(truth) - !source->centers : 0,
        .produce = produce,
        .self = maker,
        .logs = logs,
    };
    shards_write(world, &spec, err);
    json_decref(spec.schema);
    return spec.shards;
}

static json_t *number_array(size_t count, const double *values)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_real(values[i]));
    return array;
}

static json_t *summarise(const synthetic *source, const settings *s, const char *kind, int64_t files)
{
    json_t *summary = json_pack("{ss ss* sI sI sI sf}", "kind", kind, "out", s->out, "files",
                                (json_int_t)files, "rows", (json_int_t)s->generate_rows, "features",
                                (json_int_t)source->width, "noise", source->noise);
    if (source->classes)
        json_object_set_new(summary, "classes", json_integer((json_int_t)source->classes));
    if (source->layout.targets)
        json_object_set_new(summary, "targets", json_integer((json_int_t)source->layout.targets));
    if (source->scan.angles)
        json_object_update_new(summary, json_pack("{sI sI sf}", "angles", (json_int_t)source->scan.angles,
                                                  "rays", (json_int_t)source->scan.rays, "noise_norm",
                                                  source->scan.deviation * sqrt((double)source->rows)));
    if (source->sides->count)
        json_object_update_new(summary, json_pack("{sI sI sI}", "users", (json_int_t)source->sides[0].count,
                                                  "items", (json_int_t)source->sides[1].count, "rank",
                                                  (json_int_t)source->rank));
    if (source->axes.rank)
        json_object_set_new(summary, "axes", row_axes_to_json(&source->axes));
    if (source->outputs && source->outputs * source->width <= LONGEST_SHOWN_TRUTH) {
        json_t *coefficients = json_array();
        for (size_t k = 0; k < source->outputs; k++)
            json_array_append_new(coefficients,
                                  number_array(source->width, source->coefficients + k * source->width));
        json_object_set_new(summary, "coefficients", coefficients);
        json_object_set_new(summary, "intercept", number_array(source->outputs, source->intercept));
    }
    return summary;
}

easgd_status generate_run(const comm *world, settings *s, const char *kind, const logger *logs,
                          json_t **summary, error *err)
{
    producer maker = {0};
    int64_t files = 1;
    if (synthetic_create(kind, s, &maker.source, err) == EASGD_OK)
        producer_start(&maker, err);
    if (!s->has.out)
        fail(err, EASGD_ERR_INPUT, "generate needs --out: a .h5 file, a .csv file or a folder for shards");
    if (comm_agree(world, err) == EASGD_OK) {
        if (!text_ends_with(s->out, ".csv"))
            files = write_shards(world, &maker, s, logs, err);
        else if (world->rank == 0)
            write_table(&maker, s, logs, err);
    }
    if (comm_agree(world, err) == EASGD_OK)
        *summary = summarise(&maker.source, s, kind, files);
    synthetic_free(&maker.source);
    row_buffer_free(&maker.drawn);
    row_buffer_free(&maker.stored);
    free(maker.numbers);
    return err->status;
}
