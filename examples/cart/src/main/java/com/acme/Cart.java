package com.acme;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Prices a shopping cart over and over. Usage: java com.acme.Cart [SECONDS] */
public class Cart {
    static final class Item {
        final String sku;
        final long cents;

        Item(String sku, long cents) {
            this.sku = sku;
            this.cents = cents;
        }
    }

    private final List<Item> items = new ArrayList<>();
    private final Map<String, Integer> percentOff = new HashMap<>();

    long discount(Item item) {
        int percent = percentOff.getOrDefault(item.sku, 0);
        return item.cents * percent / 100;
    }

    static long greatestCommonDivisor(long a, long b) {
        while (b != 0) {
            long rest = a % b;
            a = b;
            b = rest;
        }
        return a;
    }

    long total(long voucher) {
        long sum = 0;
        for (Item item : items) {
            sum += item.cents - discount(item);
            sum -= greatestCommonDivisor(item.cents, voucher);
        }
        return sum;
    }

    public static void main(String[] args) {
        Cart cart = new Cart();
        for (int i = 0; i < 200; i++) {
            cart.items.add(new Item("sku-" + i, 1999 + 7919L * i));
            cart.percentOff.put("sku-" + 2 * i, i % 30);
        }
        long seconds = args.length > 0 ? Long.parseLong(args[0]) : 2;
        long carts = 0, takings = 0;
        for (long end = System.nanoTime() + seconds * 1_000_000_000L; System.nanoTime() < end; carts++) {
            takings += cart.total(10_007 + carts % 1000);
        }
        System.out.println("priced " + carts + " carts for " + takings / 100);
    }
}
