-- Lists the live records past a cap with their expiry, nearest to expiry first.
-- KEYS: the index. ARGV: the number to keep, the maximum number to list.
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call("ZREMRANGEBYSCORE", KEYS[1], "-inf", now - 1)
local excess = math.min(redis.call("ZCARD", KEYS[1]) - ARGV[1], tonumber(ARGV[2]))
if excess <= 0 then
  return {}
end
return redis.call("ZRANGE", KEYS[1], 0, excess - 1, "WITHSCORES")
