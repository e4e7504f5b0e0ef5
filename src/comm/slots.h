/* Messages by one-sided MPI in which neither side ever waits. Every rank has slots in a window, and the
 * sender puts a message into one of the receiver's and then raises its sequence number. No lock is held, so a
 * rank that stops holds up nobody. */
#pragma once

#include "comm/comm.h"

typedef struct slot_window slot_window;

/* Collective, and agrees on err. This rank gets `count` slots, and as many buffers to send from; all ranks
 * name the same `bytes`. Memory is taken only as it is used. */
slot_window *slots_create(const comm *world, size_t count, size_t bytes, error *err);

/* Collective. NULL is allowed. */
void slots_free(slot_window *slots);

/* Aligned to 64. It may be filled again once the receiver has answered what was last put from it. */
void *slots_buffer(slot_window *slots, size_t buffer);

/* The sequence number is not 0. */
void slots_put(slot_window *slots, size_t buffer, size_t bytes, int rank, size_t slot, uint64_t sequence);

/* Moves this rank's traffic on. Both sides must call it now and then. */
void slots_progress(slot_window *slots);

/* The message of that number, if the whole of it has come; otherwise NULL. */
const void *slots_take(slot_window *slots, size_t slot, uint64_t sequence, size_t *bytes);
