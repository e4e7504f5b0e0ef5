/* Times onnxruntime's predictions from C, on one thread:  predict_onnxruntime MODEL ROWS INPUTS OUTPUTS
 * Its tensors are bound once, so that a call allocates and looks up nothing. */
#include "../predict_timing.h"
#include <onnxruntime_c_api.h>

static const OrtApi *api;
static OrtSession *session;
static OrtIoBinding *binding;
static int64_t inputs, outputs;

static void check(OrtStatus *status)
{
    if (status) {
        fprintf(stderr, "%s\n", api->GetErrorMessage(status));
        exit(1);
    }
}

static OrtValue *tensor(const float *values, size_t rows, int64_t width)
{
    OrtMemoryInfo *memory;
    OrtValue *made;
    check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateTensorWithDataAsOrtValue(memory, (void *)values, rows * (size_t)width * sizeof *values,
                                              (int64_t[]){(int64_t)rows, width}, 2,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &made));
    return made;
}

static int predict(void *unused, size_t rows, const float *x, float *out)
{
    (void)unused;
    if (!binding) {
        check(api->CreateIoBinding(session, &binding));
        check(api->BindInput(binding, "x", tensor(x, rows, inputs)));
        check(api->BindOutput(binding, "prediction", tensor(out, rows, outputs)));
    }
    check(api->RunWithBinding(session, NULL, binding));
    return 0;
}

int main(int argc, char **argv)
{
    OrtEnv *environment;
    OrtSessionOptions *options;
    if (argc != 5)
        return 2;
    inputs = strtol(argv[3], NULL, 10);
    outputs = strtol(argv[4], NULL, 10);
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, 1));
    check(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
    check(api->CreateSession(environment, argv[1], options, &session));
    return time_predictions(predict, NULL, strtoul(argv[2], NULL, 10), (size_t)inputs, (size_t)outputs);
}
