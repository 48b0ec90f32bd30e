// A JVM that is nothing but JVMTI, for driving the probe with what no JVM at hand would send.
// It exports no vmStructs.
#pragma once

#define _GNU_SOURCE
#include <jvmti.h>
#include <jvmticmlr.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((jint)(sizeof(array) / sizeof *(array)))

// A jclass points to a class, and a jmethodID to a method.
struct class {
    const char *signature, *source_file;
    jint redefinitions;
    bool unloaded;
    jlong tag;
};

// Bytecode n is on line first_line + n. A method without a class has been unloaded.
struct method {
    struct class *class;
    const char *name;
    jint first_line;
};

extern JavaVM vm;
extern jvmtiEnv jvmti;
extern JNIEnv jni;
extern jvmtiEventCallbacks callbacks;
extern _Thread_local bool attached;
extern atomic_bool live;
extern atomic_int weak_references;

// What GenerateEvents reports.
extern void (*replay)(void);

bool enabled(jvmtiEvent event);
void require(bool condition, const char *what);
// Whether call number $FAILING_CALL, into JVMTI or the allocator, has come and failed.
bool a_call_failed(void);
// What the probe has been given and not handed back: memory and local references.
int leaks(void);

// jits.c
void post_odd_events(void);
void post_address_maps(void);
void run_thumb_code(void);
