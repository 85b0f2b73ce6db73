-- Leaves the receipt for jobs that its own transaction has just added, as push.lua would have.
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

-- A first try that arrives after its resend takes its jobs back before anyone sees them.
if not redis.call('SET', KEYS[2], table.concat(ids, ' '), 'PX', ARGV[1], 'NX') then
  redis.call('XDEL', stream, unpack(ids))
end
return 1
