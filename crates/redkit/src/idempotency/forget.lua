-- Deletes records, and leaves keys of other types alone.
-- KEYS: one record for each call
-- Reply: 1 if deleted, 0 if there was none
local replies = {}
for i = 1, #KEYS do
  local length = redis.pcall('STRLEN', KEYS[i])
  replies[i] = type(length) == 'table' and length or redis.call('DEL', KEYS[i])
end
return replies
