-- Extends the leases of holders that are still on their rolls.
-- KEYS: one roll for each call
-- ARGV: lease in ms, then one token for each call
-- Reply: 1 if extended, 0 if the holder is gone
local deadline, replies = digits(now + ARGV[1]), {}
for i, key in ipairs(KEYS) do
  local roll, token = open_roll(key), ARGV[i + 1]
  local is_held = not roll.err and redis.call('ZSCORE', key, token)
  if is_held then enrol(key, roll, token, deadline, roll.has_writer) end
  replies[i] = roll.err and roll or is_held and 1 or 0
end
return replies
