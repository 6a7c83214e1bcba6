// Usage: node example.js HOST PORT [cluster]
import { setTimeout as sleep } from "node:timers/promises";
import { createClient, createCluster, ErrorReply } from "redis";

const [host, port, mode] = process.argv.slice(2);
const url = `redis://${host}:${port}`;
const client = mode === "cluster" ? createCluster({ rootNodes: [{ url }] }) : createClient({ url });
client.on("error", console.error);
await client.connect();

/**
 * Retries for a minute, which outlasts a lost replica. The request's id makes every try get the same number.
 * @param {string} requestId
 * @param {string} template
 * @param {(string | number)[]} args
 * @returns {Promise<unknown>}
 */
async function next(requestId, template, ...args) {
  const command = ["SEQNO.NEXT", template, ...args.map(String), "ONCE", requestId, "600"];
  const deadline = performance.now() + 60_000;
  for (;;) {
    try {
      // A cluster client takes the routing key first.
      return await ("masters" in client ? client.sendCommand(template, false, command) : client.sendCommand(command));
    } catch (error) {
      if (!hasCode(error, "TRYAGAIN") || performance.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 * @returns {error is ErrorReply}
 */
function hasCode(error, code) {
  return error instanceof ErrorReply && error.message.startsWith(code);
}

try {
  console.log("number", await next("request-1", "ORD%Y%m%d", 6, 86400));

  const batch = /** @type {string[]} */ (await next("request-2", "ORD%Y%m%d", 6, 86400, "COUNT", 3));
  console.log("batch", ...batch);

  console.log("again", await next("request-1", "ORD%Y%m%d", 6, 86400));

  // One digit has no room for ten tickets.
  await next("request-3", "DESK%Y%m%d", 1, 86400, "COUNT", 10);
} catch (error) {
  if (!hasCode(error, "SEQFULL")) throw error;
  console.log("refused", error.message);
} finally {
  await client.close();
}
