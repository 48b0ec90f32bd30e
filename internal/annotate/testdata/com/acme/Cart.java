package com.acme;

class Cart {
    /** Not part of the listing. */
    long total(long sum,
               long count) {
        // A comment between lines of code.
        sum = sum / count;
	log(sum);
        return sum;
    }

    void log(long sum) {}
}
