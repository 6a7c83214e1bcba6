import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.client.RedisException;
import org.redisson.client.RedisTryAgainException;
import org.redisson.client.codec.StringCodec;
import org.redisson.client.protocol.RedisCommand;
import org.redisson.client.protocol.decoder.ObjectListReplayDecoder;
import org.redisson.config.Config;

/** Arguments: HOST PORT [cluster]. */
final class RedissonExample {
  private static final RedisCommand<List<Object>> NEXT =
      new RedisCommand<>("SEQNO.NEXT", new ObjectListReplayDecoder<>());

  /**
   * Retries for a minute, which outlasts a lost replica. The request's id makes every try get the
   * same number. Returns a string, or with COUNT a list of them.
   */
  static <T> T next(RedissonClient redisson, String requestId, Object... args)
      throws InterruptedException {
    // RScript would do too, but a script's reply cannot wait for the replicas.
    var executor = ((Redisson) redisson).getCommandExecutor();
    String template = args[0].toString();
    Object[] all = Stream.concat(Stream.of(args), Stream.of("ONCE", requestId, 600)).toArray();
    var deadline = Instant.now().plusSeconds(60);
    while (true) {
      try {
        return executor.get(
            executor.<List<Object>, T>writeAsync(template, StringCodec.INSTANCE, NEXT, all));
      } catch (RedisTryAgainException e) {
        if (Instant.now().isAfter(deadline)) {
          throw e;
        }
        Thread.sleep(100);
      }
    }
  }

  void main(String[] args) throws InterruptedException {
    String address = "redis://" + args[0] + ":" + args[1];
    var config = new Config();
    if (args.length > 2 && args[2].equals("cluster")) {
      config.useClusterServers().addNodeAddress(address);
    } else {
      config.useSingleServer().setAddress(address);
    }
    RedissonClient redisson = Redisson.create(config);
    try {
      String number = next(redisson, "request-1", "ORD%Y%m%d", 6, 86400);
      IO.println("number " + number);

      List<String> batch = next(redisson, "request-2", "ORD%Y%m%d", 6, 86400, "COUNT", 3);
      IO.println("batch " + String.join(" ", batch));

      number = next(redisson, "request-1", "ORD%Y%m%d", 6, 86400);
      IO.println("again " + number);

      // One digit has no room for ten tickets.
      next(redisson, "request-3", "DESK%Y%m%d", 1, 86400, "COUNT", 10);
    } catch (RedisException e) {
      if (!e.getMessage().startsWith("SEQFULL")) {
        throw e;
      }
      IO.println("refused " + e.getMessage());
    } finally {
      redisson.shutdown();
    }
  }
}
