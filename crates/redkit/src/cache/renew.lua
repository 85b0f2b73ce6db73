-- Extends the leases that are still held under their tokens.
-- KEYS: one lease for each call
-- ARGV: for each call its token and the ms that it is to last; 0 ends it
-- Reply: 0 for a lease that is to end, or else 1. One that a write has cancelled is no loss to report, and the
--   store finds out for itself.
local replies = {}
for i, lease in ipairs(KEYS) do
  if redis.pcall('GET', lease) == ARGV[2 * i - 1] then redis.call('PEXPIRE', lease, ARGV[2 * i]) end
  replies[i] = ARGV[2 * i] == '0' and 0 or 1
end
return replies
