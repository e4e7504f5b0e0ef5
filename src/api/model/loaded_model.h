/* The inside of an easgd_model. */
#pragma once

#include "data/codes/recoding.h"
#include "predict/model_config.h"
#include <easgd_model.h>
#include <pthread.h>

struct easgd_model {
    model_config config;
    schema inputs; /* of the caller's rows, which have indicator features and are not centred */
    recoding to_model;
    double *stored; /* the parameters in the order of the file */
    void *x;        /* and in memory, which all threads read */

    pthread_mutex_t lock;            /* of the rest */
    struct prediction_scratch *idle; /* a list, of as many as threads have predicted at once */

    /* Made when they are first asked for. */
    char *description;
    text_list input_names;
    double *plain_scaling; /* stand for a shift and a factor that the model lacks */
};

/* False, with this thread's message set, for a model that is NULL or was freed. */
bool loaded_model_check(const easgd_model *loaded);

static inline size_t loaded_model_classes(const easgd_model *loaded)
{
    return model_config_has_targets(&loaded->config) ? 0 : loaded->config.schema.classes.count;
}

static inline size_t loaded_model_outputs(const easgd_model *loaded)
{
    return loaded_model_classes(loaded) ? loaded_model_classes(loaded)
                                        : model_config_outputs(&loaded->config);
}
