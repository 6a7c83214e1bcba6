import static java.nio.charset.StandardCharsets.UTF_8;

import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.ArrayOutput;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.DecoratedRedisConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnection;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Serial numbers from seqno, through Lettuce. Make it a bean: all threads can share it. */
public final class SerialNumbers {
  /** The errors of a lost replica, a moving slot and a failover, which pass by themselves. */
  private static final List<String> PASSING =
      List.of("TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "READONLY", "UNBLOCKED");

  private final StringRedisTemplate redis;

  public SerialNumbers(StringRedisTemplate redis) {
    this.redis = redis;
  }

  /** Like {@code next(id, "ORD%Y%m%d", 6, 86400)}. For ten minutes, the id gets the same number. */
  public String next(String requestId, Object... args) {
    return call("SEQNO.NEXT", args, "ONCE", requestId, 600).getFirst();
  }

  /** Like {@code batch(id, 100, "ORD%Y%m%d", 6, 86400)}, for 100 consecutive numbers. */
  public List<String> batch(String requestId, int count, Object... args) {
    return call("SEQNO.NEXT", args, "COUNT", count, "ONCE", requestId, 600);
  }

  /** Like {@code info("ORD%Y%m%d").get("last")}. A field that does not apply is null. */
  public Map<String, String> info(Object... args) {
    List<String> reply = call("SEQNO.INFO", args);
    var fields = new LinkedHashMap<String, String>();
    for (int at = 0; at < reply.size(); at += 2) {
      fields.put(reply.get(at), reply.get(at + 1));
    }
    return fields;
  }

  /** Retries for a minute, also after a timeout or a lost connection, which ONCE makes safe. */
  private List<String> call(String command, Object[] args, Object... more) {
    byte[][] bytes =
        Stream.concat(Stream.of(args), Stream.of(more))
            .map(arg -> arg.toString().getBytes(UTF_8))
            .toArray(byte[][]::new);
    var deadline = Instant.now().plusSeconds(60);
    while (true) {
      try {
        return redis.execute(connection -> send(connection, command, bytes), true);
      } catch (DataAccessException e) {
        boolean refused =
            e.getMostSpecificCause() instanceof RedisCommandExecutionException reply
                && PASSING.stream().noneMatch(reply.getMessage()::startsWith);
        if (refused || Instant.now().isAfter(deadline) || Thread.currentThread().isInterrupted()) {
          throw e;
        }
        LockSupport.parkNanos(100_000_000);
      }
    }
  }

  private static List<String> send(RedisConnection connection, String command, byte[][] args) {
    // Spring Data Redis 3 wraps the connection.
    var lettuce =
        (LettuceConnection)
            (connection instanceof DecoratedRedisConnection outer
                ? outer.getDelegate()
                : connection);
    // Without an output of its own, execute() keeps only the last item of an array.
    var reply = (List<?>) lettuce.execute(command, new ArrayOutput<>(StringCodec.UTF8), args);
    return reply.stream().map(item -> Objects.toString(item, null)).toList();
  }
}
