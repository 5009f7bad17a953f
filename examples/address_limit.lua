-- Allows ARGV[1] requests in ARGV[2] seconds for the address whose counter is KEYS[1].
-- Returns 0 if this request is allowed, or else the milliseconds until one will be.
--
--   redis-cli --eval address_limit.lua requests:192.0.2.1 , 3 60

local count = redis.call('INCR', KEYS[1])
if count == 1 then
    redis.call('EXPIRE', KEYS[1], ARGV[2])
end
if count <= tonumber(ARGV[1]) then
    return 0
end
return math.max(redis.call('PTTL', KEYS[1]), 1)
