import java.nio.charset.StandardCharsets;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.commands.ProtocolCommand;

/** After the upgrade. Prints a number for each line of input. Arguments: HOST PORT. */
final class WithModule {
  private static final ProtocolCommand NEXT = () -> "SEQNO.NEXT".getBytes(StandardCharsets.UTF_8);

  static String next(RedisClient jedis) {
    var command = new CommandArguments(NEXT).key("ORD%Y%m%d").add(6).add(86400);
    return jedis.executeCommand(new CommandObject<>(command, BuilderFactory.STRING));
  }

  void main(String[] args) {
    try (var jedis = RedisClient.create(args[0], Integer.parseInt(args[1]))) {
      while (IO.readln() != null) {
        IO.println(next(jedis));
      }
    }
  }
}
