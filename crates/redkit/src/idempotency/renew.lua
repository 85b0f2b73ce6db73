-- Extends the claims that are still held.
-- KEYS: one record for each call
-- ARGV: lease plus ttl in ms, then one running record for each call
-- Reply: 1 if extended, 0 if the record is gone or someone else's
local replies = get_all(1, #KEYS)
for i = 1, #KEYS do
  replies[i] = is_attempt(replies[i], ARGV[i + 1]) and redis.call('PEXPIRE', KEYS[i], ARGV[1]) or 0
end
return replies
