-- Tells who holds locks.
-- KEYS: one lock for each call
-- Reply: a list of its holders, each {token, ms left (negative: no expiry), 1 if it holds alone}
local replies = {}
for i, key in ipairs(KEYS) do
  local token = redis.pcall('GET', key)
  if type(token) == 'string' then
    replies[i] = {{token, redis.call('PTTL', key), 1}}
  else
    replies[i] = token or {}
  end
end
return replies
