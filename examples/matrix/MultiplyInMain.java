import java.util.Arrays;

/** The twin of Multiply whose loop sits in main. No new version of main can ever start. */
public class MultiplyInMain {
    public static void main(String[] args) {
        int size = 256;
        double[][] a = Matrix.sample(size, 1), b = Matrix.sample(size, 2), product = new double[size][size];
        long end = System.nanoTime() + (args.length > 0 ? Integer.parseInt(args[0]) : 8) * 1_000_000_000L;
        int products = 0;
        do {
            for (int i = 0; i < size; i++) {
                for (int j = 0; j < size; j++) {
                    double sum = 0;
                    for (int k = 0; k < size; k++) {
                        sum += a[i][k] * b[k][j];
                    }
                    product[i][j] = sum;
                }
            }
            products++;
        } while (System.nanoTime() < end);
        System.out.printf("%d products, checksum %08x%n", products, Arrays.deepHashCode(product));
    }
}
