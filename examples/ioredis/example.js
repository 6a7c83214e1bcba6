// Usage: node example.js HOST PORT [cluster]
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster, Command, Redis } from "ioredis";

const [host, port, mode] = process.argv.slice(2);
const address = { host, port: Number(port) };
const client = mode === "cluster" ? new Cluster([address]) : new Redis(address);

// ioredis does not know a module's keys, so a cluster client would send the command to any node.
class KeyFirst extends Command {
  getKeys() {
    return [String(this.args[0])];
  }
}

/**
 * Retries for a minute, which outlasts a lost replica. The request's id makes every try get the same number.
 * The client's `keyPrefix` is not put on the template.
 * @param {string} requestId
 * @param {(string | number)[]} args
 */
async function next(requestId, ...args) {
  const deadline = performance.now() + 60_000;
  for (;;) {
    try {
      const command = new KeyFirst("SEQNO.NEXT", [...args, "ONCE", requestId, 600], { replyEncoding: "utf8" });
      return await client.sendCommand(command);
    } catch (error) {
      // A cluster client counts each TRYAGAIN as a redirection.
      const passing = error instanceof Error && /^(TRYAGAIN|Too many Cluster redirections)/.test(error.message);
      if (!passing || performance.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

try {
  console.log("number", await next("request-1", "ORD%Y%m%d", 6, 86400));

  const batch = /** @type {string[]} */ (await next("request-2", "ORD%Y%m%d", 6, 86400, "COUNT", 3));
  console.log("batch", ...batch);

  console.log("again", await next("request-1", "ORD%Y%m%d", 6, 86400));

  // One digit has no room for ten tickets.
  await next("request-3", "DESK%Y%m%d", 1, 86400, "COUNT", 10);
} catch (error) {
  if (!(error instanceof Error && error.message.startsWith("SEQFULL"))) throw error;
  console.log("refused", error.message);
} finally {
  client.disconnect();
}
