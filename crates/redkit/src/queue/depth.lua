-- Counts the jobs in each state. Jobs that are due, or whose lease has lapsed, are ready.
-- KEYS: the queue's
-- ARGV: an empty argument for each call
-- Reply: for each call {ready, delayed, running, dead, 1 if paused}
local now = clock_us()
local running = tonumber(redis.call('HGET', held, 'running') or 0)
for _, token in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', '(' .. digits(now / 1000), 'LIMIT', '0', '1000')) do
  local holding = read_holding(token)
  running = running - (holding and holding.left or 0)
end
local entries, due = redis.call('XLEN', stream), redis.call('ZCOUNT', delayed, '-inf', digits(now))
running = math.max(math.min(running, entries), 0)
local later = redis.call('ZCARD', delayed) - due
local depth = {entries - running + due, later, running, redis.call('XLEN', dead), redis.call('EXISTS', paused)}
local replies = {}
for i = 1, #ARGV do replies[i] = depth end
return replies
