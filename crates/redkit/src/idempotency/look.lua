-- Reads records.
-- KEYS: one record for each call
-- Reply: {record, ms until it expires}, or nil
local replies = {}
for i = 1, #KEYS do
  local record = redis.pcall('GET', KEYS[i])
  replies[i] = type(record) == 'string' and {record, redis.call('PTTL', KEYS[i])} or record
end
return replies
