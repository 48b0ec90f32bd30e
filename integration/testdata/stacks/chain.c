// The native part of Chain.java. It is built without frame pointers, and spends some time itself.
#include <jni.h>

static __attribute__((noinline)) jint bounce(JNIEnv *env, jclass chain, jint n) {
    static jmethodID up;
    if (!up) {
        up = (*env)->GetStaticMethodID(env, chain, "up", "(I)I");
    }
    volatile jint sum = 0;
    for (jint i = 0; i < n; i++) {
        sum += i;
    }
    return sum + (*env)->CallStaticIntMethod(env, chain, up, n);
}

JNIEXPORT jint JNICALL Java_Chain_down(JNIEnv *env, jclass chain, jint n) {
    return bounce(env, chain, n) + 1;
}
