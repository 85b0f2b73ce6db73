-- Extends the locks that are still held under their tokens.
-- KEYS: one lock for each call
-- ARGV: lease in ms, then one token for each call
-- Reply: 1 if extended, 0 if the lock is gone or someone else's
local holders, replies = get_all(1, #KEYS), {}
for i = 1, #KEYS do
  replies[i] = holders[i] == ARGV[i + 1] and redis.call('PEXPIRE', KEYS[i], ARGV[1]) or 0
end
return replies
