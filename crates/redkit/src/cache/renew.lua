-- Extends the leases that are still held under their tokens.
-- KEYS: one lease for each call
-- ARGV: for each call its token and the ms that it is to last; 0 ends it
-- Reply: 1 if it was still held, 0 if not
local replies = {}
for i, lease in ipairs(KEYS) do
  replies[i] = redis.pcall('GET', lease) == ARGV[2 * i - 1] and redis.call('PEXPIRE', lease, ARGV[2 * i]) or 0
end
return replies
