import java.text.SimpleDateFormat;
import java.util.Date;
import redis.clients.jedis.RedisClient;

/** Before the upgrade. Prints a number for each line of input. Arguments: HOST PORT. */
final class OldRecipe {
  static String next(RedisClient jedis) {
    String prefix = "ORD" + new SimpleDateFormat("yyyyMMdd").format(new Date());
    long counter = jedis.incr(prefix);
    jedis.expire(prefix, 86400);
    return prefix + String.format("%06d", counter);
  }

  void main(String[] args) {
    try (var jedis = RedisClient.create(args[0], Integer.parseInt(args[1]))) {
      while (IO.readln() != null) {
        IO.println(next(jedis));
      }
    }
  }
}
