import javax.tools.ToolProvider;

/** A large warm program: compiles the file SOURCE into FOLDER again and again, until its input ends. */
public class AttachCompiler {
    public static void main(String[] args) throws Exception {
        new Thread(() -> {
            for (int round = 1; ; round++) {
                ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", "-d", args[1], args[0]);
                if (round == 40) System.out.println("ready");
            }
        }, "a-worker-with-a-long-name").start();
        System.in.read();
        System.exit(0);
    }
}
