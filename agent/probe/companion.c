// Starts the jitlens that lies beside the probe, as a process that owes the JVM nothing.
#include "probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define CONTROL_FD 3

static void close_from(int first) {
    if (syscall(SYS_close_range, first, ~0u, 0) == 0) return;
    for (int fd = first, limit = getdtablesize(); fd < limit; fd++) close(fd);
}

// Runs in a vfork child, in the JVM's memory: system calls only.
__attribute__((noinline, noreturn)) static void become_companion(const char *program, int socket, volatile int *error) {
    setsid(); // Ctrl-C must not reach it before the files are whole.
    int moved = fcntl(socket, F_DUPFD, CONTROL_FD + 1);
    dup2(moved, CONTROL_FD);
    for (int fd = 0; fd < CONTROL_FD; fd++) {
        close(fd);
        open("/dev/null", O_RDWR);
    }
    close_from(CONTROL_FD + 1);
    // The second fork leaves it an orphan, so the application never sees it as a child.
    pid_t pid = vfork();
    if (pid == 0) {
        execve(program, (char *[]){"jitlens", "agent", "companion", NULL}, (char *[]){NULL});
        *error = errno;
    } else if (pid < 0) {
        *error = errno;
    }
    _exit(0);
}

__attribute__((noinline)) static int spawn(const char *program, int socket) {
    volatile int error = 0;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pid_t pid = vfork();
    if (pid == 0) become_companion(program, socket, &error);
    if (pid < 0) error = errno;
    else waitpid(pid, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}

int companion_start(void) {
    Dl_info self;
    const char *library = dladdr((const void *)companion_start, &self) ? self.dli_fname : "";
    const char *slash = strrchr(library, '/');
    char program[PATH_MAX];
    snprintf(program, sizeof program, "%.*sjitlens", slash ? (int)(slash + 1 - library) : 0, library);

    int pair[2] = {-1, -1};
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 ? spawn(program, pair[1]) : errno;
    close_fd(&pair[1]);
    if (error) {
        close_fd(&pair[0]);
        warn("cannot start %s: %s. The capture goes on, and jitlens export writes the jitdump and perf map from it", program, strerror(error));
    }
    return pair[0];
}
