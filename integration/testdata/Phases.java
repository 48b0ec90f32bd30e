import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.util.function.LongUnaryOperator;

/**
 * Reuses code cache addresses. Each phase loads one class many times over, runs every copy until it
 * is hot, and unloads it. A phase runs on a thread named after its class, so the thread of a sample
 * says which class is right.
 *
 * Usage: java Phases COPIES
 */
public class Phases {
    public static class Alpha implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 200; i++) x = x * 31 + (x >>> 7);
            return x;
        }
    }

    public static class Omega implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 200; i++) x = x * 37 + (x >>> 9);
            return x;
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator copy(String name) throws Exception {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (InputStream in = Phases.class.getResourceAsStream(name + ".class")) {
                byte[] buffer = new byte[4096];
                for (int n; (n = in.read(buffer)) > 0; ) bytes.write(buffer, 0, n);
            }
            return (LongUnaryOperator) defineClass(name, bytes.toByteArray(), 0, bytes.size()).getConstructor().newInstance();
        }
    }

    static long result;

    static void run(String name, int copies) {
        try {
            for (int copy = 0; copy < copies; copy++) {
                LongUnaryOperator kernel = new Loader().copy("Phases$" + name);
                for (int i = 0; i < 40_000; i++) result = kernel.applyAsLong(result + 1);
            }
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        for (String name : new String[] {"Alpha", "Omega", "Alpha", "Omega"}) {
            Thread phase = new Thread(() -> run(name, Integer.parseInt(args[0])), name);
            phase.start();
            phase.join();
            for (int i = 0; i < 3; i++) System.gc();
        }
    }
}
