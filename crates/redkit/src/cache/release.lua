-- Ends the leases that are still held under their tokens, and stores nothing.
-- KEYS: the lines, then for each call the entry and its lease
-- ARGV: one token for each call
-- Reply: 1
local own = {}
for i, token in ipairs(ARGV) do
  if redis.pcall('GET', KEYS[2 * i + 1]) == token then own[#own + 1] = 2 * i end
end
end_leases(own)
return 1
