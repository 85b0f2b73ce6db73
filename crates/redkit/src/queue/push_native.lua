-- Seals the jobs that its own transaction has just added.
-- KEYS: the stream, the receipt
-- ARGV: the receipt's lifetime, the number of jobs
-- Reply: 1
local stream, count, ids = KEYS[1], tonumber(ARGV[2]), {}

-- Reading the jobs would copy them, so their ids are counted back from the next, if that shares their ms.
local next_id = redis.call('XADD', stream, '*', 'job', '')
redis.call('XDEL', stream, next_id)
local ms, sequence = string.match(next_id, '^(%d+)-(%d+)$')
if sequence - count >= 0 then
  for i = 1, count do ids[i] = string.format('%s-%d', ms, sequence - count + i - 1) end
else
  for i, entry in ipairs(redis.call('XREVRANGE', stream, '+', '-', 'COUNT', ARGV[2])) do ids[count + 1 - i] = entry[1] end
end
seal(ids)
return 1
