import java.util.Arrays;
import java.util.concurrent.ForkJoinPool;

/** Multiplies two matrices again and again for some seconds, and reports each second. */
public class Multiply {
    public static void main(String[] args) {
        int seconds = args.length > 0 ? Integer.parseInt(args[0]) : 8;
        double[][] a = Matrix.sample(256, 1), b = Matrix.sample(256, 2);
        for (int second = 1; second <= seconds; second++) {
            long end = System.nanoTime() + 1_000_000_000L;
            long steals = ForkJoinPool.commonPool().getStealCount();
            int products = 0;
            double[][] product;
            do {
                product = Matrix.multiply(a, b);
                products++;
            } while (System.nanoTime() < end);
            System.out.printf("second %d: %d products, checksum %08x, on %s%n", second, products, Arrays.deepHashCode(product),
                    ForkJoinPool.commonPool().getStealCount() > steals ? "the common pool" : "one thread");
        }
    }
}
