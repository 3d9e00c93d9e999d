-- Appends to a log and trims it by bytes.
-- KEYS: the stream. ARGV: the maximum bytes, TTL in ms, and then an index and an entry for each.
local log = KEYS[1]

local last, offset = "", 0
local newest = redis.call("XREVRANGE", log, "+", "-", "COUNT", 1)[1]
if newest then
  last, offset = string.match(newest[1], "%d+"), newest[2][2] + #newest[2][4]
end

local added = 0
for position = 3, #ARGV, 2 do
  local index, entry = ARGV[position], ARGV[position + 1]
  -- Compared as decimal text, since a Lua number does not hold 64 bits.
  if #index > #last or (#index == #last and index > last) then
    redis.call("XADD", log, index .. "-0", "offset", offset, "data", entry)
    last, offset, added = index, offset + #entry, added + 1
  end
end
if added == 0 then
  return 0
end
redis.call("PEXPIRE", log, ARGV[2])

local min_offset = offset - ARGV[1]
if min_offset > 0 then
  for length = redis.call("XLEN", log), 2, -1 do
    local oldest = redis.call("XRANGE", log, "-", "+", "COUNT", 1)[1]
    if tonumber(oldest[2][2]) >= min_offset then
      break
    end
    redis.call("XTRIM", log, "MAXLEN", length - 1)
  end
end
return added
