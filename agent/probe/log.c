// The capture's writer. Application threads only ever copy into memory here.
#include "probe.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#define FORMAT_VERSION 1
#define SEGMENTS_PER_CAP 32
// What a stopped reader or a stalled disk may cost the JVM in memory before the session ends.
#define LARGEST_BACKLOG (32u << 20)
#define LARGEST_IDLE_BUFFER (1u << 20)

struct segment_header {
    char magic[8];
    uint32_t version, flags;
};

struct record_header {
    uint32_t length, kind;
    uint64_t time;
};

static const struct segment_header segment_header = {{'J', 'I', 'T', 'L', 'E', 'N', 'S', 'C'}, FORMAT_VERSION, 0};

uint64_t log_segment_size(const struct session *s) { return s->options.cap / SEGMENTS_PER_CAP; }

static int open_segment(struct session *s, uint32_t number, int flags) {
    char name[32];
    snprintf(name, sizeof name, "capture-%06u.jlc", number);
    return openat(s->folder, name, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static uint64_t size_of(int fd) {
    off64_t size = lseek64(fd, 0, SEEK_END);
    return size < 0 ? 0 : (uint64_t)size;
}

// Half of the cap is the capture's, and half the jitdump's. The companion makes room long before this.
static bool cap_reached(struct session *s) {
    uint64_t used = log_segment_size(s);
    int fd;
    for (uint32_t n = s->log.segment + 1; n > 0 && (fd = open_segment(s, n - 1, O_RDONLY | O_NONBLOCK)) >= 0; n--) {
        used += size_of(fd);
        close(fd);
    }
    return used > s->options.cap / 2;
}

// Without its header a segment would spoil the whole capture, so none is written then.
static void begin_segment(struct session *s, int fd, uint32_t number) {
    struct log *log = &s->log;
    log->fd = fd;
    log->segment = number;
    log->segment_bytes = 0;
    put_bytes(&log->outgoing, &segment_header, sizeof segment_header);
    if (log->outgoing.length > 0) return;
    log_fail(s, "out of memory");
    close_fd(&log->fd);
}

static void start_next_segment(struct session *s) {
    struct log *log = &s->log;
    if (cap_reached(s)) {
        log_fail(s, "the capture has reached its size cap, which the option cap= raises");
        return;
    }
    int fd = open_segment(s, log->segment + 1, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0) {
        log_fail(s, strerror(errno));
        return;
    }
    close(log->fd);
    begin_segment(s, fd, log->segment + 1);
}

bool log_open(struct session *s, int socket) {
    struct log *log = &s->log;
    int fd = socket >= 0 ? socket : open_segment(s, 0, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0) {
        warn("cannot create the capture: %s; not profiling", strerror(errno));
        return false;
    }
    log->failure = NULL;
    pthread_mutex_lock(&log->flush_lock);
    begin_segment(s, fd, 0);
    pthread_mutex_unlock(&log->flush_lock);
    log->open = true;
    return true;
}

void log_fail(struct session *s, const char *reason) {
    const char *none = NULL;
    atomic_compare_exchange_strong(&s->log.failure, &none, reason);
    session_wake(s);
}

// Returns whether the record is the first one pending. Nothing follows a lost record but the end.
static bool append(struct session *s, enum record_kind kind, uint64_t time, const struct buffer *payload) {
    struct log *log = &s->log;
    struct record_header header = {(uint32_t)(sizeof header + payload->length), kind, time};
    pthread_mutex_lock(&log->lock);
    size_t before = log->pending.length;
    if (log->open && (!log->failure || kind == RECORD_END)) {
        put_bytes(&log->pending, &header, sizeof header);
        put_bytes(&log->pending, payload->data, payload->length);
        if (payload->failed || log->pending.failed) {
            log->pending.length = before;
            log_fail(s, "out of memory");
        } else if (before > LARGEST_BACKLOG) {
            log_fail(s, "the JVM's events came faster than they were read");
        }
        if (kind == RECORD_END) log->open = false;
    }
    pthread_mutex_unlock(&log->lock);
    return before == 0;
}

void log_append(struct session *s, enum record_kind kind, uint64_t time, const struct buffer *payload) {
    if (append(s, kind, time, payload) && s->options.perf && !s->gathering) session_wake(s);
}

void log_post(struct session *s, enum record_kind kind, struct buffer *payload) {
    if (append(s, kind, monotonic_now(), payload) && !s->gathering) session_wake(s);
    buffer_free(payload);
}

void log_end(struct session *s) {
    struct buffer b = {0};
    put_text(&b, s->log.failure);
    log_post(s, RECORD_END, &b);
}

// Returns whether all of outgoing has been written.
static bool write_outgoing(struct session *s) {
    struct log *log = &s->log;
    while (log->sent < log->outgoing.length) {
        const uint8_t *rest = log->outgoing.data + log->sent;
        size_t length = log->outgoing.length - log->sent;
        ssize_t written = s->options.perf ? write(log->fd, rest, length) : send(log->fd, rest, length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0 && errno == EAGAIN) return false;
        if (written <= 0) {
            log_fail(s, strerror(errno));
            close_fd(&log->fd);
            return false;
        }
        log->sent += (size_t)written;
        log->segment_bytes += (uint64_t)written;
    }
    if (log->outgoing.capacity > LARGEST_IDLE_BUFFER) buffer_free(&log->outgoing);
    log->outgoing.length = log->sent = 0;
    return true;
}

size_t log_flush(struct session *s) {
    struct log *log = &s->log;
    size_t left = 0;
    pthread_mutex_lock(&log->flush_lock);
    while (log->fd >= 0) {
        bool all_written = write_outgoing(s);
        pthread_mutex_lock(&log->lock);
        left = log->outgoing.length - log->sent + log->pending.length;
        bool segment_full = s->options.perf && log->segment_bytes >= log_segment_size(s) && !log->failure;
        if (all_written && !segment_full) {
            struct buffer empty = log->outgoing;
            log->outgoing = log->pending;
            log->pending = empty;
        }
        pthread_mutex_unlock(&log->lock);
        if (!all_written || left == 0) break;
        if (segment_full) start_next_segment(s);
    }
    if (log->fd < 0) left = 0;
    pthread_mutex_unlock(&log->flush_lock);
    return left;
}

void log_drain(struct session *s, size_t backlog, uint64_t deadline) {
    while (log_flush(s) > backlog && monotonic_now() < deadline) {
        struct pollfd writable = {.fd = s->log.fd, .events = POLLOUT};
        poll(&writable, 1, 10);
    }
}

void log_close(struct session *s) {
    struct log *log = &s->log;
    pthread_mutex_lock(&log->flush_lock);
    pthread_mutex_lock(&log->lock);
    log->open = false;
    buffer_free(&log->pending);
    pthread_mutex_unlock(&log->lock);
    buffer_free(&log->outgoing);
    log->sent = 0;
    close_fd(&log->fd);
    pthread_mutex_unlock(&log->flush_lock);
}
