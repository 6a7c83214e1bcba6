// Usage: node example.js HOST PORT [cluster]
import { Cluster, Redis } from "ioredis";

const [host, port, mode] = process.argv.slice(2);
const address = { host, port: Number(port) };
// Waiting for a moving slot uses up redirections: 16 by default, which is under a second.
const client = mode === "cluster" ? new Cluster([address], { maxRedirections: 200 }) : new Redis(address);

// A cluster client cannot find the key of a module's command, but it can find a script's.
const NEXT = "return redis.call('SEQNO.NEXT', KEYS[1], unpack(ARGV))";

/**
 * @param {string} template
 * @param {(string | number)[]} args
 */
function next(template, ...args) {
  return client.isCluster ? client.eval(NEXT, 1, template, ...args) : client.call("SEQNO.NEXT", template, ...args);
}

try {
  console.log("number", await next("ORD%Y%m%d", 6, 86400));

  const batch = /** @type {string[]} */ (await next("ORD%Y%m%d", 6, 86400, "COUNT", 3));
  console.log("batch", ...batch);

  // A retry with the same token gets the same number.
  console.log("once", await next("ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600));
  console.log("retry", await next("ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600));

  // One digit has no room for ten tickets.
  await next("DESK%Y%m%d", 1, 86400, "COUNT", 10);
} catch (error) {
  if (!(error instanceof Error && error.message.startsWith("SEQFULL"))) throw error;
  console.log("refused", error.message);
} finally {
  client.disconnect();
}
