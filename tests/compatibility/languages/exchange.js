// Usage: node exchange.js URL. Prints what node-redis made of each reply, as JSON.
const { createClient, WatchError } = require("redis");

async function main(url) {
  const client = createClient({ url, name: "exchange" });
  const other = client.duplicate();
  await Promise.all([client.connect(), other.connect()]);
  const seen = { name: await client.clientGetName() };

  await Promise.all([client.set("text", "你好\r\n"), client.hSet("user", { name: "ann" })]);
  seen.pipeline = await client.multi().get("text").incr("n").hGetAll("user").execAsPipeline();

  seen.transaction = await client.multi().incr("n").rPush("list", ["a", "b"]).exec();
  await client.watch("n");
  await other.incr("n");
  seen.aborted = await client.multi().incr("n").exec().then(() => false, (e) => e instanceof WatchError);

  const sha = await client.scriptLoad("return {redis.call('INCRBY', KEYS[1], ARGV[1]), ARGV[1]}");
  seen.script = await client.evalSha(sha, { keys: ["n"], arguments: ["10"] });
  seen.error = await client.incr("list").catch((error) => error.message.split(" ")[0]);

  let deliver;
  const delivered = new Promise((resolve) => (deliver = resolve));
  await other.subscribe("news", (message, channel) => deliver([channel, message]));
  await client.publish("news", "hello");
  seen.message = await delivered;

  await Promise.all([client.quit(), other.disconnect()]);
  console.log(JSON.stringify(seen));
}

main(process.argv[2]);
