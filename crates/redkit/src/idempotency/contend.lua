-- One call's try at a record. Needs record.lua.
--
-- `offer` is the running record of a first attempt. Gives 1 if it was stored as it is. Otherwise gives
-- the record that is there now, which bears the offer's token if the call has won; or, while someone
-- else's lease lasts, {record, ms left of that lease}.
local function contend(key, offer, lifetime)
  local stored = redis.pcall('SET', key, offer, 'PX', lifetime, 'NX')
  if stored and not stored.err then return 1 end
  local record = redis.pcall('GET', key)
  -- A full server refuses the write, and can still replay.
  if type(record) ~= 'string' then return record or stored end

  local state, attempt, request, their_ttl, holder = parse_record(record)
  if not state or state == 'done' then return record end
  local _, _, asked, ttl, token = parse_record(offer)
  if request ~= asked and request ~= '-' and asked ~= '-' then return record end

  -- A resend that meets its own first try only starts the lease again.
  if holder ~= token then
    local left = holder and lease_left(key, their_ttl) or 0
    if left > 0 then return {record, left} end
    record = running_record(attempt + 1, asked == '-' and request or asked, ttl, token)
  end
  stored = redis.pcall('SET', key, record, 'PX', lifetime)
  return stored.err and stored or record
end

