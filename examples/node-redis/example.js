// Usage: node example.js HOST PORT [cluster]
import { setTimeout as sleep } from "node:timers/promises";
import { createClient, createCluster, ErrorReply } from "redis";

const [host, port, mode] = process.argv.slice(2);
const url = `redis://${host}:${port}`;
const client = mode === "cluster" ? createCluster({ rootNodes: [{ url }] }) : createClient({ url });
client.on("error", console.error);
await client.connect();

/**
 * @param {string} template
 * @param {(string | number)[]} args
 * @returns {Promise<unknown>}
 */
async function next(template, ...args) {
  const command = ["SEQNO.NEXT", template, ...args.map(String)];
  for (let attempt = 1; ; attempt++) {
    try {
      // A cluster client takes the routing key first.
      return await ("masters" in client ? client.sendCommand(template, false, command) : client.sendCommand(command));
    } catch (error) {
      // node-redis does not retry while the slot is moving.
      if (!hasCode(error, "TRYAGAIN") || attempt === 100) throw error;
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
  console.log("number", await next("ORD%Y%m%d", 6, 86400));

  const batch = /** @type {string[]} */ (await next("ORD%Y%m%d", 6, 86400, "COUNT", 3));
  console.log("batch", ...batch);

  // A retry with the same token gets the same number.
  console.log("once", await next("ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600));
  console.log("retry", await next("ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600));

  // One digit has no room for ten tickets.
  await next("DESK%Y%m%d", 1, 86400, "COUNT", 10);
} catch (error) {
  if (!hasCode(error, "SEQFULL")) throw error;
  console.log("refused", error.message);
} finally {
  await client.close();
}
