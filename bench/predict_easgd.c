/* Times predictions from C, on one thread:  predict_easgd RUN ROWS */
#include "predict_timing.h"
#include <easgd_model.h>

static int predict(void *model, size_t rows, const float *x, float *out)
{
    return easgd_model_predict_float(model, rows, x, out);
}

int main(int argc, char **argv)
{
    easgd_model *model = NULL;
    int status = argc != 3 || easgd_model_load(argv[1], &model) ||
                 time_predictions(predict, model, strtoul(argv[2], NULL, 10), easgd_model_inputs(model),
                                  easgd_model_outputs(model));
    if (status)
        fprintf(stderr, "predict_easgd RUN ROWS: %s\n", easgd_model_message());
    easgd_model_free(model);
    return status;
}
