import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Runs classes that differ only in their names, PhaseA, PhaseB and so on, each on a thread of that
 * name. Each is unloaded before the next is loaded, which then gets the same addresses.
 * Usage: Unloading MILLISECONDS PHASES
 */
public class Unloading {
    public static void main(String[] args) throws Exception {
        byte[] template = Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), "Phase_.class"));
        for (char letter = 'A'; letter < 'A' + Integer.parseInt(args[1]); letter++) {
            String name = "Phase" + letter;
            String renamed = new String(template, StandardCharsets.ISO_8859_1).replace("Phase_", name);
            phase(name, renamed.getBytes(StandardCharsets.ISO_8859_1), Long.parseLong(args[0]));
            System.gc();
        }
    }

    static void phase(String name, byte[] bytes, long milliseconds) throws Exception {
        class Loader extends ClassLoader {
            Class<?> define() { return defineClass(name, bytes, 0, bytes.length); }
        }
        java.lang.reflect.Constructor<?> constructor = new Loader().define().getDeclaredConstructor();
        constructor.setAccessible(true);
        Work.run(new Thread((Runnable) constructor.newInstance(), name), milliseconds);
    }
}

class Phase_ implements Runnable {
    public void run() {
        while (!Work.done) {
            // Only the interpreter's loop is wanted.
        }
    }
}
