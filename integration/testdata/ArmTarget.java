/** Does a fixed amount of work in one loop, which C2 compiles with mix inlined. */
public class ArmTarget {
    static int[] table = new int[64];

    static int mix(int x) {
        return x * 31 + table[x & 63];
    }

    static int spin(int x, int rounds) {
        for (int i = 0; i < rounds; i++) x = mix(x) ^ i;
        return x;
    }

    public static void main(String[] args) {
        int x = 1;
        for (int i = 0; i < 20_000; i++) x = spin(x, 4);
        for (int i = 0; i < 100_000; i++) x = spin(x, 1000);
        System.out.println(x);
    }
}
