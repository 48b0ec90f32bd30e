import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Parses, prices, sorts and signs orders. Tests plant regressions by editing the marked lines.
 *
 * Usage: java Shop ORDERS [reversed]
 */
public class Shop {
    static final String SYNTAX = "(?<sku>[A-Z]{3}-\\d+) x(?<count>\\d+)(?: \\((?:gift|sale|bulk)\\))?";
    static final Pattern ITEM = Pattern.compile(SYNTAX);
    static final Map<String, BigDecimal> PRICES = new HashMap<>();
    static final List<String> ORDERS = new ArrayList<>();
    static Comparator<Item> bySku, byCost;
    // PLANT moved

    static final class Item {
        String sku;
        int count;
        BigDecimal cost;
    }

    static List<Item> parse(String order, Pattern syntax) {
        List<Item> items = new ArrayList<>();
        for (Matcher match = syntax.matcher(order); match.find(); ) {
            Item item = new Item();
            item.sku = match.group(1);
            item.count = Integer.parseInt(match.group(2));
            items.add(item);
        }
        return items;
    }

    static void price(List<Item> items) {
        for (Item item : items) item.cost = PRICES.get(item.sku).multiply(BigDecimal.valueOf(item.count));
    }

    static String render(List<Item> items) {
        StringBuilder invoice = new StringBuilder();
        for (Item item : items) invoice.append(item.sku).append('\t').append(item.count).append('\t').append(item.cost).append('\n');
        return invoice.toString();
    }

    static long sign(byte[] invoice) {
        long hash = 17;
        for (int round = 0; round < 2; round++) {
            for (byte b : invoice) hash = (hash ^ b ^ hash >>> 29) * 0x100000001b3L;
        }
        // PLANT slower
        return hash;
    }

    static int weigh(int sum, int c) {
        return sum + (c & 7);
    }

    static int postage(byte[] invoice) {
        int sum = 0;
        for (int round = 0; round < 4; round++) {
            for (byte b : invoice) sum = weigh(sum, b);
        }
        return sum;
    }

    static long handle(String order) {
        Pattern syntax = ITEM; // PLANT diffuse
        List<Item> items = parse(order, syntax);
        price(items);
        items.sort(bySku);
        items.sort(byCost);
        byte[] invoice = render(items).getBytes(StandardCharsets.UTF_8);
        return sign(invoice) + postage(invoice);
    }

    static Comparator<Item> skuOrder() {
        return (a, b) -> a.sku.compareTo(b.sku);
    }

    static Comparator<Item> costOrder() {
        return (a, b) -> a.cost.compareTo(b.cost);
    }

    public static void main(String[] args) {
        if (args.length > 1) { // Loads the lambdas' classes in another order.
            Supplier<Comparator<Item>> unused = Shop::skuOrder;
            byCost = costOrder();
        }
        bySku = skuOrder();
        byCost = costOrder();
        Random random = new Random(1);
        for (int i = 0; i < 500; i++) PRICES.put("SKU-" + i, BigDecimal.valueOf(random.nextInt(100000), 2));
        for (int i = 0; i < 256; i++) {
            StringBuilder order = new StringBuilder();
            for (int j = 0; j < 16; j++) order.append("SKU-").append(random.nextInt(500)).append(" x").append(1 + random.nextInt(20)).append("; ");
            ORDERS.add(order.toString());
        }
        long sum = 0;
        for (int i = 0, orders = Integer.parseInt(args[0]); i < orders; i++) sum += handle(ORDERS.get(i & 255));
        System.out.println(sum);
    }
}
