-- As claim.lua, and has the client woken when an attempt that is in its way ends.
-- KEYS: the lines, then one record for each call
-- ARGV: lease plus ttl in ms, the client's channel, then one offer for each call
-- Reply: as `contend` gives it
local MARK = ' awaited'
local lines, now, replies, joined = KEYS[1], clock_ms(), {}, {}
for i = 1, #KEYS - 1 do
  local key = KEYS[i + 1]
  local reply = contend(key, ARGV[i + 2], ARGV[1])
  if type(reply) == 'table' and not reply.err and not joined[key] then
    joined[key] = true
    -- The mark makes the runner's plain swap fail, so that its result takes the way that wakes the line.
    if string.sub(reply[1], -#MARK) ~= MARK then redis.pcall('APPEND', key, MARK) end
    join_line(lines, key, read_line(lines, key, now), ARGV[2], 's', now)
  end
  replies[i] = reply
end
return replies
