// The timer engine: a CPU-time timer for each thread, which raises the signal that timer_signal.c handles.
#include "probe.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#define SHORTEST_PERIOD 100000

struct thread_timer {
    struct thread_timer *next;
    int32_t tid;
    int id;
};

static int32_t current_tid(void) { return (int32_t)syscall(SYS_gettid); }

// The kernel looks at CPU timers only on its ticks. This clock also advances only on them, so a
// thread that lives for less than a tick has a fair chance of a sample that weighs a whole tick.
static clockid_t tick_clock(int32_t tid) { return (clockid_t)(~(uint32_t)tid << 3 | 4); }

static struct timespec timespec_of(uint64_t time) { return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)}; }

// The first expiry is at a random point of the period, for the same fairness.
static void wind_up(struct timers *t, const struct thread_timer *timer) {
    t->random = t->random * 6364136223846793005u + 1442695040888963407u;
    struct itimerspec setting = {timespec_of(t->period), timespec_of(1 + (t->random >> 32) % t->period)};
    syscall(SYS_timer_settime, timer->id, 0, &setting, NULL);
}

// Returns the link that points, or would point, to a thread's timer.
static struct thread_timer **find(struct timers *t, int32_t tid) {
    struct thread_timer **link = &t->threads[(uint32_t)tid % TIMER_BUCKETS];
    while (*link && (*link)->tid != tid) link = &(*link)->next;
    return link;
}

static void delete_timer(struct thread_timer **link) {
    struct thread_timer *timer = *link;
    if (!timer) return;
    syscall(SYS_timer_delete, timer->id);
    *link = timer->next;
    free(timer);
}

// Returns false if the kernel has no timer to spare. A thread that has just ended needs none.
static bool ensure_timer(struct session *s, int32_t tid) {
    struct thread_timer **link = find(&s->timers, tid);
    if (*link || !s->timers.period) return true;
    struct thread_timer *timer = calloc(1, sizeof *timer);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = probe.timer_signal};
    event.sigev_value.sival_int = (int)(s - probe.sessions) << TID_BITS | tid;
    event._sigev_un._tid = tid;
    if (!timer || syscall(SYS_timer_create, tick_clock(tid), &event, &timer->id) != 0) {
        bool ended = timer && syscall(SYS_tgkill, getpid(), tid, 0) != 0;
        free(timer);
        return ended;
    }
    timer->tid = tid;
    *link = timer;
    wind_up(&s->timers, timer);
    return true;
}

// A timer that is already there may be that of a dead thread with the same id.
void timer_thread_event(struct session *s, bool starting) {
    if (!s->timers.period) return;
    pthread_mutex_lock(&s->timers.lock);
    delete_timer(find(&s->timers, current_tid()));
    if (starting && timer_signal_is_ours()) ensure_timer(s, current_tid());
    pthread_mutex_unlock(&s->timers.lock);
}

// Gives the timers a period, or with 0 deletes them. Those of dead threads go in any case.
// The lock is taken for one bucket at a time, because starting threads wait for it.
static void sweep(struct timers *t, uint64_t period) {
    pthread_mutex_lock(&t->lock);
    bool changed = atomic_exchange(&t->period, (uint32_t)period) != period;
    pthread_mutex_unlock(&t->lock);
    pid_t pid = getpid();
    for (int i = 0; i < TIMER_BUCKETS; i++) {
        pthread_mutex_lock(&t->lock);
        for (struct thread_timer **link = &t->threads[i]; *link;) {
            if (!period || syscall(SYS_tgkill, pid, (*link)->tid, 0) != 0) {
                delete_timer(link);
                continue;
            }
            if (changed) wind_up(t, *link);
            link = &(*link)->next;
        }
        pthread_mutex_unlock(&t->lock);
    }
}

struct folder_entry {
    uint64_t inode, offset;
    uint16_t length;
    uint8_t type;
    char name[];
};

const char *timer_arm_command(struct session *s, struct cursor *arguments) {
    uint64_t period = get_uint(arguments);
    if (!s->timers.ring || (period && period < SHORTEST_PERIOD) || period > SECOND) return "bad arguments";
    if (!timer_signal_is_ours()) {
        sweep(&s->timers, 0);
        return "other code in the JVM has taken over the timers' signal";
    }
    sweep(&s->timers, period);

    int tasks = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (tasks < 0) return "the JVM cannot list its threads in /proc/self/task";
    bool complete = true;
    _Alignas(struct folder_entry) char entries[8192];
    for (long size; (size = syscall(SYS_getdents64, tasks, entries, sizeof entries)) > 0;) {
        for (struct folder_entry *e = (void *)entries; (char *)e < entries + size; e = (void *)((char *)e + e->length)) {
            int32_t tid = (int32_t)strtoull(e->name, NULL, 10);
            pthread_mutex_lock(&s->timers.lock);
            if (tid) complete &= ensure_timer(s, tid);
            pthread_mutex_unlock(&s->timers.lock);
        }
    }
    close(tasks);
    return complete ? NULL : "the kernel refuses a timer for each thread; raise the JVM's ulimit -i";
}

static size_t ring_size(uint32_t slots) { return offsetof(struct timer_ring, slots) + slots * sizeof(struct timer_slot); }

const char *timer_start_command(struct session *s, struct cursor *arguments, struct reply *reply) {
    struct timers *t = &s->timers;
    uint64_t slots = get_uint(arguments);
    if (t->ring || slots == 0 || slots > MAX_TIMER_SLOTS) return "bad arguments";
    if (!timer_signal_claim()) return "the JVM has no free real-time signal";

    size_t size = ring_size((uint32_t)slots);
    void *ring = MAP_FAILED;
    int fd = (int)syscall(SYS_memfd_create, "jitlens-samples", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    // Sealed, because touching a page that the other side has cut off would be a fault.
    if (fd >= 0 && ftruncate64(fd, (off64_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        ring = mmap64(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        close_fd(&fd);
        return "the JVM cannot create shared memory; its limits on open files or on file size may be too low";
    }
    t->slots = (uint32_t)slots;
    t->random = monotonic_now();
    t->ring = ring;
    reply->fds[reply->fd_count++] = fd;
    return NULL;
}

void timer_stop(struct session *s) {
    struct timers *t = &s->timers;
    struct timer_ring *ring = atomic_exchange(&t->ring, NULL);
    if (!ring) return;
    sweep(t, 0);
    while (t->handlers > 0) usleep(100);
    munmap(ring, ring_size(t->slots));
}
