-- Stores one client's report, and clears away those of clients that have stopped.
-- KEYS: the reports (a hash from client to "deadline json")
-- ARGV: lifetime in ms, the report, the client
-- Reply: 1
local now = clock_ms()
redis.call('HSET', KEYS[1], ARGV[3], digits(now + ARGV[1]) .. ' ' .. ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[1])
local others = redis.call('HRANDFIELD', KEYS[1], '2', 'WITHVALUES')
for i = 1, #others, 2 do
  if (tonumber(string.match(others[i + 1], '^%d+')) or 0) <= now then redis.call('HDEL', KEYS[1], others[i]) end
end
return 1
