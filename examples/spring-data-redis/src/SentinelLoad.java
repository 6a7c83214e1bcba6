import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/**
 * For the failover checks: threads that share one {@link SerialNumbers} until the input ends, and
 * then print what they took. Arguments: a Sentinel's HOST PORT.
 */
final class SentinelLoad {
  private static final int THREADS = 4;
  private static volatile boolean stopping;

  static List<String> take(SerialNumbers numbers, int thread) throws InterruptedException {
    var taken = new ArrayList<String>();
    for (int turn = 0; !stopping; turn++) {
      // A counter that all threads keep busy, one that is new, and one that must have no gap.
      taken.add(numbers.next(id(), "ORD%Y%m%d", 6, 86400));
      taken.addAll(numbers.batch(id(), 2, "T" + thread + "-" + turn + "-%Y%m%d", 6, 86400));
      taken.add(numbers.next(id(), "INV%Y%m%d", 6, -1, "EXACT"));
      if (numbers.info("INV%Y%m%d").get("last") == null) {
        throw new IllegalStateException("a counter in use has no last number");
      }
      Thread.sleep(200);
    }
    return taken;
  }

  static String id() {
    return UUID.randomUUID().toString();
  }

  void main(String[] args) throws ExecutionException, InterruptedException, IOException {
    var factory =
        new LettuceConnectionFactory(
            new RedisSentinelConfiguration("main", Set.of(args[0] + ":" + args[1])));
    factory.start();
    var numbers = new SerialNumbers(new StringRedisTemplate(factory));
    var pool = Executors.newVirtualThreadPerTaskExecutor();
    try {
      var takers = new ArrayList<Future<List<String>>>();
      for (int at = 0; at < THREADS; at++) {
        int thread = at;
        takers.add(pool.submit(() -> take(numbers, thread)));
      }
      System.in.readAllBytes();
      stopping = true;
      for (var taker : takers) {
        taker.get().forEach(IO::println);
      }
    } finally {
      pool.shutdownNow();
      factory.destroy();
    }
  }
}
