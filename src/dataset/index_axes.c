/* The further axes of the rows: agreeing on them among the files, or holding the files to a known schema's.
 */
#include "base/memory.h"
#include "dataset/index.h"
#include <stdio.h>
#include <string.h>

enum { AXES_TEXT_SIZE = 12 * ARRAY_MAX_RANK };

/* Such as "32 x 32 x 3", without the axes of size 1, which do not change the order of the features. Empty if
 * fewer than two are left. */
static const char *axes_text(size_t count, const size_t *sizes, char out[AXES_TEXT_SIZE])
{
    size_t used = 0, shown = 0;
    for (size_t k = 0; k < count && used < AXES_TEXT_SIZE; k++)
        if (sizes[k] > 1)
            used +=
                (size_t)snprintf(out + used, AXES_TEXT_SIZE - used, "%s%zu", shown++ ? " x " : "", sizes[k]);
    if (shown < 2)
        *out = '\0';
    return out;
}

static void check_known_axes(const dataset_index *files, error *err)
{
    const row_axes *known = &files->rules.data_schema.axes;
    char wanted[AXES_TEXT_SIZE], own[AXES_TEXT_SIZE];
    axes_text(known->rank, known->sizes, wanted);
    for (const source *from = files->sources; *wanted && from < files->sources + files->source_count; from++)
        if (*axes_text(from->axis_count, from->axes, own) && strcmp(own, wanted) != 0)
            fail(err, EASGD_ERR_INPUT,
                 "%s has rows of %s, but those of training were %s; put its axes in that order, as NumPy's "
                 "transpose does",
                 from->file.path, own, wanted);
}

static row_axes axes_of(const source *from)
{
    row_axes axes = {0};
    if (from->axis_count > 1 && from->axis_count <= COUNT_OF(axes.sizes)) {
        axes.rank = from->axis_count;
        memcpy(axes.sizes, from->axes, axes.rank * sizeof *axes.sizes);
    }
    return axes;
}

easgd_status dataset_index_settle_axes(const comm *world, dataset_index *files, error *err)
{
    schema *data_schema = &files->rules.data_schema;
    if (files->rules.known) {
        check_known_axes(files, err);
        return err->status;
    }
    row_axes common = axes_of(files->sources);
    for (const source *from = files->sources; from < files->sources + files->source_count; from++) {
        row_axes own = axes_of(from);
        if (memcmp(&own, &common, sizeof own) != 0) {
            log_note(files->rules.logs,
                     "the rows of %s have other axes than those of %s, so all count as flat", from->file.path,
                     files->sources->file.path);
            common = (row_axes){0};
            break;
        }
    }
    /* An array that is read as a table may have lost or gained features. */
    size_t width = 1;
    for (size_t k = 0; k < common.rank; k++)
        width *= common.sizes[k];
    bool same = comm_all_same(world, &common, sizeof common);
    data_schema->axes = same && width == data_schema->width ? common : (row_axes){0};
    return err->status;
}
