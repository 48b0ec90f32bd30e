// The timer engine's signal handler. It copies registers and stack into shared memory, takes no
// lock, and reads no address that could fault.
#include "probe.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#define SMALLEST_PAGE 4096u
#define SHORT_STACK (64u << 10)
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

static uintptr_t page_of(uintptr_t address) { return address & ~(uintptr_t)(SMALLEST_PAGE - 1); }

// Pages that are readable all the way up to the thread's descriptor have no guard page between
// them, so they are the thread's own stack, which nobody can unmap while it runs.
static bool is_own_stack(uintptr_t sp, uintptr_t top) {
    for (uintptr_t page = page_of(sp); top - page >= SMALLEST_PAGE; page += SMALLEST_PAGE)
        if (!is_readable(page)) return false;
    return true;
}

// Each timer has a new id and one thread, so what was checked for it holds. HotSpot's guard pages,
// which come and go, lie deeper than a short stack reaches.
static bool is_own_short_stack(uint32_t timer, uintptr_t sp, uintptr_t top) {
    if (top - sp > SHORT_STACK) return false;
    _Atomic uint64_t *entry = &probe.checked_stacks[timer % CHECKED_STACKS];
    uint64_t checked = *entry;
    if (checked >> 32 == timer && top - sp <= (uint32_t)checked) return true;
    if (!is_own_stack(sp, top)) return false;
    *entry = (uint64_t)timer << 32 | (top - page_of(sp));
    return true;
}

// A whole stack takes in ASan's red zones. A suppression would not do: it needs a stack trace, and
// there is none when the signal interrupts ASan's own unwinder.
__attribute__((no_sanitize_address)) static void copy_own_stack(uint8_t *to, const uint8_t *from, size_t size) {
#if defined(__SANITIZE_ADDRESS__)
    for (const volatile uint8_t *at = from; size > 0; size--) *to++ = *at++;
#else
    memcpy(to, from, size);
#endif
}

// A short stack is copied faster than the kernel pins its pages. A long or foreign one goes through
// the kernel, unless that is an emulator or a sandbox without the call.
static uint32_t copy_stack(uint32_t timer, uint8_t *to, size_t size, uintptr_t sp) {
    // glibc and musl keep a thread's descriptor at the top of its stack.
    uintptr_t top = (uintptr_t)pthread_self(), depth = top - sp;
    if (depth < size) size = depth;
    if (!is_own_short_stack(timer, sp, top)) {
        long copied = copy_through_kernel(to, sp, size);
        if (copied > 0) return (uint32_t)copied;
        if (depth > LARGEST_STACK || !is_own_stack(sp, top)) return 0;
    }
    copy_own_stack(to, (const uint8_t *)sp, size);
    return (uint32_t)size;
}

// The lowest free slot is taken, so that the others never need memory.
static void record(const struct timers *t, struct timer_ring *ring, const siginfo_t *info, const ucontext_t *context) {
    for (uint32_t i = 0; i < t->slots; i++) {
        unsigned expected = SLOT_FREE;
        if (ring->states[i] != SLOT_FREE || !atomic_compare_exchange_strong(&ring->states[i], &expected, SLOT_FILLING)) continue;
        struct timer_slot *slot = &ring->slots[i];
        slot->time = monotonic_now();
        slot->weight = t->period * (1 + (uint64_t)info->si_overrun);
        slot->cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
        slot->tid = (uint32_t)info->si_value.sival_int % (1u << TID_BITS);
        uintptr_t sp = copy_registers(slot->registers, &context->uc_mcontext);
        slot->stack_size = copy_stack((uint32_t)info->si_timerid, slot->stack, sizeof slot->stack, sp);
        ring->states[i] = SLOT_FULL;
        return;
    }
    ring->lost++;
}

static void handle(int number, siginfo_t *info, void *context) {
    (void)number;
    unsigned session = (unsigned)info->si_value.sival_int >> TID_BITS;
    if (info->si_code != SI_TIMER || session >= MAX_SESSIONS) return;
    int saved_errno = errno;
    struct timers *t = &probe.sessions[session].timers;
    t->handlers++;
    struct timer_ring *ring = t->ring;
    if (ring) record(t, ring, info, context);
    t->handlers--;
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
