# Usage: ruby exchange.rb URL. Prints what redis-rb made of each reply, as JSON.
require "json"
require "redis"

Encoding.default_external = Encoding::UTF_8
client = Redis.new(url: ARGV[0], id: "exchange")
other = Redis.new(url: ARGV[0])
seen = { name: client.client(:getname) }

client.set("text", "你好\r\n")
client.hset("user", name: "ann")
seen[:pipeline] = client.pipelined do |batch|
  batch.get("text")
  batch.incr("n")
  batch.hgetall("user")
end

seen[:transaction] = client.multi do |queued|
  queued.incr("n")
  queued.rpush("list", %w[a b])
end
client.watch("n")
other.incr("n")
seen[:aborted] = client.multi { |queued| queued.incr("n") }.nil?

sha = client.script(:load, "return {redis.call('INCRBY', KEYS[1], ARGV[1]), ARGV[1]}")
seen[:script] = client.evalsha(sha, keys: ["n"], argv: [10])
begin
  client.incr("list")
rescue Redis::CommandError => error
  seen[:error] = error.message.split.first
end

other.subscribe("news") do |on|
  on.subscribe { client.publish("news", "hello") }
  on.message do |channel, message|
    seen[:message] = [channel, message]
    other.unsubscribe
  end
end

puts JSON.generate(seen)
