-- Takes dead letters away, to delete them or to give them a fresh set of attempts.
-- KEYS: the queue's
-- ARGV: `retry` or `delete`, then for each call a job's id, or `*` to delete them all
-- Reply: for each call the number of letters taken
local function remove(id)
  local letter = redis.call('HGET', dead_ids, id)
  local found = letter and redis.call('XRANGE', dead, letter, letter)[1]
  if found and ARGV[1] == 'retry' then enqueue(id, '0', found[2][2]) end
  redis.call('HDEL', dead_ids, id)
  return found and redis.call('XDEL', dead, letter) or 0
end

local replies = {}
for i = 2, #ARGV do
  replies[i - 1] = ARGV[i] == '*' and redis.call('XLEN', dead) or remove(ARGV[i])
  if ARGV[i] == '*' or redis.call('XLEN', dead) == 0 then redis.call('UNLINK', dead, dead_ids) end
end
return replies
