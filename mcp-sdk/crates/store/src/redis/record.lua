-- Renews, writes, creates, replaces or deletes a record, and updates the index of its kind. KEYS:
-- the record, and outside a cluster the index. ARGV: operation, member, TTL in ms, new value, old
-- value.
--
-- A full Redis rejects a script only if its first write allocates memory, so a DEL before the SET
-- exempts a write. Exempt are a one-byte lease, without which running work counts as dead, and a
-- replacement that stays small or barely grows, such as the cancellation of a task.
local record, index = KEYS[1], KEYS[2]
local operation, member, ttl = ARGV[1], ARGV[2], ARGV[3]

if operation == "delete" then
  redis.call("DEL", record)
  return index and redis.call("ZREM", index, member)
end

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local reply = 1
if operation == "renew" then
  reply = redis.call("GET", record)
  if not reply then
    return false
  end
  redis.call("PEXPIRE", record, ttl)
else
  if operation == "replace" and redis.call("GET", record) ~= ARGV[5] then
    return 0
  end
  if operation == "create" and redis.call("EXISTS", record) == 1 then
    return 0
  end
  local max_exempt_bytes = operation == "replace" and math.max(#ARGV[5] + 16, 1024) or 1
  if #ARGV[4] <= max_exempt_bytes then
    redis.call("DEL", record)
  end
  redis.call("SET", record, ARGV[4], "PX", ttl)
end
if not index then
  return reply
end

if operation ~= "renew" then
  redis.call("ZREMRANGEBYSCORE", index, "-inf", now - 1)
end
redis.call("ZADD", index, now + ttl, member)
if redis.call("PTTL", index) < tonumber(ttl) then
  redis.call("PEXPIRE", index, ttl)
end
return reply
