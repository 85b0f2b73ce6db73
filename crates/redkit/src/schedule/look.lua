-- Reads the clock and the record of the latest tick.
-- KEYS: one record for each call
-- Reply: {the time in ms, the record or an empty string, ms until it expires}
local now, replies = clock_ms(), {}
for i = 1, #KEYS do
  local record = redis.pcall('GET', KEYS[i])
  replies[i] = type(record) == 'table' and record or {now, record or '', redis.call('PTTL', KEYS[i])}
end
return replies
