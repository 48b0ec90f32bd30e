import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Burns known amounts of CPU time. Each argument is a step, and steps run in order:
 *
 *   burn:NAME=MS,...  one thread for each NAME, all at once, each until it has run for MS
 *   brief:COUNT       that many threads named brief, one after another, of a millisecond each
 *   idle:COUNT        that many threads named idle, which sleep for ever
 *   spin              a thread named spin, which runs for ever
 *   garbage:COUNT     that many full collections of a large heap
 *   ready             prints "ready" and the pid, and waits for a line of input
 *   halt              ends the JVM at once, with status 7
 */
public class Burn {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static long mix(long x) {
        for (int i = 0; i < 100_000; i++) x = x * 6364136223846793005L + (x >>> 29) + i;
        return x;
    }

    static void burn(long millis) {
        while (THREADS.getCurrentThreadCpuTime() < millis * 1_000_000) sink = mix(sink);
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(null, work, name, 256 << 10);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String step : args) {
            String[] parts = step.split(":");
            switch (parts[0]) {
                case "burn":
                    List<Thread> burners = new ArrayList<>();
                    for (String burner : parts[1].split(",")) {
                        String[] pair = burner.split("=");
                        burners.add(start(pair[0], () -> burn(Long.parseLong(pair[1]))));
                    }
                    for (Thread burner : burners) burner.join();
                    break;
                case "brief":
                    for (int i = Integer.parseInt(parts[1]); i > 0; i--) start("brief", () -> burn(1)).join();
                    break;
                case "idle":
                    for (int i = Integer.parseInt(parts[1]); i > 0; i--) start("idle", () -> { for (;;) LockSupport.park(); });
                    break;
                case "spin":
                    start("spin", () -> burn(Integer.MAX_VALUE));
                    break;
                case "garbage":
                    List<Object> live = new ArrayList<>();
                    for (int i = 0; i < 500_000; i++) live.add(new Object[1]);
                    for (int i = Integer.parseInt(parts[1]); i > 0; i--) System.gc();
                    sink = live.size();
                    break;
                case "ready":
                    System.out.println("ready " + new java.io.File("/proc/self").getCanonicalFile().getName());
                    input.readLine();
                    break;
                case "halt":
                    Runtime.getRuntime().halt(7);
                    break;
                default:
                    throw new IllegalArgumentException(step);
            }
        }
        System.out.println("done " + Long.toHexString(mix(1)));
    }
}
