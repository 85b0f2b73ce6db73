-- Stores results, each unless another attempt has claimed its id. A lapsed lease is no obstacle.
-- KEYS: the lines, then one record for each call
-- ARGV: ttl in ms, then for each call its done record and its running record
-- Reply: 1 if the result is stored, 0 if the id is another attempt's

-- A later claim that was withdrawn, or a failover, leaves a failed record that is no newer than ours.
local function is_left_behind(record, running)
  local state, attempt, request = parse_record(record)
  local _, our_attempt, our_request = parse_record(running)
  return state == 'failed' and attempt <= our_attempt and request == our_request
end

local replies, ttl, any_changed = get_all(2, #KEYS), ARGV[1], false
for i = 1, #KEYS - 1 do
  local key, done, running, record = KEYS[i + 1], ARGV[2 * i], ARGV[2 * i + 1], replies[i]
  if record ~= running then
    -- Read again, since an earlier call of this batch may have written it, or it is of another type.
    record, any_changed = redis.pcall('GET', key), true
  end
  if type(record) == 'table' then
    replies[i] = record
  elseif not record or is_attempt(record, running) or is_left_behind(record, running) then
    replies[i] = end_attempt(key, done, ttl)
  else
    replies[i] = record == done and 1 or 0
  end
end
-- A waiter marks the record, so nobody waits for one that is as its runner wrote it.
if any_changed then wake_waiters() end
return replies
