import java.util.function.IntUnaryOperator;

public class Plugin implements IntUnaryOperator {
    private final IntUnaryOperator lambda = x -> {
        for (int i = 0; i < 10_000; i++) x = (x * 33 + i) ^ (x >>> 5);
        return x;
    };

    @Override
    public int applyAsInt(int x) {
        return lambda.applyAsInt(x);
    }
}
