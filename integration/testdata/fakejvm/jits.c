// The events that the fake JVM posts. fakejvm_linux_test.go says what must become of them.
#include "jvm.h"

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#define CODE_SIZE 32
#define THREADS 4
#define METHODS_PER_THREAD 200

#if defined(__arm__)
#define THUMB_BIT 1
#else
#define THUMB_BIT 0
#endif

#define ID(method) ((jmethodID)(method))

static _Alignas(8) char code_cache[THREADS * METHODS_PER_THREAD][CODE_SIZE];
static struct class cart = {.signature = "Lcom/acme/Cart;", .source_file = "Cart.java"};

static void post_load(struct method *method, const char *code, jint size, const jvmtiAddrLocationMap *map, jint map_length, const void *info) {
    if (enabled(JVMTI_EVENT_COMPILED_METHOD_LOAD)) callbacks.CompiledMethodLoad(&jvmti, ID(method), size, code, map_length, map, info);
}

static void post_unload(const char *code) {
    if (enabled(JVMTI_EVENT_COMPILED_METHOD_UNLOAD)) callbacks.CompiledMethodUnload(&jvmti, ID(8), code); // The id is only a label.
}

static void post_stub(const char *name, const char *code, jint size) {
    if (enabled(JVMTI_EVENT_DYNAMIC_CODE_GENERATED)) callbacks.DynamicCodeGenerated(&jvmti, name, code, size);
}

static jvmtiCompiledMethodLoadInlineRecord inline_record(PCStackInfo *pcs, jint count, void *next) {
    return (jvmtiCompiledMethodLoadInlineRecord){{JVMTI_CMLR_INLINE_INFO, JVMTI_CMLR_MAJOR_VERSION, 0, next}, count, pcs};
}

static void post_pcs(struct method *method, char *code, PCStackInfo *pcs, jint count) {
    jvmtiCompiledMethodLoadInlineRecord record = inline_record(pcs, count, NULL);
    post_load(method, code, CODE_SIZE, NULL, 0, &record);
}

static void post_one_pc(struct method *method, char *code) {
    post_pcs(method, code, &(PCStackInfo){code + 4, 1, (jmethodID[]){ID(method)}, (jint[]){1}}, 1);
}

static struct method inner = {&cart, "inner", 100};

// Records that must be skipped hold pointers that must not be followed.
static void post_mixed_records(char *code) {
    static struct method mixed = {&cart, "mixed", 10};
    jmethodID chain[] = {ID(&inner), ID(&mixed)};
    PCStackInfo first[] = {{code + 4, 2, chain, (jint[]){3, 7}}, {code + 8, 2, chain, (jint[]){4, 7}}};
    PCStackInfo second[] = {{code + 12, 1, chain + 1, (jint[]){9}}};
    jvmtiCompiledMethodLoadInlineRecord last = inline_record(second, COUNT(second), NULL);
    last.header.minorinfoversion = 5;
    jvmtiCompiledMethodLoadInlineRecord unknown_major = inline_record((void *)8, 100, &last);
    unknown_major.header.majorinfoversion = 2;
    jvmtiCompiledMethodLoadInlineRecord real = inline_record(first, COUNT(first), &unknown_major);
    jvmtiCompiledMethodLoadInlineRecord unknown_kind = inline_record((void *)8, 100, &real);
    unknown_kind.header.kind = 77;
    jvmtiCompiledMethodLoadDummyRecord dummy = {{JVMTI_CMLR_DUMMY, JVMTI_CMLR_MAJOR_VERSION, 0, &unknown_kind.header}, "dummy"};
    post_load(&mixed, code, CODE_SIZE, &(jvmtiAddrLocationMap){code, 15}, 1, &dummy);
}

static void post_only_dummy(char *code) {
    static struct method only_dummy = {&cart, "onlyDummy", 20};
    jvmtiCompiledMethodLoadDummyRecord dummy = {{JVMTI_CMLR_DUMMY, JVMTI_CMLR_MAJOR_VERSION, 0, NULL}, "dummy"};
    post_load(&only_dummy, code, CODE_SIZE, &(jvmtiAddrLocationMap){code + 4, 2}, 1, &dummy);
}

static void post_missing_methods(char *code) {
    static struct method holes = {&cart, "holes", 30}, unloaded;
    jmethodID self[] = {ID(&holes)};
    jint bcis[] = {1, 2};
    PCStackInfo pcs[] = {
        {code + 4, 2, NULL, bcis},
        {code + 8, 1, self, NULL},
        {code + 12, 0, self, bcis},
        {code + 16, -1, self, bcis},
        {code + 20, 2, (jmethodID[]){NULL, ID(&holes)}, bcis},
        {code + 24, 2, (jmethodID[]){ID(&unloaded), ID(&holes)}, bcis},
    };
    post_pcs(&holes, code, pcs, COUNT(pcs));
}

static void post_odd_positions(char *code) {
    static struct method odd = {&cart, "odd", 40};
    jmethodID self[] = {ID(&odd)};
    PCStackInfo pcs[] = {
        {code + 12, 1, self, (jint[]){INT32_MIN}},
        {code + 4, 1, self, (jint[]){-1}},
        {code + 8, 1, self, (jint[]){-6}},
        {code + 4 * CODE_SIZE, 1, self, (jint[]){5}},
    };
    post_pcs(&odd, code, pcs, COUNT(pcs));
}

// An id may outlive its method: it passes to the new version of a class, and may be given to another
// method once its class has been unloaded.
static void post_changing_method(char *first, char *second, char *third) {
    static struct class before = {.signature = "LBefore;", .source_file = "Before.java"}, after = {.signature = "LAfter;"};
    static struct method changing = {&before, "changing", 50};
    post_one_pc(&changing, first);
    before.redefinitions++, changing.first_line = 60;
    post_one_pc(&changing, second);
    before.unloaded = true;
    after.redefinitions = before.redefinitions;
    changing = (struct method){&after, "heir", 0};
    post_one_pc(&changing, third);
}

void post_odd_events(void) {
    static struct method empty = {&cart, "empty", 70};
    char(*code)[CODE_SIZE] = code_cache;
    post_mixed_records(*code++);
    post_only_dummy(*code++);
    post_missing_methods(*code++);
    post_odd_positions(*code++);
    post_load(&empty, *code++, CODE_SIZE, NULL, 5, NULL);
    post_load(&empty, *code++, CODE_SIZE, &(jvmtiAddrLocationMap){0}, -1, NULL);
    post_pcs(&empty, *code++, &(PCStackInfo){0}, 0);
    post_pcs(&empty, *code++, NULL, 3);
    post_load(NULL, *code++, CODE_SIZE, NULL, 0, NULL);
    post_changing_method(code[0], code[1], code[2]);
    code += 3;

    post_load(&empty, NULL, CODE_SIZE, NULL, 0, NULL);
    post_load(&empty, *code, 0, NULL, 0, NULL);
    post_load(&empty, *code, -1, NULL, 0, NULL);
    post_stub("no code", NULL, CODE_SIZE);
    post_stub("no size", *code, -1);
    post_stub(NULL, *code++, CODE_SIZE);
    post_unload(*code);
    post_unload(NULL);
    post_unload(code_cache[0]);
}

static struct method mapped[THREADS * METHODS_PER_THREAD];

// IcedTea's JIT compiles on the thread that runs the method. The threads differ in which addresses
// carry the Thumb bit.
static void *compile_on_own_thread(void *number) {
    static char names[COUNT(mapped)][16];
    int thread = (int)(intptr_t)number, code_bit = THUMB_BIT & thread, map_bit = THUMB_BIT & thread >> 1;
    attached = true;
    if (enabled(JVMTI_EVENT_THREAD_START)) callbacks.ThreadStart(&jvmti, &jni, (jthread) "worker");
    for (int i = thread; i < COUNT(mapped); i += THREADS) {
        char *code = code_cache[i];
        snprintf(names[i], sizeof names[i], "m%d", i);
        mapped[i] = (struct method){&cart, names[i], 10};
        jvmtiAddrLocationMap map[] = {{code + 4 + map_bit, 0}, {code + 10 + map_bit, 3}, {code + 16 + map_bit, 5}};
        post_load(&mapped[i], code + code_bit, CODE_SIZE, map, COUNT(map), NULL);
    }
    post_unload(code_cache[thread] + code_bit);
    if (enabled(JVMTI_EVENT_THREAD_END)) callbacks.ThreadEnd(&jvmti, &jni, (jthread) "worker");
    return NULL;
}

void post_address_maps(void) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, compile_on_own_thread, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

#if defined(__arm__)
// Counts down from its argument. Its table would read as 32-bit instructions.
__asm__(".section .rodata\n .syntax unified\n .thumb\n .balign 4\n"
        "thumb_code:   push {r4, lr}\n"
        "              mov.w r4, #0\n"
        "thumb_loop:   mla r4, r4, r0, r0\n"
        "              subs r0, #1\n"
        "              bne thumb_loop\n"
        "thumb_return: mov r0, r4\n"
        "              pop {r4, pc}\n"
        "              .balign 4\n"
        "              .word 0xf000f000, 0xf000f000\n"
        "thumb_end:\n .text\n");
extern const char thumb_code[], thumb_loop[], thumb_return[], thumb_end[];

void run_thumb_code(void) {
    static struct method spin = {&cart, "spin", 10};
    jint size = (jint)(thumb_end - thumb_code);
    char *code = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, thumb_code, (size_t)size);
    __builtin___clear_cache(code, code + size);
    jvmtiAddrLocationMap map[] = {{code + 2, 0}, {code + (thumb_loop - thumb_code), 4}, {code + (thumb_return - thumb_code), 9}};
    post_load(&spin, code, size, map, COUNT(map), NULL);
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 2;) ((int (*)(int))(code + THUMB_BIT))(1 << 22);
}
#else
void run_thumb_code(void) { abort(); }
#endif
