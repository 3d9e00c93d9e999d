-- Adds a record to a partition of a cluster's index, or renews its entry if that is live.
-- KEYS: the partition. ARGV: operation, member, TTL in ms.
local index, operation, member, ttl = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call("ZREMRANGEBYSCORE", index, "-inf", now - 1)
if operation == "renew" and not redis.call("ZSCORE", index, member) then
  return 0
end

redis.call("ZADD", index, now + ttl, member)
if redis.call("PTTL", index) < tonumber(ttl) then
  redis.call("PEXPIRE", index, ttl)
end
return 1
