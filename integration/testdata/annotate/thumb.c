// Shapes of code for the cross compiler: short and long instructions, IT blocks, both kinds of
// branch table, and constants between instructions.
extern int sink(int);
extern int table[];

#define CASES(body) \
    case 0: body(0) case 1: body(1) case 2: body(2) case 3: body(3) case 4: body(4) \
    case 5: body(5) case 6: body(6) case 7: body(7) case 8: body(8)
#define SHORT(n) return sink(y * (n + 3)) + n;
#define MIX(n) y = sink(y ^ (0x1234567 * (n + 1))) + table[y & 7];
#define LONG(n) MIX(n) MIX(n + 9) MIX(n + 18) MIX(n + 27) MIX(n + 36) return y;

int near_switch(int x, int y) {
    switch (x) { CASES(SHORT) }
    return -1;
}

int far_switch(int x, int y) {
    switch (x) { CASES(LONG) }
    return -1;
}

double polynomial(double x, int n) {
    double sum = 0.1234567;
    for (int i = 0; i < n; i++) sum = sum * 1.000000123 + x / (i + 3.14159);
    return sum > 1e30 ? 2.718281828 : sum;
}

long long hash(const unsigned char *text, int n) {
    unsigned long long h = 0xcbf29ce484222325;
    while (n-- > 0) h = (h ^ *text++) * 0x100000001b3;
    return h;
}

void sort(int *a, int n) {
    for (int i = 1; i < n; i++) {
        int value = a[i], j = i;
        for (; j > 0 && a[j - 1] > value; j--) a[j] = a[j - 1];
        a[j] = value < 0 ? -value : value;
    }
}

int count(int *counter, int limit) {
    if (limit == 0) return 0;
    return __atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST) % limit;
}
