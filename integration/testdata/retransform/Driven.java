import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.logging.Level;

/** Does what each line of its input says, and answers with one line. */
public class Driven {
    static volatile boolean busy;
    static volatile int sink;

    public static void main(String[] args) throws Exception {
        List<IntUnaryOperator> plugins = new ArrayList<>();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            String answer = "done " + line;
            switch (line) {
                case "compile": // Enough calls to reach C2, and then none.
                    for (int i = 0; i < 40_000; i++) {
                        call(i);
                        Work.pause(0);
                    }
                    break;
                case "count":
                    inThreads(4, () -> { for (int i = 0; i < 250_000; i++) call(i); });
                    inThreads(600, () -> call(1)); // More threads than a timer has cells.
                    break;
                case "pause":
                    long[] times = new long[100];
                    for (int i = 0; i < times.length; i++) {
                        long start = System.nanoTime();
                        Work.pause(2_000_000);
                        times[i] = System.nanoTime() - start;
                    }
                    Arrays.sort(times);
                    answer = "median " + times[49];
                    break;
                case "patch":
                    OtherAgent.patch();
                    break;
                case "version":
                    answer = "version " + Work.version();
                    break;
                case "plugins":
                    plugins.add(plugin());
                    plugins.add(plugin());
                    break;
                case "loop":
                    Thread looping = new Thread(new Loop());
                    looping.setDaemon(true);
                    looping.start();
                    while (Loop.rounds < 200_000) Thread.sleep(1);
                    break;
                case "busy":
                    busy = true;
                    Thread thread = new Thread(() -> {
                        while (busy) {
                            sink = Work.crunch(sink);
                            for (IntUnaryOperator plugin : plugins) sink = plugin.applyAsInt(sink);
                        }
                    });
                    thread.setDaemon(true);
                    thread.start();
                    break;
                default:
                    throw new IllegalArgumentException(line);
            }
            System.out.print(answer + "\n"); // In one piece, among the JIT's lines.
        }
    }

    static void call(int i) {
        try {
            sink = Level.INFO.equals(Level.FINE) ? 0 : Work.count(i);
        } catch (ArithmeticException expected) {
            sink = 0;
        }
    }

    static void inThreads(int count, Runnable task) throws InterruptedException {
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) (threads[i] = new Thread(task)).start();
        for (Thread thread : threads) thread.join();
    }

    /** Defines Plugin from bytes, in a loader that sees only java.*, as OSGi's do. */
    static IntUnaryOperator plugin() throws Exception {
        byte[] bytes = Files.readAllBytes(new File(Driven.class.getResource("Plugin.class").toURI()).toPath());
        ClassLoader loader = new URLClassLoader(new URL[0], null) {
            @Override
            protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                if (name.equals("Plugin")) return defineClass(name, bytes, 0, bytes.length);
                if (!name.startsWith("java.")) throw new ClassNotFoundException(name);
                return super.loadClass(name, resolve);
            }
        };
        return (IntUnaryOperator) loader.loadClass("Plugin").getConstructor().newInstance();
    }
}
