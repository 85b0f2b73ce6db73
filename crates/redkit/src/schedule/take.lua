-- Claims a tick, if the record is still what its caller saw and nobody holds it.
-- KEYS: one record for each call
-- ARGV: lease plus ttl in ms, then for each call its running record and the record it saw (empty: none)
-- Reply: 1 if claimed, 0 if not
local function is_held(key, record)
  local _, _, _, ttl = parse_record(record)
  return ttl and lease_left(key, ttl) > 0
end

local replies = {}
for i = 1, #KEYS do
  local key, offer, seen = KEYS[i], ARGV[2 * i], ARGV[2 * i + 1]
  local record = redis.pcall('GET', key) or ''
  -- A resend can meet its own first try.
  if record == offer or record == seen and not is_held(key, record) then
    local stored = redis.pcall('SET', key, offer, 'PX', ARGV[1])
    replies[i] = stored.err and stored or 1
  else
    replies[i] = type(record) == 'table' and record or 0
  end
end
return replies
