-- Ends the leases that are still held under their tokens, and stores nothing.
-- KEYS: the lines, then for each call the entry and its lease
-- ARGV: one token for each call
-- Reply: 1
local ended = {}
for i, token in ipairs(ARGV) do
  local holder = redis.pcall('GET', KEYS[2 * i + 1])
  if holder == token or not holder then ended[#ended + 1] = 2 * i end
end
end_leases(ended)
return 1
