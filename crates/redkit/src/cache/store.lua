-- Stores what was loaded under leases that are still held, and ends them.
-- KEYS: the lines, then for each call the entry and its lease
-- ARGV: for each call what to store, the token, and the lifetime in ms
-- Reply: 1 if stored, 0 if the lease was gone or someone else's
local leases, replies, ended = {}, {}, {}
for i = 1, (#KEYS - 1) / 2 do leases[i] = KEYS[2 * i + 1] end
for i, holder in ipairs(redis.call('MGET', unpack(leases))) do
  replies[i] = 0
  if holder == ARGV[3 * i - 1] then
    local stored = redis.pcall('SET', KEYS[2 * i], ARGV[3 * i - 2], 'PX', ARGV[3 * i])
    replies[i] = stored.err and stored or 1
  end
  if replies[i] == 1 or not holder then ended[#ended + 1] = 2 * i end
end
end_leases(ended)
return replies
