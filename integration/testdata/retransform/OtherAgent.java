import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;

/** Someone else's agent: each patch makes Work.version return one more. */
public class OtherAgent implements ClassFileTransformer {
    static Instrumentation instrumentation;
    static volatile int patches;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
        given.addTransformer(new OtherAgent(), true);
    }

    static void patch() throws Exception {
        patches++;
        instrumentation.retransformClasses(Work.class);
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
        for (int i = 0; "Work".equals(name) && i + 2 < file.length; i++) {
            if (file[i] == 0x11 && file[i + 1] == 0x04 && file[i + 2] == 0x57) { // sipush 1111
                file[i + 2] += patches;
                return file;
            }
        }
        return null;
    }
}
