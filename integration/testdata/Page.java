import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Stands in for a JSP container: like Jasper, it appends an SMAP to a compiled servlet and runs it.
 *
 * Usage: java Page PATH-OF-Page$Servlet.class
 */
public class Page extends ClassLoader {
    public static class Servlet implements Runnable {
        static final String ATTRIBUTE = "SourceDebugExtension";
        static volatile long published;

        static long render(long x) {
            for (int i = 0; i < 1000; i++) published = x = x * 31 + i; // Line 17 is line 7 of cart.jsp.
            return x;
        }

        public void run() {
            for (long end = System.nanoTime() + 700_000_000L; System.nanoTime() < end; ) render(end);
        }
    }

    static final String SMAP = "SMAP\nPage.java\nJSP\n*S JSP\n*F\n+ 0 cart.jsp\nshop/cart.jsp\n*L\n7#0:17,2\n*E\n";

    public static void main(String[] args) throws Exception {
        byte[] servlet = Files.readAllBytes(Paths.get(args[0]));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        // The class ends in two attributes: SourceFile of 8 bytes, and InnerClasses of 16, which gives way.
        out.write(servlet, 0, servlet.length - 16);
        out.writeShort(indexOf(servlet, Servlet.ATTRIBUTE));
        out.writeInt(SMAP.length());
        out.writeBytes(SMAP);
        ((Runnable) new Page().defineClass(null, bytes.toByteArray(), 0, bytes.size()).getConstructor().newInstance()).run();
    }

    static int indexOf(byte[] classFile, String text) throws Exception {
        java.io.DataInputStream in = new java.io.DataInputStream(new java.io.ByteArrayInputStream(classFile, 10, classFile.length));
        for (int index = 1; ; index++) {
            int tag = in.readByte();
            if (tag == 1 && in.readUTF().equals(text)) return index;
            if (tag == 5 || tag == 6) index++;
            in.skipBytes(tag == 1 ? 0 : tag == 5 || tag == 6 ? 8 : tag == 7 || tag == 8 ? 2 : 4);
        }
    }
}
