class Work {
    static int version() {
        return 1111;
    }

    static int count(int i) {
        return 1000 / (i % 100); // One call in a hundred throws.
    }

    static void pause(long nanos) {
        long end = System.nanoTime() + nanos;
        while (System.nanoTime() < end) {}
    }

    static int crunch(int x) {
        for (int i = 0; i < 20_000; i++) x = (x * 31 + i) ^ (x >>> 7);
        return x;
    }
}
