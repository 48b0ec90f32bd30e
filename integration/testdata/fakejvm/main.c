// Usage: JAVA_TOOL_OPTIONS=-agentpath:LIBRARY=OPTIONS fakejvm odd|maps|thumb|attach
#include "jvm.h"

#include <dirent.h>
#include <dlfcn.h>
#include <time.h>
#include <unistd.h>

#define ATTACHES 12 // More than the probe has sessions.

typedef jint (*entry_point)(JavaVM *, char *, void *);

static int thread_count(void) {
    int count = -2;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

static void post_one_stub(void) {
    static char stub[16];
    if (enabled(JVMTI_EVENT_DYNAMIC_CODE_GENERATED)) callbacks.DynamicCodeGenerated(&jvmti, "replayed", stub, sizeof stub);
}

// The posting threads live for less than a tick, and on a busy machine a timer may miss them for a
// minute. Once they have had their chance, this thread works between rounds so that a sample comes.
static void pause_after(int round) {
    if (round < 20) usleep(5000);
    else for (clock_t until = clock() + CLOCKS_PER_SEC / 200; clock() < until;) continue;
}

// Each session lasts until jitlens ends it, which happens in the midst of events.
static void attach_repeatedly(entry_point on_attach, char *options) {
    live = true;
    replay = post_one_stub;
    for (int i = 0, threads = thread_count(); i < ATTACHES; i++) {
        require(on_attach(&vm, options, NULL) == JNI_OK, "a free session is found");
        for (int round = 0; enabled(JVMTI_EVENT_COMPILED_METHOD_LOAD); pause_after(round++)) post_address_maps();
        while (thread_count() > threads) usleep(1000);
        require(weak_references == 0, "a session that ends deletes its weak references");
    }
}

static void run(entry_point on_load, char *options, void (*application)(void)) {
    require(on_load(&vm, options, NULL) == JNI_OK, "the JVM starts whatever happens");
    live = true;
    if (enabled(JVMTI_EVENT_VM_INIT)) callbacks.VMInit(&jvmti, &jni, (jthread) "main");
    application();
    if (enabled(JVMTI_EVENT_VM_DEATH)) callbacks.VMDeath(&jvmti, &jni);
}

int main(int, char **argv) {
    char *path = strchr(getenv("JAVA_TOOL_OPTIONS"), ':') + 1, *options = strchr(path, '=');
    *options++ = '\0';
    void *library = dlopen(path, RTLD_NOW);
    if (!library) require(false, dlerror());
    attached = true;
    const char *mode = argv[1];
    if (strcmp(mode, "attach") == 0) attach_repeatedly(dlsym(library, "Agent_OnAttach"), options);
    else run(dlsym(library, "Agent_OnLoad"), options, strcmp(mode, "odd") == 0 ? post_odd_events : strcmp(mode, "maps") == 0 ? post_address_maps : run_thumb_code);
    require(leaks() == 0, "all memory and references are handed back");
    puts(a_call_failed() ? "a call failed" : "done");
}
