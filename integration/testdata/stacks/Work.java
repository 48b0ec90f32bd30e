import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Runs a thread for an amount of CPU time, so that a busy machine gives as many samples as an idle one. */
public class Work {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    public static volatile boolean done;

    static void run(Thread thread, long milliseconds) throws InterruptedException {
        done = false;
        long end = used() + milliseconds * 1_000_000;
        thread.start();
        for (int tick = 1; used() < end && thread.isAlive(); tick++) {
            Thread.sleep(10);
            if (tick % 20 == 0) {
                System.gc(); // Brings safepoints, and the slow paths of the collector's barriers.
            }
        }
        done = true;
        thread.join();
    }

    // A virtual thread's time is its carriers'.
    static long used() {
        long sum = 0;
        for (long id : THREADS.getAllThreadIds()) {
            sum += id == Thread.currentThread().getId() ? 0 : Math.max(0, THREADS.getThreadCpuTime(id));
        }
        return sum;
    }
}
