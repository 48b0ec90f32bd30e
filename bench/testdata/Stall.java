import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;

/**
 * Fills the code cache, then answers each line of input with the longest stall, in nanoseconds, that
 * its worker has met since the line before. The worker allocates, so whatever delays a safepoint
 * stalls it too.
 *
 * Usage: java -Xbatch Stall SCRATCH_FOLDER
 */
public class Stall {
    static final int METHODS = 200, COPIES = 100, CALLS = 400;
    static final List<Class<?>> kept = new ArrayList<>();
    static volatile long longest;
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        Path folder = Path.of(args[0]);
        compileFiller(folder);
        for (int copy = 0; copy < COPIES; copy++) {
            Class<?> filler = new URLClassLoader(new URL[] {folder.toUri().toURL()}, null).loadClass("Filler");
            filler.getMethod("warm").invoke(null);
            kept.add(filler);
        }
        System.gc();
        Thread worker = new Thread(Stall::work, "worker");
        worker.setDaemon(true);
        worker.start();
        Thread.sleep(1000);
        do {
            System.out.println(longest);
            longest = 0;
        } while (System.in.read() >= 0);
    }

    static void compileFiller(Path folder) throws Exception {
        StringBuilder methods = new StringBuilder(), calls = new StringBuilder();
        for (int i = 0; i < METHODS; i++) {
            methods.append("static int m" + i + "(List<String> l, int x) { int n = 0; for (String s : l) n += s.length() + s.charAt(0);"
                + " return n + new StringBuilder().append(x).append(l.get(0)).toString().hashCode() + Math.max(x, " + i + "); }\n");
            calls.append("n += m" + i + "(l, i);\n");
        }
        Path source = Files.writeString(folder.resolve("Filler.java"), "import java.util.*; public class Filler {" + methods
            + "public static int warm() { int n = 0; List<String> l = List.of(\"a\"); for (int i = 0; i < " + CALLS + "; i++) {" + calls + "} return n; } }");
        ToolProvider.getSystemJavaCompiler().run(null, null, null, source.toString());
    }

    static void work() {
        for (long last = System.nanoTime(); ; ) {
            sink = new byte[64];
            long now = System.nanoTime();
            if (now - last > longest) longest = now - last;
            last = now;
        }
    }
}
