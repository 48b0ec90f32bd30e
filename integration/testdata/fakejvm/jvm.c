// The function tables. A function that is not listed is NULL, so a new call by the probe shows at once.
#include "jvm.h"

#define BYTECODES 16

jvmtiEventCallbacks callbacks;
_Thread_local bool attached;
atomic_bool live;
void (*replay)(void);

static atomic_bool events[JVMTI_MAX_EVENT_TYPE_VAL + 1];
static atomic_int calls, outstanding;
atomic_int weak_references;

bool enabled(jvmtiEvent event) { return events[event]; }

int leaks(void) { return outstanding; }

void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "fake JVM: the probe broke the rule that %s\n", what);
    abort();
}

static int failing_call(void) {
    const char *number = getenv("FAILING_CALL");
    return number ? atoi(number) : 0;
}

static bool fails(void) { return ++calls == failing_call(); }

bool a_call_failed(void) { return failing_call() && calls >= failing_call(); }

// The sanitized probe is linked to these.
void *__wrap_malloc(size_t size) { return fails() ? NULL : malloc(size); }
void *__wrap_calloc(size_t count, size_t size) { return fails() ? NULL : calloc(count, size); }
void *__wrap_realloc(void *old, size_t size) { return fails() ? NULL : realloc(old, size); }

// The results of a call that fails are undefined, so each is first filled with rubbish.
#define SPOIL(result) memset(result, 0x5a, sizeof *(result))
#define ENTER()                                                \
    require(attached, "only attached threads call into JVMTI"); \
    if (fails()) return JVMTI_ERROR_OUT_OF_MEMORY
#define ENTER_WITH(id)                                 \
    const struct method *method = (struct method *)id; \
    ENTER();                                           \
    if (!method || !method->class) return JVMTI_ERROR_INVALID_METHODID

static void *allocate(const void *content, size_t size) {
    outstanding++;
    return memcpy(malloc(size), content, size);
}

static char *allocate_text(const char *text) { return allocate(text, strlen(text) + 1); }

static jobject local_reference(void *object) {
    outstanding++;
    return object;
}

static jvmtiError deallocate(jvmtiEnv *, unsigned char *memory) {
    outstanding -= memory != NULL;
    free(memory);
    return JVMTI_ERROR_NONE;
}

static const char *vm_version(void) {
    const char *version = getenv("VM_VERSION");
    return version ? version : "23.7-b01";
}

static jvmtiError get_version_number(jvmtiEnv *, jint *version) {
    SPOIL(version);
    ENTER();
    *version = strstr(vm_version(), "-b") ? JVMTI_VERSION_1_2 : JVMTI_VERSION; // Up to JDK 8, or later.
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_system_property(jvmtiEnv *, const char *name, char **value) {
    SPOIL(value);
    ENTER();
    *value = allocate_text(strcmp(name, "java.vm.version") == 0 ? vm_version() : "Fake VM");
    return JVMTI_ERROR_NONE;
}

static jvmtiError add_capabilities(jvmtiEnv *, const jvmtiCapabilities *wanted) {
    ENTER();
    return wanted->can_get_source_debug_extension ? JVMTI_ERROR_NOT_AVAILABLE : JVMTI_ERROR_NONE;
}

static jvmtiError set_event_callbacks(jvmtiEnv *, const jvmtiEventCallbacks *given, jint size) {
    ENTER();
    require(size <= (jint)sizeof callbacks, "its headers are no newer than the fake JVM's");
    if (memcmp(&callbacks, given, (size_t)size) != 0) memcpy(&callbacks, given, (size_t)size);
    return JVMTI_ERROR_NONE;
}

static jvmtiError set_event_notification_mode(jvmtiEnv *, jvmtiEventMode mode, jvmtiEvent event, jthread, ...) {
    ENTER();
    events[event] = mode == JVMTI_ENABLE;
    return JVMTI_ERROR_NONE;
}

static jvmtiError generate_events(jvmtiEnv *, jvmtiEvent event) {
    ENTER();
    require(live, "GenerateEvents is for the live phase");
    if (replay && event == JVMTI_EVENT_COMPILED_METHOD_LOAD) replay();
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_thread_info(jvmtiEnv *, jthread thread, jvmtiThreadInfo *info) {
    SPOIL(info);
    ENTER();
    *info = (jvmtiThreadInfo){.name = allocate_text((char *)thread), .thread_group = local_reference(thread)};
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_method_declaring_class(jvmtiEnv *, jmethodID id, jclass *class) {
    SPOIL(class);
    ENTER_WITH(id);
    *class = local_reference(method->class);
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_method_name(jvmtiEnv *, jmethodID id, char **name, char **descriptor, char **) {
    SPOIL(name), SPOIL(descriptor);
    ENTER_WITH(id);
    *name = allocate_text(method->name), *descriptor = allocate_text("(I)I");
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_method_modifiers(jvmtiEnv *, jmethodID id, jint *modifiers) {
    SPOIL(modifiers);
    ENTER_WITH(id);
    *modifiers = 9; // public static
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_line_number_table(jvmtiEnv *, jmethodID id, jint *count, jvmtiLineNumberEntry **table) {
    SPOIL(count), SPOIL(table);
    ENTER_WITH(id);
    if (!method->first_line) return JVMTI_ERROR_ABSENT_INFORMATION;
    jvmtiLineNumberEntry lines[BYTECODES]; // In no promised order.
    for (int bci = 0; bci < BYTECODES; bci++) lines[BYTECODES - 1 - bci] = (jvmtiLineNumberEntry){bci, method->first_line + bci};
    *count = BYTECODES, *table = allocate(lines, sizeof lines);
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_bytecodes(jvmtiEnv *, jmethodID id, jint *count, unsigned char **bytecodes) {
    SPOIL(count), SPOIL(bytecodes);
    ENTER_WITH(id);
    static const unsigned char nops[BYTECODES];
    *count = BYTECODES, *bytecodes = allocate(nops, sizeof nops);
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_class_signature(jvmtiEnv *, jclass class, char **signature, char **) {
    SPOIL(signature);
    ENTER();
    *signature = allocate_text(((struct class *)class)->signature);
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_source_file_name(jvmtiEnv *, jclass class, char **name) {
    SPOIL(name);
    ENTER();
    if (!((struct class *)class)->source_file) return JVMTI_ERROR_ABSENT_INFORMATION;
    *name = allocate_text(((struct class *)class)->source_file);
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_source_debug_extension(jvmtiEnv *, jclass, char **extension) {
    SPOIL(extension);
    return JVMTI_ERROR_MUST_POSSESS_CAPABILITY;
}

static jvmtiError get_constant_pool(jvmtiEnv *, jclass, jint *count, jint *size, unsigned char **pool) {
    SPOIL(count), SPOIL(size), SPOIL(pool);
    ENTER();
    *count = 2, *size = 4, *pool = allocate("\1\0\1x", 4);
    return JVMTI_ERROR_NONE;
}

static jvmtiError get_tag(jvmtiEnv *, jobject class, jlong *tag) {
    SPOIL(tag);
    ENTER();
    *tag = ((struct class *)class)->tag;
    return JVMTI_ERROR_NONE;
}

static jvmtiError set_tag(jvmtiEnv *, jobject class, jlong tag) {
    ENTER();
    ((struct class *)class)->tag = tag;
    return JVMTI_ERROR_NONE;
}

jvmtiEnv jvmti = &(struct jvmtiInterface_1_){
    .AddCapabilities = add_capabilities,
    .Deallocate = deallocate,
    .GenerateEvents = generate_events,
    .GetBytecodes = get_bytecodes,
    .GetClassSignature = get_class_signature,
    .GetConstantPool = get_constant_pool,
    .GetLineNumberTable = get_line_number_table,
    .GetMethodDeclaringClass = get_method_declaring_class,
    .GetMethodModifiers = get_method_modifiers,
    .GetMethodName = get_method_name,
    .GetSourceDebugExtension = get_source_debug_extension,
    .GetSourceFileName = get_source_file_name,
    .GetSystemProperty = get_system_property,
    .GetTag = get_tag,
    .GetThreadInfo = get_thread_info,
    .GetVersionNumber = get_version_number,
    .SetEventCallbacks = set_event_callbacks,
    .SetEventNotificationMode = set_event_notification_mode,
    .SetTag = set_tag,
};

static jclass get_object_class(JNIEnv *, jobject object) { return local_reference(object); }
static jfieldID get_field_id(JNIEnv *, jclass class, const char *, const char *) { return fails() ? NULL : (jfieldID) class; }
static jint get_int_field(JNIEnv *, jobject class, jfieldID) { return ((struct class *)class)->redefinitions; }
static void delete_local_ref(JNIEnv *, jobject object) { outstanding -= object != NULL; }
static jobject new_local_ref(JNIEnv *, jobject class) { return ((struct class *)class)->unloaded ? NULL : local_reference(class); }
static void delete_weak_global_ref(JNIEnv *, jweak) { require(attached && weak_references-- > 0, "a weak reference is deleted once"); }
static void exception_clear(JNIEnv *) {}

static jweak new_weak_global_ref(JNIEnv *, jobject object) {
    if (fails()) return NULL;
    weak_references++;
    return object;
}

JNIEnv jni = &(struct JNINativeInterface_){
    .DeleteLocalRef = delete_local_ref,
    .DeleteWeakGlobalRef = delete_weak_global_ref,
    .ExceptionClear = exception_clear,
    .GetFieldID = get_field_id,
    .GetIntField = get_int_field,
    .GetObjectClass = get_object_class,
    .NewLocalRef = new_local_ref,
    .NewWeakGlobalRef = new_weak_global_ref,
};

// There is one JVMTI environment, so one session at a time.
static jint get_env(JavaVM *, void **env, jint version) {
    if (!attached) return JNI_EDETACHED;
    bool wants_jvmti = (version & JVMTI_VERSION_MASK_INTERFACE_TYPE) == JVMTI_VERSION_INTERFACE_JVMTI;
    if (wants_jvmti && fails()) return JNI_EVERSION;
    *env = wants_jvmti ? (void *)&jvmti : (void *)&jni;
    return JNI_OK;
}

static jint attach_current_thread(JavaVM *, void **env, void *) {
    if (fails()) return JNI_ENOMEM;
    attached = true;
    *env = &jni;
    return JNI_OK;
}

static jint detach_current_thread(JavaVM *) {
    attached = false;
    return JNI_OK;
}

JavaVM vm = &(struct JNIInvokeInterface_){
    .AttachCurrentThreadAsDaemon = attach_current_thread,
    .DetachCurrentThread = detach_current_thread,
    .GetEnv = get_env,
};
