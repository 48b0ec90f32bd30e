/** Matrix with the same members, and a multiply that uses every core. */
public class Matrix {
    static double[][] sample(int size, int seed) {
        double[][] m = new double[size][size];
        for (int i = 0; i < size; i++) {
            for (int j = 0; j < size; j++) {
                m[i][j] = (i * 31 + j * 17 + seed) % 101 / 101.0;
            }
        }
        return m;
    }

    static double[][] multiply(double[][] a, double[][] b) {
        double[][] product = new double[a.length][a.length];
        java.util.stream.IntStream.range(0, a.length).parallel().forEach(new MatrixRow(a, b, product));
        return product;
    }
}
