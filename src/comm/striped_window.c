/* The center's stripes: in one shared window under atomic flags, or a window each under MPI's locks. */
#include "comm/striped_window.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/mpi_window.h"
#include "comm/wait.h"
#include <stdatomic.h>
#include <string.h>

/* A stripe must be long enough to hide the cost of its lock: a cache miss, or two round trips. */
enum { MOST_STRIPES = 32, SHARED_STRIPE_BYTES = 32 << 10, REMOTE_STRIPE_BYTES = 256 << 10, LINE = 64 };

/* The cache line ahead of each stripe's values. */
typedef struct heading {
    int64_t version;
    atomic_int held; /* of a direct center */
} heading;

struct striped_window {
    size_t n, size, stripes, stripe_length;
    size_t first_stripe; /* differs by rank, to spread the workers out */
    bool direct;
    /* An MPI lock covers a whole window, so remote stripes have one each. A direct center uses the first. */
    mpi_window windows[MOST_STRIPES];
    char *buffer; /* one remote stripe */
};

static size_t length_of(const striped_window *vector, size_t s)
{
    return MIN(vector->stripe_length, vector->n - s * vector->stripe_length);
}

/* With the heading. */
static size_t bytes_of(const striped_window *vector, size_t s)
{
    return LINE + length_of(vector, s) * vector->size;
}

static char *place_of(const striped_window *vector, size_t s)
{
    if (!vector->direct)
        return vector->windows[s].bytes;
    return (char *)vector->windows[0].bytes + s * bytes_of(vector, 0);
}

static void visit_stripe(const striped_window *vector, size_t s, void *place, stripe_fn *visit, void *context)
{
    heading *top = place;
    visit(context,
          &(stripe){s * vector->stripe_length, length_of(vector, s), (char *)place + LINE, &top->version});
}

static void cut_stripes(striped_window *vector, const comm *world)
{
    size_t workers = (size_t)world->size - 1, bytes = vector->n * vector->size;
    size_t wanted = vector->direct ? MIN(4 * workers, bytes / SHARED_STRIPE_BYTES)
                                   : MIN(workers / 2, bytes / REMOTE_STRIPE_BYTES);
    wanted = MIN(MAX(wanted, 1), MOST_STRIPES);
    vector->stripe_length = (vector->n + wanted * LINE - 1) / (wanted * LINE) * LINE;
    vector->stripes = (vector->n + vector->stripe_length - 1) / vector->stripe_length;
    vector->first_stripe = (size_t)world->rank * vector->stripes / MAX(workers, 1) % vector->stripes;
}

easgd_status striped_window_create(const comm *world, element_type type, size_t n, bool shared,
                                   const void *start, striped_window **out, error *err)
{
    striped_window *vector = allocate(1, sizeof *vector, err);
    if (vector) {
        *vector = (striped_window){.n = n, .size = element_size(type), .direct = shared || is_solo(world)};
        cut_stripes(vector, world);
        vector->buffer = allocate(vector->direct ? 0 : bytes_of(vector, 0), 1, err);
    }
    if (comm_agree(world, err) == EASGD_OK && vector->direct)
        mpi_window_create(world, vector->stripes * LINE + n * vector->size, true, &vector->windows[0], err);
    for (size_t s = 0; !failed(err) && s < vector->stripes; s++) {
        if (!vector->direct &&
            mpi_window_create(world, bytes_of(vector, s), false, &vector->windows[s], err) != EASGD_OK)
            break;
        if (world->rank == 0)
            memcpy(place_of(vector, s) + LINE, (const char *)start + s * vector->stripe_length * vector->size,
                   length_of(vector, s) * vector->size);
    }
    comm_barrier(world);
    if (failed(err))
        striped_window_free(vector);
    *out = failed(err) ? NULL : vector;
    return err->status;
}

/* A busy stripe is left for later, so a worker waits only when all that it still needs are held. */
static void visit_shared(striped_window *vector, stripe_fn *visit, void *context)
{
    bool visited[MOST_STRIPES] = {false};
    double blocked_since = 0;
    for (size_t left = vector->stripes; left > 0;) {
        size_t left_before = left;
        for (size_t turn = 0; turn < vector->stripes; turn++) {
            size_t s = (vector->first_stripe + turn) % vector->stripes;
            heading *top = (heading *)place_of(vector, s);
            if (visited[s] || atomic_exchange_explicit(&top->held, 1, memory_order_acquire))
                continue;
            visit_stripe(vector, s, top, visit, context);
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

static void visit_remote(striped_window *vector, stripe_fn *visit, void *context, bool writes)
{
    for (size_t turn = 0; turn < vector->stripes; turn++) {
        size_t s = (vector->first_stripe + turn) % vector->stripes, bytes = bytes_of(vector, s);
        MPI_Win handle = vector->windows[s].handle;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, handle);
        transfer(vector->buffer, bytes, false, handle);
        MPI_Win_flush(0, handle);
        visit_stripe(vector, s, vector->buffer, visit, context);
        if (writes)
            transfer(vector->buffer, bytes, true, handle);
        MPI_Win_unlock(0, handle);
    }
}

void striped_window_change(striped_window *vector, stripe_fn *change, void *context)
{
    if (vector->direct)
        visit_shared(vector, change, context);
    else
        visit_remote(vector, change, context, true);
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

void striped_window_read(striped_window *vector, void *out)
{
    copy to = {.out = out, .size = vector->size};
    if (vector->direct)
        visit_shared(vector, copy_stripe, &to);
    else
        visit_remote(vector, copy_stripe, &to, false);
}

void striped_window_free(striped_window *vector)
{
    if (!vector)
        return;
    for (size_t s = 0; s < vector->stripes; s++)
        mpi_window_free(&vector->windows[s]);
    free(vector->buffer);
    free(vector);
}
