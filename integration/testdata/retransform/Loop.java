/** A loop that never ends, with a small callee that is inlined into it. */
class Loop implements Runnable {
    static volatile long rounds;

    @Override
    public void run() {
        waitFor(-1);
    }

    static void waitFor(long round) {
        spin(round);
    }

    static void spin(long round) {
        for (long x = 1; ++rounds != round; ) x = step(x);
    }

    static long step(long x) {
        return Long.MAX_VALUE / (x | 1) / (x >>> 3 | 1) + x * 31;
    }
}
