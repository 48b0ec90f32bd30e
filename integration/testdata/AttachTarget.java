import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.lang.reflect.Method;
import java.util.HashSet;
import java.util.Set;
import java.util.function.LongUnaryOperator;

/**
 * A JVM to attach to, until its input ends. The argument is idle, spin, kotlin, plugins or churn PAUSE_MILLIS.
 * It prints "ready" once it is warm, and answers each line with the count of unloaded classes.
 */
public class AttachTarget {
    static volatile long sink, rounds;

    // ClassLoadingMXBean would count too, but its first use has C2 take 25 MB on JDK 25, a moment
    // later, and tests measure this JVM's memory.
    static final Set<Reference<Class<?>>> loaded = new HashSet<>();
    static final ReferenceQueue<Class<?>> gone = new ReferenceQueue<>();
    static long unloaded;

    public static void main(String[] args) throws Exception {
        byte[] plugin = read("AttachTarget$Plugin.class");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        if (args[0].equals("spin")) {
            start(() -> {
                while (true) sink += outer(rounds++);
            });
            while (rounds < 200_000) Thread.sleep(10); // By then the loop itself has reached C2.
            System.out.println("ready");
        } else if (args[0].equals("kotlin")) {
            Method spin = Class.forName("com.acme.MainKt").getMethod("spin", long.class);
            start(() -> repeat(spin));
            while (rounds < 20_000) Thread.sleep(10);
            System.out.println("ready");
        } else if (args[0].equals("churn")) {
            start(() -> churn(plugin, Long.parseLong(args[1])));
        } else {
            if (args[0].equals("plugins")) for (int i = 0; i < 10; i++) run(plugin);
            System.out.println("ready");
        }
        while (input.readLine() != null) {
            for (int i = 0; i < 3; i++) System.gc();
            if (args[0].equals("plugins")) run(plugin); // JDK 8 reports unloaded code only with its next compilation.
            System.out.println("unloaded " + countUnloaded());
        }
        Runtime.getRuntime().halt(0); // System.exit loads a logger, and so unsettles the compilation that tests count.
    }

    static synchronized long countUnloaded() {
        while (loaded.remove(gone.poll())) unloaded++;
        return unloaded;
    }

    static synchronized Class<?> watch(Class<?> plugin) {
        countUnloaded();
        loaded.add(new WeakReference<>(plugin, gone));
        return plugin;
    }

    static void start(Runnable work) {
        new Thread(work, "a-worker-with-a-long-name").start();
    }

    static long outer(long seed) {
        return mix(seed) + mix(~seed);
    }

    static long mix(long x) {
        for (int i = 0; i < 200; i++) x = x * 31 + (x >>> 7);
        return x;
    }

    static void repeat(Method method) {
        try {
            while (true) sink += (Long) method.invoke(null, rounds++);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Loads, compiles and drops one class after another. */
    static void churn(byte[] plugin, long pause) {
        try {
            for (long round = 1; ; round++) {
                run(plugin);
                if (round % 50 == 0) System.gc();
                if (round == 50) System.out.println("ready");
                Thread.sleep(pause);
            }
        } catch (ReflectiveOperationException | InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void run(byte[] plugin) throws ReflectiveOperationException {
        LongUnaryOperator operator = (LongUnaryOperator) watch(new Loader().define(plugin)).getConstructor().newInstance();
        operator = operator.andThen(x -> String.valueOf(x).length());
        for (int i = 0; i < 3000; i++) sink += operator.applyAsLong(i);
    }

    static byte[] read(String resource) throws Exception {
        try (InputStream in = AttachTarget.class.getResourceAsStream(resource)) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            return bytes;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static class Plugin implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 10; i++) x = step(x);
            return x;
        }

        static long step(long x) {
            return x * 31 + (x >>> 7);
        }
    }
}
