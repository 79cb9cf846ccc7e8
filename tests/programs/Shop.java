// Java whose profile is known. Usage: Shop MODE MILLISECONDS. It prints its pid when it begins.

import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntUnaryOperator;

public class Shop {
    static volatile int sink;

    static int checksum(int rounds) {
        int sum = 0;
        for (int i = 0; i < rounds; i++) sum = sum * 31 + (i ^ sum >> 3);
        return sum;
    }

    static int tally(int rounds) {
        int sum = 1;
        for (int i = 0; i < rounds; i++) sum = sum * 17 ^ (i + sum >> 5);
        return sum;
    }

    static int price(int rounds) {
        return checksum(rounds) + 1; // price's call
    }

    static int stock(int rounds) {
        return tally(rounds) + 2;
    }

    static void buy(int rounds) {
        sink = price(rounds);
    }

    static void sell(int rounds) {
        sink = stock(rounds);
    }

    /** Alternates between two paths, so a stack that crosses them never ran. */
    static void paths(long end, int rounds) {
        while (System.nanoTime() < end) {
            buy(rounds);
            sell(rounds);
        }
    }

    static void askSupplier() throws InterruptedException {
        Thread.sleep(100);
    }

    static int order() throws InterruptedException {
        buy(5_000_000);
        askSupplier();
        return 0;
    }

    static void pool(long end) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        // Four wait at once, so that this is the longest wait even where every thread is short of a CPU.
        Callable<Integer> order = Shop::order;
        while (System.nanoTime() < end) System.out.println(pool.invokeAll(Collections.nCopies(4, order)).size());
        pool.shutdown();
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    /** Runs copies of a class, and unloads each. It prints when each begins. */
    static void churn(long end) throws Exception {
        String bytes;
        try (InputStream file = Shop.class.getResourceAsStream("Copy0000.class")) {
            bytes = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (int number = 1001; System.nanoTime() < end; number++) {
            String name = "Copy" + number;
            System.out.println(name + " " + System.nanoTime());
            runCopy(bytes.replace("Copy0000", name).getBytes(StandardCharsets.ISO_8859_1));
            System.gc();
        }
    }

    static void runCopy(byte[] bytes) throws Exception {
        var maker = new Loader().define(bytes).getDeclaredConstructor();
        maker.setAccessible(true);
        IntUnaryOperator copy = (IntUnaryOperator) maker.newInstance();
        for (int i = 0; i < 1000; i++) sink = copy.applyAsInt(20_000);
    }

    public static void main(String[] words) throws Exception {
        System.out.println(ProcessHandle.current().pid());
        long end = System.nanoTime() + Long.parseLong(words[1]) * 1_000_000;
        switch (words[0]) {
            case "paths" -> paths(end, 20_000);
            // Most samples fall where frames are made and left.
            case "calls" -> paths(end, 1);
            case "pool" -> pool(end);
            default -> churn(end);
        }
    }
}

class Copy0000 implements IntUnaryOperator {
    public int applyAsInt(int rounds) {
        int sum = 0;
        for (int i = 0; i < rounds; i++) sum = sum * 31 + (i ^ sum >> 3);
        return sum;
    }
}
