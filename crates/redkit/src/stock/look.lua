-- Reads what orders have of one item.
-- KEYS: the level (unused), the reservations, then one record for each call
-- Reply: {amount, since in µs, a reservation's deadline in ms or else 0}; nil if it has nothing; or `stray record`
local now_ms = clock_ms()

local function look(key)
  local text = redis.pcall('GET', key)
  if type(text) ~= 'string' then return text and {err = text.err .. ' (' .. key .. ')'} end
  local record = parse_record(text)
  if not record then return 'stray record' end
  local holds = record.state == 'taken'
    or record.deadline + 0 > now_ms and redis.call('ZSCORE', KEYS[2], reservation_of(record, key))
  return holds and {record.amount + 0, record.since + 0, record.deadline + 0}
end

local replies = {}
for call = 1, #KEYS - 2 do replies[call] = look(KEYS[call + 2]) end
return replies
