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

/* The cache line ahead of each stripe's values. */
typedef struct heading {
    int64_t stamp;
    atomic_int held; /* of a direct center */
} heading;

struct center_window {
    size_t n, size, stripes, stripe_length;
    size_t first_stripe; /* differs by rank, to spread the workers out */
    bool direct;
    /* An MPI lock covers a whole window, so remote stripes have one each. A direct center uses the first. */
    window windows[MOST_STRIPES];
    char *buffer; /* one remote stripe */
};

static size_t length_of(const center_window *center, size_t s)
{
    return MIN(center->stripe_length, center->n - s * center->stripe_length);
}

/* With the heading. */
static size_t bytes_of(const center_window *center, size_t s)
{
    return LINE + length_of(center, s) * center->size;
}

static char *place_of(const center_window *center, size_t s)
{
    if (!center->direct)
        return center->windows[s].bytes;
    return (char *)center->windows[0].bytes + s * bytes_of(center, 0);
}

static void visit_stripe(const center_window *center, size_t s, void *place, stripe_fn *visit, void *context)
{
    heading *top = place;
    visit(context,
          &(stripe){s * center->stripe_length, length_of(center, s), (char *)place + LINE, &top->stamp});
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
        center->buffer = allocate(center->direct ? 0 : bytes_of(center, 0), 1, err);
    }
    if (comm_agree(world, err) == EASGD_OK && center->direct)
        window_create(world, center->stripes * LINE + n * center->size, true, &center->windows[0], err);
    for (size_t s = 0; !failed(err) && s < center->stripes; s++) {
        if (!center->direct &&
            window_create(world, bytes_of(center, s), false, &center->windows[s], err) != EASGD_OK)
            break;
        if (world->rank == 0)
            memcpy(place_of(center, s) + LINE, (const char *)start + s * center->stripe_length * center->size,
                   length_of(center, s) * center->size);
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
            heading *top = (heading *)place_of(center, s);
            if (visited[s] || atomic_exchange_explicit(&top->held, 1, memory_order_acquire))
                continue;
            visit_stripe(center, s, top, visit, context);
            atomic_store_explicit(&top->held, 0, memory_order_release);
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
        size_t s = (center->first_stripe + turn) % center->stripes, bytes = bytes_of(center, s);
        MPI_Win handle = center->windows[s].handle;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, handle);
        transfer(center->buffer, bytes, false, handle);
        MPI_Win_flush(0, handle);
        visit_stripe(center, s, center->buffer, visit, context);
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

static void copy_stripe(void *context, const stripe *part)
{
    const copy *to = context;
    memcpy(to->out + part->first * to->size, part->values, part->count * to->size);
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
