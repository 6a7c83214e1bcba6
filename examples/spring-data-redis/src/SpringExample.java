import java.util.List;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Uses {@link SerialNumbers}. Arguments: HOST PORT [cluster]. */
final class SpringExample {
  void main(String[] args) {
    // Spring Boot builds the factory and the template for you.
    var factory =
        args.length > 2 && args[2].equals("cluster")
            ? new LettuceConnectionFactory(
                new RedisClusterConfiguration(List.of(args[0] + ":" + args[1])))
            : new LettuceConnectionFactory(args[0], Integer.parseInt(args[1]));
    factory.start();
    var numbers = new SerialNumbers(new StringRedisTemplate(factory));
    try {
      IO.println("number " + numbers.next("request-1", "ORD%Y%m%d", 6, 86400));

      List<String> batch = numbers.batch("request-2", 3, "ORD%Y%m%d", 6, 86400);
      IO.println("batch " + String.join(" ", batch));

      IO.println("again " + numbers.next("request-1", "ORD%Y%m%d", 6, 86400));

      IO.println("last " + numbers.info("ORD%Y%m%d").get("last"));

      // One digit has no room for ten tickets.
      numbers.batch("request-3", 10, "DESK%Y%m%d", 1, 86400);
    } catch (DataAccessException e) {
      String reply = String.valueOf(e.getMostSpecificCause().getMessage());
      if (!reply.startsWith("SEQFULL")) {
        throw e;
      }
      IO.println("refused " + reply);
    } finally {
      factory.destroy();
    }
  }
}
