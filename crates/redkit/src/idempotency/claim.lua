-- Claims ids, or tells what has become of them.
-- KEYS: one record for each call
-- ARGV: lease plus ttl in ms, then one offer for each call
-- Reply: as `contend` gives it
local KEYS, ARGV = KEYS, ARGV
local calls, lifetime = #KEYS, ARGV[1]
if calls == 1 then return {contend(KEYS[1], ARGV[2], lifetime)} end

-- A batch that starts with a new id is likely to hold nothing else.
if redis.call('EXISTS', KEYS[1]) == 0 and set_new(calls, lifetime, 1, 1, 2, 1) then return 1 end

local replies, first_byte, done = get_all(1, calls), string.byte, string.byte('d')
for i = 1, calls do
  local record = replies[i]
  if not record or first_byte(record) ~= done then replies[i] = contend(KEYS[i], ARGV[i + 1], lifetime) end
end
return replies
