import static java.nio.charset.StandardCharsets.UTF_8;

import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.CommandOutput;
import io.lettuce.core.output.ValueListOutput;
import io.lettuce.core.output.ValueOutput;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.DecoratedRedisConnection;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Arguments: HOST PORT [cluster]. */
final class SpringExample {
  static String next(StringRedisTemplate redis, Object... args) throws InterruptedException {
    return call(redis, () -> new ValueOutput<>(StringCodec.UTF8), args);
  }

  /** For COUNT. Without an output of its own, execute() keeps only the last number. */
  static List<String> batch(StringRedisTemplate redis, Object... args) throws InterruptedException {
    return call(redis, () -> new ValueListOutput<>(StringCodec.UTF8), args);
  }

  @SuppressWarnings("unchecked")
  static <T> T call(
      StringRedisTemplate redis, Supplier<CommandOutput<String, String, T>> output, Object[] args)
      throws InterruptedException {
    byte[][] bytes =
        Arrays.stream(args).map(arg -> arg.toString().getBytes(UTF_8)).toArray(byte[][]::new);
    RedisCallback<Object> call =
        connection -> lettuce(connection).execute("SEQNO.NEXT", output.get(), bytes);
    for (int attempt = 1; ; attempt++) {
      try {
        return (T) redis.execute(call, true);
      } catch (DataAccessException e) {
        // Lettuce does not retry while the slot is moving.
        if (!reply(e).startsWith("TRYAGAIN") || attempt == 100) {
          throw e;
        }
        Thread.sleep(100);
      }
    }
  }

  static LettuceConnection lettuce(RedisConnection connection) {
    // Spring Data Redis 3 wraps the connection.
    return (LettuceConnection)
        (connection instanceof DecoratedRedisConnection outer ? outer.getDelegate() : connection);
  }

  /** The server's error, from under Spring's wrapping. */
  static String reply(DataAccessException e) {
    return String.valueOf(NestedExceptionUtils.getMostSpecificCause(e).getMessage());
  }

  public static void main(String[] args) throws InterruptedException {
    // Spring Boot builds the factory and the template for you.
    var factory =
        args.length > 2 && args[2].equals("cluster")
            ? new LettuceConnectionFactory(
                new RedisClusterConfiguration(List.of(args[0] + ":" + args[1])))
            : new LettuceConnectionFactory(args[0], Integer.parseInt(args[1]));
    factory.start();
    var redis = new StringRedisTemplate(factory);
    try {
      String number = next(redis, "ORD%Y%m%d", 6, 86400);
      System.out.println("number " + number);

      List<String> batch = batch(redis, "ORD%Y%m%d", 6, 86400, "COUNT", 3);
      System.out.println("batch " + String.join(" ", batch));

      // A retry with the same token gets the same number.
      for (String attempt : List.of("once", "retry")) {
        number = next(redis, "ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600);
        System.out.println(attempt + " " + number);
      }

      // One digit has no room for ten tickets.
      batch(redis, "DESK%Y%m%d", 1, 86400, "COUNT", 10);
    } catch (DataAccessException e) {
      if (!reply(e).startsWith("SEQFULL")) {
        throw e;
      }
      System.out.println("refused " + reply(e));
    } finally {
      factory.destroy();
    }
  }
}
