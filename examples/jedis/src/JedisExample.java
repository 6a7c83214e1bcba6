import java.nio.charset.StandardCharsets;
import java.time.Instant;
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

  /**
   * Retries for a minute, which outlasts a lost replica. The request's id makes every try get the
   * same number.
   */
  static <T> T next(
      UnifiedJedis jedis, Builder<T> reply, String requestId, String template, Object... args)
      throws InterruptedException {
    // key() makes the template the routing key.
    var command =
        new CommandArguments(NEXT)
            .key(template)
            .addObjects(args)
            .addObjects("ONCE", requestId, 600);
    var deadline = Instant.now().plusSeconds(60);
    while (true) {
      try {
        return jedis.executeCommand(new CommandObject<>(command, reply));
      } catch (JedisDataException e) {
        if (!e.getMessage().startsWith("TRYAGAIN") || Instant.now().isAfter(deadline)) {
          throw e;
        }
        Thread.sleep(100);
      }
    }
  }

  void main(String[] args) throws InterruptedException {
    var address = new HostAndPort(args[0], Integer.parseInt(args[1]));
    boolean cluster = args.length > 2 && args[2].equals("cluster");
    try (UnifiedJedis jedis =
        cluster ? RedisClusterClient.create(address) : RedisClient.create(address)) {
      String number = next(jedis, BuilderFactory.STRING, "request-1", "ORD%Y%m%d", 6, 86400);
      IO.println("number " + number);

      List<String> batch =
          next(jedis, BuilderFactory.STRING_LIST, "request-2", "ORD%Y%m%d", 6, 86400, "COUNT", 3);
      IO.println("batch " + String.join(" ", batch));

      number = next(jedis, BuilderFactory.STRING, "request-1", "ORD%Y%m%d", 6, 86400);
      IO.println("again " + number);

      // One digit has no room for ten tickets.
      next(jedis, BuilderFactory.STRING_LIST, "request-3", "DESK%Y%m%d", 1, 86400, "COUNT", 10);
    } catch (JedisDataException e) {
      if (!e.getMessage().startsWith("SEQFULL")) {
        throw e;
      }
      IO.println("refused " + e.getMessage());
    }
  }
}
