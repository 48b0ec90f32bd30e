import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.SplittableRandom;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A server that keeps being redeployed: many threads, deep and varied stacks, and far more code over
 * time than is live at once.
 *
 * <p>Usage: java -Xbatch -XX:TieredStopAtLevel=1 Sprawl THREADS DEPLOYMENTS CPU_SECONDS. Each deployment
 * brings about 1,200 compilations, which those options make quick and certain. Ten are live.
 */
public class Sprawl {
    static final int CLASSES = 500, LIVE = 10, ROUTES = 16, ROUTE_DEPTH = 10, VARIED_DEPTH = 6, WARM_UP_CALLS = 300;
    static final Step[][] deployments = new Step[LIVE][];
    /** One worker runs at a time, so that the compiler is not starved. */
    static final Semaphore turns = new Semaphore(0, true);
    static final AtomicLong result = new AtomicLong();

    public abstract static class Step {
        public final Step[] next = new Step[4];

        /** Each two bits of path choose a callee. */
        public abstract long serve(long path, int depth, int work);

        protected static long render(long path, int work) {
            StringBuilder text = new StringBuilder();
            for (int i = 0; i < work; i++) {
                text.append(path + i);
            }
            return text.toString().hashCode();
        }
    }

    /** The template of the generated classes, which differ in the digits of their names. */
    public static class Step000000 extends Step {
        @Override
        public long serve(long path, int depth, int work) {
            long sum = depth;
            for (int i = 0; i < work >> 5; i++) {
                sum = sum * 31 + (path >>> i) % 7;
            }
            return sum + check(path, depth, work);
        }

        long check(long path, int depth, int work) {
            return depth == 0 ? answer(path, work) : Long.rotateLeft(forward(path, depth, work), depth);
        }

        long forward(long path, int depth, int work) {
            return next[(int) path & 3].serve(path >>> 2, depth - 1, work) ^ Long.hashCode(path);
        }

        long answer(long path, int work) {
            return render(path, work) + work;
        }
    }

    static class Deployer extends ClassLoader {
        Step[] deploy(String template, int number) throws ReflectiveOperationException {
            Step[] steps = new Step[CLASSES];
            for (int i = 0; i < CLASSES; i++) {
                byte[] bytes = template.replace("Step000000", String.format("Step%06d", number * CLASSES + i + 1)).getBytes(StandardCharsets.ISO_8859_1);
                steps[i] = (Step) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
            }
            SplittableRandom random = new SplittableRandom(number);
            for (Step step : steps) {
                for (int i = 0; i < step.next.length; i++) {
                    step.next[i] = steps[random.nextInt(CLASSES)];
                }
            }
            for (Step step : steps) {
                for (int i = 0; i < WARM_UP_CALLS; i++) {
                    result.addAndGet(step.serve(i, 1, 0));
                }
            }
            return steps;
        }
    }

    /** Requests share their outer frames, as in a framework, and differ in the inner ones. */
    static void serveRequests() {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        for (int i = 0; i < 20; i++) {
            Step[] steps = deployments[random.nextInt(LIVE)];
            if (steps != null) {
                long path = random.nextLong() << 2 * ROUTE_DEPTH;
                result.addAndGet(steps[random.nextInt(ROUTES)].serve(path, ROUTE_DEPTH + random.nextInt(VARIED_DEPTH + 1), 4000));
            }
        }
    }

    static void work() {
        while (true) {
            turns.acquireUninterruptibly();
            serveRequests();
            turns.release();
        }
    }

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        int threads = Integer.parseInt(args[0]), count = Integer.parseInt(args[1]);
        double cpuNanoseconds = Double.parseDouble(args[2]) * 1e9;
        String template;
        try (InputStream in = Sprawl.class.getResourceAsStream("Sprawl$Step000000.class")) {
            template = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (int i = 0; i < threads; i++) {
            Thread worker = new Thread(Sprawl::work, "request-worker-" + i);
            worker.setDaemon(true);
            worker.start();
        }
        var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        for (int number = 0; number < count; number++) {
            deployments[number % LIVE] = new Deployer().deploy(template, number);
            if (number % LIVE == 0) {
                System.gc();
            }
            if (number == 0) {
                turns.release();
            }
            while (system.getProcessCpuTime() < cpuNanoseconds * (number + 1) / count) {
                serveRequests();
            }
        }
    }
}
