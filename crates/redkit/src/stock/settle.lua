-- Gives back or confirms what orders have of one item.
-- KEYS: the level, the reservations, then one record for each call
-- ARGV: the records' ttl in ms, the state to reach (`returned` or `taken`), then one token for each call
-- Reply: 1 if this call returned the units, or if they are now taken for good; else 0; `stray record`;
--   or as from open_shelf
local ttl, goal = ARGV[1], ARGV[2]
local obstacle = open_shelf(redis.pcall('GET', KEYS[1]))
if obstacle then return obstacle end

local function settle(key, token)
  local text, failure = call_helper('GET', key)
  if not text then return failure or 0 end
  local record = parse_record(text)
  if not record then return 'stray record' end
  if has_token(record.changes, token) then return 1 end
  if has_token(record.repeats, token) then return 0 end

  -- Removing comes first, whatever the state: after it, a server that is full accepts the rest.
  local reserved = redis.call('ZREM', KEYS[2], reservation_of(record, key)) == 1
  local holds = reserved or record.state == 'taken'
  if holds and goal == 'taken' and not reserved then return 1 end
  if holds then
    record.state, record.deadline, record.changes = goal, '0', with_token(record.changes, token)
  else
    record.repeats = with_token(record.repeats, token)
  end
  if holds and goal == 'returned' then
    if level then adjust(record.amount + 0) end
    redis.call('SET', key, format_record(record), 'PX', ttl)
  else
    redis.call('SET', key, format_record(record), 'KEEPTTL')
  end
  return holds and 1 or 0
end

local replies = {}
for call = 1, #KEYS - 2 do replies[call] = settle(KEYS[call + 2], ARGV[call + 2]) end
save_level()
return replies
