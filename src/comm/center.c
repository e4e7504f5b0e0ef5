/* The center's stripes: in one shared window under atomic flags, or a window each under MPI's locks. */
#include "comm/center.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/wait.h"
#include "comm/window.h"
#include <stdatomic.h>
#include <string.h>

/* A stripe must be long enough to hide the cost of its lock: a cache miss, or two round trips. */
enum { MOST_STRIPES = 32, SHARED_STRIPE_BYTES = 32 << 10, REMOTE_STRIPE_BYTES = 256 << 10, LINE = 64 };

struct center_window {
    size_t n, size, stripes, stripe_length;
    size_t first_stripe; /* differs by rank, to spread the workers out */
    bool direct;
    /* An MPI lock covers a whole window, so remote stripes have one each. A direct center uses the first:
     * a cache line for each stripe's flag, then the values. */
    window windows[MOST_STRIPES];
    char *buffer; /* one remote stripe */
};

static size_t length_of(const center_window *center, size_t stripe)
{
    return MIN(center->stripe_length, center->n - stripe * center->stripe_length);
}

static char *values_of(const center_window *center, size_t stripe)
{
    if (!center->direct)
        return center->windows[stripe].bytes;
    return (char *)center->windows[0].bytes + center->stripes * LINE +
           stripe * center->stripe_length * center->size;
}

static void cut_stripes(center_window *center, const comm *world)
{
    size_t workers = (size_t)world->size - 1, bytes = center->n * center->size;
    size_t wanted = center->direct ? MIN(4 * workers, bytes / SHARED_STRIPE_BYTES)
                                   : MIN(workers / 2, bytes / REMOTE_STRIPE_BYTES);
    wanted = MIN(MAX(wanted, 1), MOST_STRIPES);
    center->stripe_length = (center->n + wanted * LINE - 1) / (wanted * LINE) * LINE;
    center->stripes = (center->n + center->stripe_length - 1) / center->stripe_length;
    center->first_stripe = (size_t)world->rank * center->stripes / MAX(workers, 1) % center->stripes;
}

easgd_status center_create(const comm *world, element_type type, size_t n, bool shared, const void *start,
                           center_window **out, error *err)
{
    center_window *center = allocate(1, sizeof *center, err);
    if (center) {
        *center = (center_window){.n = n, .size = element_size(type), .direct = shared || is_solo(world)};
        cut_stripes(center, world);
        center->buffer = allocate(center->direct ? 0 : center->stripe_length, center->size, err);
    }
    if (comm_agree(world, err) == EASGD_OK && center->direct)
        window_create(world, center->stripes * LINE + n * center->size, true, &center->windows[0], err);
    for (size_t s = 0; !failed(err) && s < center->stripes; s++) {
        size_t bytes = length_of(center, s) * center->size;
        if (!center->direct && window_create(world, bytes, false, &center->windows[s], err) != EASGD_OK)
            break;
        if (world->rank == 0)
            memcpy(values_of(center, s), (const char *)start + s * center->stripe_length * center->size,
                   bytes);
    }
    comm_barrier(world);
    if (failed(err))
        center_free(center);
    *out = failed(err) ? NULL : center;
    return err->status;
}

/* A busy stripe is left for later, so a worker waits only when all that it still needs are held. */
static void visit_shared(center_window *center, stripe_fn *visit, void *context)
{
    bool visited[MOST_STRIPES] = {false};
    double blocked_since = 0;
    for (size_t left = center->stripes; left > 0;) {
        size_t left_before = left;
        for (size_t turn = 0; turn < center->stripes; turn++) {
            size_t s = (center->first_stripe + turn) % center->stripes;
            atomic_int *held = (atomic_int *)((char *)center->windows[0].bytes + s * LINE);
            if (visited[s] || atomic_exchange_explicit(held, 1, memory_order_acquire))
                continue;
            visit(context, s * center->stripe_length, length_of(center, s), values_of(center, s));
            atomic_store_explicit(held, 0, memory_order_release);
            visited[s] = true;
            left--;
        }
        if (left < left_before)
            blocked_since = 0;
        else if (blocked_since == 0)
            blocked_since = clock_seconds();
        else
            clock_back_off(blocked_since);
    }
}

static void transfer(char *buffer, size_t bytes, bool putting, MPI_Win handle)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        int piece = (int)MIN(bytes - done, PIECE_BYTES);
        if (putting)
            MPI_Put(buffer + done, piece, MPI_BYTE, 0, (MPI_Aint)done, piece, MPI_BYTE, handle);
        else
            MPI_Get(buffer + done, piece, MPI_BYTE, 0, (MPI_Aint)done, piece, MPI_BYTE, handle);
    }
}

static void visit_remote(center_window *center, stripe_fn *visit, void *context, bool writes)
{
    for (size_t turn = 0; turn < center->stripes; turn++) {
        size_t s = (center->first_stripe + turn) % center->stripes,
               bytes = length_of(center, s) * center->size;
        MPI_Win handle = center->windows[s].handle;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, handle);
        transfer(center->buffer, bytes, false, handle);
        MPI_Win_flush(0, handle);
        visit(context, s * center->stripe_length, length_of(center, s), center->buffer);
        if (writes)
            transfer(center->buffer, bytes, true, handle);
        MPI_Win_unlock(0, handle);
    }
}

void center_change(center_window *center, stripe_fn *change, void *context)
{
    if (center->direct)
        visit_shared(center, change, context);
    else
        visit_remote(center, change, context, true);
}

typedef struct copy {
    char *out;
    size_t size;
} copy;

static void copy_stripe(void *context, size_t first, size_t count, void *values)
{
    const copy *to = context;
    memcpy(to->out + first * to->size, values, count * to->size);
}

void center_read(center_window *center, void *out)
{
    copy to = {.out = out, .size = center->size};
    if (center->direct)
        visit_shared(center, copy_stripe, &to);
    else
        visit_remote(center, copy_stripe, &to, false);
}

void center_free(center_window *center)
{
    if (!center)
        return;
    for (size_t s = 0; s < center->stripes; s++)
        window_free(&center->windows[s]);
    free(center->buffer);
    free(center);
}
