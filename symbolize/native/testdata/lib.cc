// A library with each kind of symbol. VERSION changes its build id.
extern "C" int puts(const char *);

namespace shop {
struct Cart {
    int total(int);
};
static __attribute__((noinline)) int hidden(int n) { return puts("hidden") * n + VERSION; }
int Cart::total(int n) { return hidden(n) + 1; }
}

extern "C" int __checkout(int n) { return n * 7; }
extern "C" int checkout(int) __attribute__((alias("__checkout")));
