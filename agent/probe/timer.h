// The state of the timer engine, and the memory that it shares with internal/sampler/timer.go.
#pragma once

#include <signal.h>
#include <stddef.h>

#define MAX_TIMER_SLOTS 1024
#define TIMER_BUCKETS 512
#define CHECKED_STACKS 2048

enum { SLOT_FREE, SLOT_FILLING, SLOT_FULL };

struct timer_slot {
    uint64_t time, weight, cpu_time;
    uint32_t tid, stack_size;
    uint64_t registers[33]; // In the order of mcontext_t.
    uint8_t stack[(1 << 16) - 37 * 8];
};

struct timer_ring {
    atomic_uint lost;
    atomic_uint states[MAX_TIMER_SLOTS];
    _Alignas(1 << 12) struct timer_slot slots[];
};

// A timer's signal carries the thread's id, which the kernel keeps to 22 bits, and above it the session's index.
#define TID_BITS 22

struct timers {
    struct timer_ring *_Atomic ring;
    uint32_t slots;          // Kept here, where the other side cannot change it.
    atomic_uint handlers;    // How many signal handlers may be using the ring.
    _Atomic uint32_t period; // In nanoseconds. 0 while no timers run.

    pthread_mutex_t lock; // Guards the rest, and changes of period.
    uint64_t random;
    struct thread_timer *threads[TIMER_BUCKETS];
};
