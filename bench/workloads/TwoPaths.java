// A pool's threads alternate between two call paths into Java's own library. It runs until its input is closed.

import java.security.MessageDigest;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.Deflater;

public class TwoPaths {
    static volatile long sink;

    /** Collections, streams and exceptions: compiled methods, lambdas and calls through interfaces. */
    static long leftInner() {
        Map<String, Integer> sums = new HashMap<>();
        for (int i = 0; i < 2000; i++) sums.merge("key" + i % 500, i, Integer::sum);
        String all = IntStream.range(0, 3000).boxed().sorted(Comparator.reverseOrder()).map(Object::toString)
                .collect(Collectors.joining(","));
        try {
            return Integer.parseInt(all.substring(0, 9));
        } catch (NumberFormatException expected) {
            return sums.size() + Pattern.compile("(1|2)+,0").matcher(all).results().count();
        }
    }

    /** Stubs and native methods. */
    static long rightInner() throws Exception {
        byte[] bytes = new byte[100_000];
        for (int i = 0; i < 3000; i++) bytes[i] = (byte) (100 * Math.sin(i));
        System.arraycopy(bytes, 0, bytes, 100, 90_000);
        Deflater deflater = new Deflater();
        deflater.setInput(bytes, 0, 10_000);
        deflater.finish();
        int size = deflater.deflate(new byte[10_000]);
        deflater.end();
        return size + MessageDigest.getInstance("SHA-256").digest(bytes)[0];
    }

    static void leftOuter() {
        sink += leftInner();
    }

    static void rightOuter() throws Exception {
        sink += rightInner();
    }

    static Void work() throws Exception {
        while (true) {
            leftOuter();
            rightOuter();
        }
    }

    public static void main(String[] words) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        for (int i = 0; i < 2; i++) pool.submit(TwoPaths::work);
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}
