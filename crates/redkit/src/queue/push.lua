-- Adds jobs at the back.
-- KEYS: the stream, the receipt
-- ARGV: the receipt's lifetime, a payload for each call, the places
-- Reply: each job's id
local call, stream, args = redis.call, KEYS[1], ARGV
return once_each(#args - 2, function(i)
  return call('XADD', stream, '*', 'job', args[i + 1])
end)
