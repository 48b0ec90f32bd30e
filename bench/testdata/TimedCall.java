import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * Calls a tiny method from some threads for three seconds. Prints the median CPU time of a call in
 * the last second, and the calls in that second. With "clock", each call lies between two clock reads.
 */
public class TimedCall {
    static final int BATCH = 100_000;
    static final List<Double> costs = Collections.synchronizedList(new ArrayList<>());
    static volatile long sink;

    static int work(int x) {
        return x * 31 + 7;
    }

    static void batch(boolean clock) {
        int x = (int) sink;
        long elapsed = 0;
        for (int i = 0; i < BATCH; i++) {
            long start = clock ? System.nanoTime() : 0;
            x = work(x);
            elapsed += clock ? System.nanoTime() - start : 0;
        }
        sink = x + elapsed;
    }

    public static void main(String[] args) throws InterruptedException {
        boolean clock = args.length > 1;
        long from = System.nanoTime() + 2_000_000_000L, until = from + 1_000_000_000L;
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> Batches.run(clock, from, until));
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
        Collections.sort(costs);
        System.out.println("cost " + costs.get(costs.size() / 2) + " calls " + (long) costs.size() * BATCH);
    }

    /** Apart, so that changing TimedCall leaves this loop compiled. */
    static class Batches {
        static void run(boolean clock, long from, long until) {
            for (long now; (now = System.nanoTime()) < until; ) {
                long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
                batch(clock);
                long cpu = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start;
                if (now >= from) costs.add((double) cpu / BATCH);
            }
        }
    }
}
