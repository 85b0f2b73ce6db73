-- Ends attempts that have no result, so that the next can begin.
-- KEYS: the lines, then one record for each call
-- ARGV: the ending, then one running record for each call
--   ending: `spend` counts the attempt; `refund` does not; `erase` also deletes a record that has no other
-- Reply: 1 if ended, 0 if the record is gone or someone else's
wake_waiters()
local replies = {}
for i = 1, #KEYS - 1 do
  local key = KEYS[i + 1]
  local record = redis.pcall('GET', key)
  replies[i] = 0
  if is_attempt(record, ARGV[i + 1]) then
    local _, attempt, request, ttl = parse_record(record)
    if ARGV[1] ~= 'spend' then attempt = attempt - 1 end
    replies[i] = attempt == 0 and ARGV[1] == 'erase' and redis.call('DEL', key)
      or end_attempt(key, string.format('failed %d %s', attempt, request), ttl)
  end
end
return replies
