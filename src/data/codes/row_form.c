/* Choosing between codes, dense rows and sparse rows, and centring the last. */
#include "data/codes/row_form.h"
#include "base/memory.h"
#include <math.h>

/* Indicator features are dense while there are at most so many in all, or so many for each stored value.
 * Dense rows can be centred and whitened. */
enum { WIDEST_DENSE = 256, DENSE_FOR_EACH_VALUE = 4 };

/* A centre is a multiple of about this share of its deviation, so that the rounding of the sums, which
 * depends on the number of ranks, does not show in it. */
static const double CENTRE_GRAIN = 0x1p-4;

easgd_status row_form_choose(const schema *stored, const schema *known, category_form wanted,
                             const char *origin, row_form *out, error *err)
{
    schema *delivered = &out->delivered;
    if (schema_copy(stored, delivered, err))
        return err->status;
    if (known && known->column_count) {
        schema_take_rows(delivered, known, err);
    } else if (stored->coded && wanted != CATEGORIES_AS_CODES) {
        schema_set_coded(delivered, false);
        delivered->sparse = wanted == CATEGORIES_AS_INDICATORS &&
                            delivered->width > MAX(WIDEST_DENSE, DENSE_FOR_EACH_VALUE * stored->width);
        out->needs_centres =
            delivered->sparse && stored->width > schema_count_columns(stored, COLUMN_CATEGORY);
    }
    if (delivered->width != stored->width)
        delivered->axes = (row_axes){0};
    return failed(err) ? err->status : recoding_start(stored, delivered, origin, &out->from_stored, err);
}

easgd_status row_form_centre(row_form *form, const statistics *stored, error *err)
{
    recoding *plan = &form->from_stored;
    schema *delivered = &form->delivered;
    form->needs_centres = false;
    if (!(delivered->centres = allocate(plan->count, sizeof *delivered->centres, err)))
        return err->status;
    for (recoded_value *each = plan->values; each < plan->values + plan->count; each++) {
        if (each->category || stored->variance[each->from] == 0)
            continue;
        double grain = ldexp(CENTRE_GRAIN, ilogb(sqrt(stored->variance[each->from])));
        each->centre = round(stored->mean[each->from] / grain) * grain;
        if (each->centre != 0)
            delivered->centres[delivered->centre_count++] = (centred_feature){each->to, each->centre};
    }
    return err->status;
}

size_t row_form_bytes(const row_form *form, element_type stored_type, size_t stored_bytes)
{
    if (!form->from_stored.values)
        return stored_bytes;
    size_t labels = label_width(form->delivered.layout) * sizeof(double);
    return MAX(stored_bytes, recoding_row_bytes(&form->from_stored, stored_type) + labels);
}

void row_form_free(row_form *form)
{
    recoding_free(&form->from_stored);
    schema_free(&form->delivered);
}
