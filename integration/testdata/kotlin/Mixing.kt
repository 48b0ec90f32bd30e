package com.acme

object Shared {
    @JvmField @Volatile var published = 0L
}

inline fun publishing(x: Long, next: (Long) -> Long): Long {
    Shared.published = x // HOT kotlin
    return next(x)
}
