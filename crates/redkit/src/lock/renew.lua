-- Extends the locks that are still held under their tokens. It never shortens one.
-- KEYS: one lock for each call
-- ARGV: lease in ms, then one token for each call
-- Reply: 1 if held, 0 if the lock is gone or someone else's; an error for a key of another type
local holders, replies, lease = get_all(1, #KEYS), {}, tonumber(ARGV[1])
for i, key in ipairs(KEYS) do
  if holders[i] == ARGV[i + 1] then
    replies[i] = redis.call('PTTL', key) > lease and 1 or redis.call('PEXPIRE', key, ARGV[1])
  else
    replies[i] = holders[i] and 0 or redis.pcall('STRLEN', key)
  end
end
return replies
