import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.ProtectionDomain;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongUnaryOperator;

/**
 * Repeats a round of one kind of abuse, on two threads, for a time. Every round must give the same result.
 *
 * Usage: java Stress KIND MILLISECONDS
 */
public class Stress {
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
        given.addTransformer(new ClassFileTransformer() {
            public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] file) {
                return redefined == null ? null : file.clone();
            }
        }, true);
    }

    public static class Work implements LongUnaryOperator {
        static long mix(long x) {
            return x * 6364136223846793005L + 1442695040888963407L;
        }

        public long applyAsLong(long x) {
            LongUnaryOperator fold = y -> y ^ y >>> 29;
            for (int i = 0; i < 200; i++) x = fold.applyAsLong(mix(x));
            return x;
        }
    }

    /** Breaks, one after another, the assumptions under which it has been compiled. */
    public static class Traps implements LongUnaryOperator {
        int[] cells = new int[8];
        Object boxed = 1;
        int divisor = 1, index;

        long step(long x, boolean rare) {
            if (rare) x ^= 0x55;
            try {
                return x * 31 + ((Number) boxed).intValue() + cells[index] + 1000 / divisor;
            } catch (RuntimeException e) {
                return x + 7;
            }
        }

        public long applyAsLong(long x) {
            for (int phase = 0; phase < 7; phase++) {
                for (int i = 0; i < 12_000; i++) x = step(x, false);
                if (phase == 1) boxed = 2L;
                if (phase == 2) boxed = "text";
                if (phase == 3) boxed = null;
                if (phase == 4) index = 8;
                if (phase == 5) divisor = 0;
                for (int i = 0; i < 20; i++) x = step(x, phase == 0);
                boxed = divisor = 1;
                index = 0;
            }
            return x;
        }
    }

    static long repeat(LongUnaryOperator work, int times) {
        long x = 1;
        for (int i = 0; i < times; i++) x = work.applyAsLong(x);
        return x;
    }

    static long inNewLoaders(String name, int times) throws Exception {
        URL[] classes = {Stress.class.getProtectionDomain().getCodeSource().getLocation()};
        long sum = 0;
        for (int i = 0; i < 4; i++) {
            try (URLClassLoader loader = new URLClassLoader(classes, null)) {
                sum += repeat((LongUnaryOperator) loader.loadClass(name).getConstructor().newInstance(), times);
            }
        }
        System.gc();
        return sum;
    }

    static long threads() throws InterruptedException {
        AtomicLong sum = new AtomicLong();
        Thread[] threads = new Thread[50];
        for (int i = 0; i < threads.length; i++) {
            int times = i * 10;
            threads[i] = new Thread(() -> sum.addAndGet(repeat(new Work(), times)), "churn-" + i);
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
        return sum.get();
    }

    /** Works at the very end of the stack, where a signal has the least room. */
    static long overflow(long x) {
        try {
            return overflow(x);
        } catch (StackOverflowError e) {
            for (int i = 0; i < 200_000; i++) x = x * 31 + i;
            return x;
        }
    }

    /** A child must inherit no descriptor and no timer, and must not die of a signal. */
    static long child() throws Exception {
        Process child = new ProcessBuilder("sh", "-c", "ls /proc/self/fd; cat /proc/self/timers; exit 3").redirectErrorStream(true).start();
        try (BufferedReader out = new BufferedReader(new InputStreamReader(child.getInputStream()))) {
            return out.lines().reduce("", String::concat).hashCode() + child.waitFor() + repeat(new Work(), 2000);
        }
    }

    static long round(String kind) throws Exception {
        switch (kind) {
        case "loaders":
            return inNewLoaders("Stress$Work", 2000);
        case "deoptimise":
            return inNewLoaders("Stress$Traps", 1);
        case "threads":
            return threads();
        case "overflow":
            return overflow(1);
        case "fork":
            return child();
        case "retransform":
            instrumentation.retransformClasses(Work.class, Stress.class, StringBuilder.class);
            return repeat(new Work(), 5000);
        default:
            throw new IllegalArgumentException(kind);
        }
    }

    static void keepGoing(String kind, long want, long deadline) {
        try {
            while (System.nanoTime() < deadline) {
                if (round(kind) != want) throw new AssertionError("a round gave another result");
            }
        } catch (Throwable e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    public static void main(String[] args) throws Exception {
        long result = round(args[0]), deadline = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000;
        System.out.println("ready " + new File("/proc/self").getCanonicalFile().getName());
        // The second thread is still at work when the JVM exits.
        Thread second = new Thread(() -> keepGoing(args[0], result, Long.MAX_VALUE));
        second.setDaemon(true);
        second.start();
        keepGoing(args[0], result, deadline);
        System.out.println("result " + result);
    }
}
