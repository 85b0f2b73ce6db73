-- Overwrites entries, and ends their leases so that no load under way is stored.
-- KEYS: the lines, then for each call the entry and its lease
-- ARGV: for each call what to store and the lifetime in ms
-- Reply: 1
local replies = {}
for i = 1, (#KEYS - 1) / 2 do
  local stored = redis.pcall('SET', KEYS[2 * i], ARGV[2 * i - 1], 'PX', ARGV[2 * i])
  replies[i] = stored.err and stored or 1
  if not stored.err then end_lease(KEYS[2 * i], KEYS[2 * i + 1]) end
end
return replies
