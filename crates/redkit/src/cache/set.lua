-- Overwrites entries, and ends their leases so that no load under way is stored.
-- KEYS: the lines, then for each call the entry and its lease
-- ARGV: for each call what to store and the lifetime in ms
-- Reply: 1
local replies, written = {}, {}
for at = 2, #KEYS, 2 do
  local stored = redis.pcall('SET', KEYS[at], ARGV[at - 1], 'PX', ARGV[at])
  replies[at / 2] = stored.err and stored or 1
  if not stored.err then written[#written + 1] = at end
end
end_leases(written)
return replies
