/**
 * Runs a known call chain on a thread named "chain":
 *
 * <pre>Thread.run, Chain.run, (a, b, c) x DEPTH/3, [down, up,] work, step, area</pre>
 *
 * The methods under work are tiny, so most samples land in a prologue, an epilogue or a dispatch
 * stub. Usage: Chain MILLISECONDS DEPTH [JNI-LIBRARY]
 */
public class Chain implements Runnable {
    interface Shape { int area(int n); }
    static final class Line implements Shape { public int area(int n) { return n + 1; } }
    static final class Square implements Shape { public int area(int n) { return n * n; } }
    static final class Cube implements Shape { public int area(int n) { return n * n * n; } }

    static final Shape[] SHAPES = {new Line(), new Square(), new Cube(), new Square()};
    static boolean throughJNI;
    static int depth, sink;

    public static void main(String[] args) throws InterruptedException {
        depth = Integer.parseInt(args[1]);
        if (args.length > 2) {
            System.load(args[2]);
            if (Boolean.getBoolean("delete")) { // As libraries that unpack their native part do.
                new java.io.File(args[2]).delete();
            }
            throughJNI = true;
            down(1); // Linking a native method runs Java code that is no part of the chain.
        }
        Work.run(new Thread(new Chain(), "chain"), Long.parseLong(args[0]));
    }

    public void run() {
        while (!Work.done) {
            sink += a(depth / 3); // calls a
        }
    }

    static int a(int n) { return b(n) + 1; } // calls b
    static int b(int n) { return c(n) + 2; } // calls c
    static int c(int n) { return n > 1 ? a(n - 1) + 3 : throughJNI ? down(2000) : work(2000); } // calls a, down, work

    static native int down(int n);
    static int up(int n) { return work(n); } // calls work

    static int work(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) {
            sum += step(i); // calls step
        }
        return sum;
    }

    static int step(int i) { return SHAPES[i & 3].area(i); } // calls area
}
