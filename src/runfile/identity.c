/* Comparing a job with the saved one. */
#include "runfile/identity.h"

#include <stdlib.h>

easgd_status identity_check(json_t *now, json_t *saved, const char *subject, const char *advice, error *err)
{
    const size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    const char *name;
    json_t *value;
    json_object_foreach (now, name, value) {
        json_t *before = json_object_get(saved, name);
        if (json_equal(value, before ? before : json_null()))
            continue;
        char *is = json_dumps(value, flags), *was = json_dumps(before, flags);
        fail(err, EASGD_ERR_INPUT,
             "cannot resume: %s has changed: %s is %.200s, but the saved run has %.200s%s", subject, name,
             is ? is : "none", was ? was : "none", advice);
        free(is);
        free(was);
    }
    return err->status;
}
