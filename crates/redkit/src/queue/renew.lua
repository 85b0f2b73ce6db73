-- Extends leases.
-- KEYS: the stream, held, leases
-- ARGV: a token and a lease in ms for each call
-- Reply: for each call 1, or 0 if the jobs are no longer its own
local now, replies = clock_ms(), {}
ignore_memory_limit()
for i = 1, #ARGV / 2 do
  local token = ARGV[2 * i - 1]
  replies[i] = redis.call('HEXISTS', held, token)
  if replies[i] == 1 then redis.call('ZADD', leases, digits(now + ARGV[2 * i]), token) end
end
return replies
