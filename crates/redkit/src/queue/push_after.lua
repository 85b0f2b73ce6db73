-- Adds jobs that wait for their time.
-- KEYS: the stream, delayed, bell, the receipt
-- ARGV: the receipt's lifetime, a payload and a delay in ms for each call, the places
-- Reply: each job's id
local now = clock_us()
return once_each((#ARGV - 2) / 2, function(i)
  -- The stream gives out every id, so that no two jobs share one.
  local id = redis.call('XADD', KEYS[1], '*', 'job', '')
  redis.call('XDEL', KEYS[1], id)
  -- A microsecond apart, so that equal delays keep their order.
  delay(KEYS[2], KEYS[3], now + ARGV[2 * i + 1] * 1000 + i, id, '0', ARGV[2 * i])
  return id
end)
