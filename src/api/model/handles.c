/* The list of open handles, and the last failure of each thread. */
#include "api/model/handles.h"

#include "base/memory.h"
#include <easgd_model.h>
#include <pthread.h>

typedef struct open_handle {
    const void *address;
    handle_kind kind;
} open_handle;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static open_handle *handles;
static size_t count, capacity;

static _Thread_local error last_failure;

static size_t find(const void *handle, handle_kind kind)
{
    size_t i = 0;
    while (i < count && (handles[i].address != handle || handles[i].kind != kind))
        i++;
    return i;
}

easgd_status handles_add(const void *handle, handle_kind kind, error *err)
{
    pthread_mutex_lock(&lock);
    if (reserve(&handles, &capacity, count + 1, sizeof *handles, err))
        handles[count++] = (open_handle){handle, kind};
    pthread_mutex_unlock(&lock);
    return err->status;
}

bool handles_have(const void *handle, handle_kind kind)
{
    pthread_mutex_lock(&lock);
    bool found = find(handle, kind) < count;
    pthread_mutex_unlock(&lock);
    return found;
}

bool handles_remove(const void *handle, handle_kind kind)
{
    pthread_mutex_lock(&lock);
    size_t place = find(handle, kind);
    bool found = place < count;
    if (found)
        handles[place] = handles[--count];
    pthread_mutex_unlock(&lock);
    return found;
}

int handles_report(const error *err)
{
    if (failed(err))
        last_failure = *err;
    return (int)err->status;
}

const char *easgd_model_message(void) { return last_failure.message; }

const char *easgd_version(void) { return EASGD_VERSION; }
