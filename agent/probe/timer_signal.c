// The timer engine's signal handler. It copies registers and stack into shared memory, takes no
// lock, and reads no address that could fault.
#include "probe.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#define SMALLEST_PAGE 4096u
#define SHORT_STACK (32u << 10)
#define LARGEST_STACK (64u << 20)

// Profilers use SIGPROF and its neighbours. The C library, the JDK and emulators use the ends of
// the real-time range.
#define HIGHEST_SIGNAL 54
#define LOWEST_SIGNAL 40

// Returns the stack pointer.
static uintptr_t copy_registers(uint64_t *to, const mcontext_t *context) {
#if defined(__x86_64__)
    for (int i = 0; i <= REG_RIP; i++) to[i] = (uint64_t)context->gregs[i];
    return to[REG_RSP];
#elif defined(__aarch64__)
    for (int i = 0; i < 31; i++) to[i] = context->regs[i];
    to[32] = context->pc;
    return to[31] = context->sp;
#else
    uint32_t registers[16];
    memcpy(registers, (const char *)context + offsetof(mcontext_t, arm_r0), sizeof registers);
    for (int i = 0; i < 16; i++) to[i] = registers[i];
    return context->arm_sp;
#endif
}

// The kernel stops at the first page that it cannot read.
static long copy_through_kernel(void *to, uintptr_t from, size_t size) {
    struct iovec local = {to, size}, remote = {(void *)from, size};
    return syscall(SYS_process_vm_readv, getpid(), &local, 1L, &remote, 1L, 0L);
}

// A requeue of no waiters has no effect but to compare the word, and so to read it.
static bool is_readable(uintptr_t address) {
    uint32_t elsewhere = 0;
    return syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &elsewhere, 0) == 0 || errno == EAGAIN;
}

// Pages that are readable all the way up to the thread's descriptor have no guard page between
// them, so they are the thread's own stack, which nobody can unmap while it runs.
static bool is_own_stack(uintptr_t sp, uintptr_t top) {
    for (uintptr_t page = sp & ~(uintptr_t)(SMALLEST_PAGE - 1); top - page >= SMALLEST_PAGE; page += SMALLEST_PAGE)
        if (!is_readable(page)) return false;
    return true;
}

// A short stack is checked and copied faster than the kernel pins its pages. A long or foreign one
// goes through the kernel, unless that is an emulator or a sandbox without the call.
static uint32_t copy_stack(uint8_t *to, size_t size, uintptr_t sp) {
    // glibc and musl keep a thread's descriptor at the top of its stack.
    uintptr_t top = (uintptr_t)pthread_self(), depth = top - sp;
    if (depth < size) size = depth;
    if (depth > SHORT_STACK || !is_own_stack(sp, top)) {
        long copied = copy_through_kernel(to, sp, size);
        if (copied > 0) return (uint32_t)copied;
        if (depth > LARGEST_STACK || !is_own_stack(sp, top)) return 0;
    }
    memcpy(to, (const void *)sp, size);
    return (uint32_t)size;
}

// The lowest free slot is taken, so that the others never need memory.
static void record(const struct timers *t, struct timer_ring *ring, int missed_ticks, const ucontext_t *context) {
    for (uint32_t i = 0; i < t->slots; i++) {
        unsigned expected = SLOT_FREE;
        if (ring->states[i] != SLOT_FREE || !atomic_compare_exchange_strong(&ring->states[i], &expected, SLOT_FILLING)) continue;
        struct timer_slot *slot = &ring->slots[i];
        slot->time = monotonic_now();
        slot->weight = t->period * (1 + (uint64_t)missed_ticks);
        slot->cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
        slot->tid = (uint32_t)syscall(SYS_gettid);
        slot->stack_size = copy_stack(slot->stack, sizeof slot->stack, copy_registers(slot->registers, &context->uc_mcontext));
        ring->states[i] = SLOT_FULL;
        return;
    }
    ring->lost++;
}

static void handle(int number, siginfo_t *info, void *context) {
    (void)number;
    int saved_errno = errno;
    for (struct session *s = probe.sessions; s < probe.sessions + MAX_SESSIONS; s++) {
        struct timers *t = &s->timers;
        if (info->si_code != SI_TIMER || info->si_value.sival_ptr != t) continue;
        t->handlers++;
        struct timer_ring *ring = t->ring;
        if (ring) record(t, ring, info->si_overrun, context);
        t->handlers--;
    }
    errno = saved_errno;
}

bool timer_signal_is_ours(void) {
    struct sigaction current;
    return probe.timer_signal && sigaction(probe.timer_signal, NULL, &current) == 0 && current.sa_sigaction == handle;
}

// The handler is never removed: without one, a signal that is still on its way would end the JVM.
bool timer_signal_claim(void) {
    struct sigaction current, ours = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&ours.sa_mask);
    for (int number = HIGHEST_SIGNAL; !probe.timer_signal && number >= LOWEST_SIGNAL; number--) {
        if (sigaction(number, NULL, &current) != 0) continue;
        if (current.sa_sigaction == handle || (current.sa_handler == SIG_DFL && sigaction(number, &ours, NULL) == 0))
            probe.timer_signal = number;
    }
    return timer_signal_is_ours();
}
