import java.util.function.IntConsumer;

/** Computes one row of a product. A lambda would add a method to Matrix, which the JVM forbids. */
final class MatrixRow implements IntConsumer {
    private final double[][] a, b, product;

    MatrixRow(double[][] a, double[][] b, double[][] product) {
        this.a = a;
        this.b = b;
        this.product = product;
    }

    @Override
    public void accept(int i) {
        for (int j = 0; j < a.length; j++) {
            double sum = 0;
            for (int k = 0; k < a.length; k++) {
                sum += a[i][k] * b[k][j];
            }
            product[i][j] = sum;
        }
    }
}
