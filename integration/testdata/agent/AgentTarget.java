import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.IntUnaryOperator;

/** Run with -Xbatch, so that a method is compiled by the time its loop ends. */
public class AgentTarget {
    static Instrumentation instrumentation;
    static int sink;

    public static class Work implements IntUnaryOperator {
        @Override
        public int applyAsInt(int x) {
            return Integer.toString(x * 12345).length() + Integer.toString(x + 1).length() + Integer.toString(x + 2).length();
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static void heat(IntUnaryOperator work, int calls) {
        for (int i = 0; i < calls; i++) sink += work.applyAsInt(i);
    }

    static byte[] workClass() throws Exception {
        return Files.readAllBytes(Paths.get(AgentTarget.class.getResource("AgentTarget$Work.class").toURI()));
    }

    public static void main(String[] args) throws Exception {
        heat(new Work(), 20_000);
        if (args[0].equals("wait")) {
            System.out.println("ready");
            for (InputStream in = System.in; in.read() >= 0; ) {}
        } else if (args[0].equals("churn")) {
            byte[] bytes = workClass();
            for (int i = 0; i < Integer.parseInt(args[1]); i++) {
                heat((IntUnaryOperator) new Loader().define(bytes).getConstructor().newInstance(), 2100);
                if (i % 100 == 0) System.gc();
            }
        } else if (args[0].equals("redefine")) {
            String text = new String(workClass(), "ISO-8859-1").replace("AgentTarget.java", "AgentSecond.java");
            instrumentation.redefineClasses(new ClassDefinition(Work.class, text.getBytes("ISO-8859-1")));
            heat(new Work(), 20_000);
        }
        System.out.println("done");
    }
}
