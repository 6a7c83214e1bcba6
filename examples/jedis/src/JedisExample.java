import java.nio.charset.StandardCharsets;
import java.util.List;
import redis.clients.jedis.Builder;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.commands.ProtocolCommand;
import redis.clients.jedis.exceptions.JedisDataException;

/** Arguments: HOST PORT [cluster]. */
final class JedisExample {
  private static final ProtocolCommand NEXT = () -> "SEQNO.NEXT".getBytes(StandardCharsets.UTF_8);

  static <T> T next(UnifiedJedis jedis, Builder<T> reply, String template, Object... args)
      throws InterruptedException {
    // key() makes the template the routing key.
    var command = new CommandArguments(NEXT).key(template).addObjects(args);
    for (int attempt = 1; ; attempt++) {
      try {
        return jedis.executeCommand(new CommandObject<>(command, reply));
      } catch (JedisDataException e) {
        // Jedis does not retry while the slot is moving.
        if (!e.getMessage().startsWith("TRYAGAIN") || attempt == 100) {
          throw e;
        }
        Thread.sleep(100);
      }
    }
  }

  public static void main(String[] args) throws InterruptedException {
    var address = new HostAndPort(args[0], Integer.parseInt(args[1]));
    boolean cluster = args.length > 2 && args[2].equals("cluster");
    try (UnifiedJedis jedis =
        cluster ? RedisClusterClient.create(address) : RedisClient.create(address)) {
      String number = next(jedis, BuilderFactory.STRING, "ORD%Y%m%d", 6, 86400);
      System.out.println("number " + number);

      List<String> batch =
          next(jedis, BuilderFactory.STRING_LIST, "ORD%Y%m%d", 6, 86400, "COUNT", 3);
      System.out.println("batch " + String.join(" ", batch));

      // A retry with the same token gets the same number.
      for (String attempt : List.of("once", "retry")) {
        number =
            next(jedis, BuilderFactory.STRING, "ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600);
        System.out.println(attempt + " " + number);
      }

      // One digit has no room for ten tickets.
      next(jedis, BuilderFactory.STRING_LIST, "DESK%Y%m%d", 1, 86400, "COUNT", 10);
    } catch (JedisDataException e) {
      if (!e.getMessage().startsWith("SEQFULL")) {
        throw e;
      }
      System.out.println("refused " + e.getMessage());
    }
  }
}
