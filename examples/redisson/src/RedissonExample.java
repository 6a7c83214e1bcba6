import java.util.List;
import org.redisson.Redisson;
import org.redisson.api.RScript;
import org.redisson.api.RScript.ReturnType;
import org.redisson.api.RedissonClient;
import org.redisson.client.RedisException;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;

/** Arguments: HOST PORT [cluster]. */
final class RedissonExample {
  private static final String NEXT = "return redis.call('SEQNO.NEXT', KEYS[1], unpack(ARGV))";

  static <T> T next(RedissonClient redisson, ReturnType reply, String template, Object... args) {
    // The default codec would send the arguments in a binary form.
    RScript script = redisson.getScript(StringCodec.INSTANCE);
    return script.eval(RScript.Mode.READ_WRITE, NEXT, reply, List.of(template), args);
  }

  public static void main(String[] args) {
    String address = "redis://" + args[0] + ":" + args[1];
    var config = new Config();
    if (args.length > 2 && args[2].equals("cluster")) {
      // Waiting for a moving slot uses up attempts: 4 by default, which is a few seconds.
      config.useClusterServers().addNodeAddress(address).setRetryAttempts(10);
    } else {
      config.useSingleServer().setAddress(address);
    }
    RedissonClient redisson = Redisson.create(config);
    try {
      String number = next(redisson, ReturnType.VALUE, "ORD%Y%m%d", 6, 86400);
      System.out.println("number " + number);

      List<String> batch = next(redisson, ReturnType.LIST, "ORD%Y%m%d", 6, 86400, "COUNT", 3);
      System.out.println("batch " + String.join(" ", batch));

      // A retry with the same token gets the same number.
      for (String attempt : List.of("once", "retry")) {
        number =
            next(redisson, ReturnType.VALUE, "ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600);
        System.out.println(attempt + " " + number);
      }

      // One digit has no room for ten tickets.
      next(redisson, ReturnType.LIST, "DESK%Y%m%d", 1, 86400, "COUNT", 10);
    } catch (RedisException e) {
      if (!e.getMessage().startsWith("SEQFULL")) {
        throw e;
      }
      System.out.println("refused " + e.getMessage());
    } finally {
      redisson.shutdown();
    }
  }
}
