import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/**
 * Sums and updates rows in an H2 database. Tests plant a regression by editing the marked line.
 *
 * Usage: java -cp h2.jar:. Ledger OPERATIONS
 */
public class Ledger {
    static final String SUM = "select sum(amount), max(note) from entry where account = ? and amount > 0";
    static Connection db;
    static PreparedStatement sum, update;
    // PLANT moved

    static long operate(int i) throws SQLException {
        update.setInt(1, i * 31 % 5000);
        update.executeUpdate();
        PreparedStatement query = sum; // PLANT prepare
        query.setInt(1, i % 50);
        try (ResultSet rows = query.executeQuery()) {
            rows.next();
            return rows.getLong(1);
        }
    }

    public static void main(String[] args) throws SQLException {
        db = DriverManager.getConnection("jdbc:h2:mem:;QUERY_CACHE_SIZE=0");
        db.createStatement().execute("create table entry(id int primary key, account int, amount bigint, note varchar)");
        db.createStatement().execute("create index on entry(account)");
        db.createStatement().execute("insert into entry select x, mod(x, 50), x, 'note ' || x from system_range(0, 4999)");
        sum = db.prepareStatement(SUM);
        update = db.prepareStatement("update entry set amount = amount + 1 where id = ?");
        long total = 0;
        for (int i = 0, operations = Integer.parseInt(args[0]); i < operations; i++) total += operate(i);
        System.out.println(total);
    }
}
