-- Frees the locks that are still held under their tokens.
-- KEYS: the lines, then one lock for each call
-- ARGV: one token for each call
-- Reply: 1 if freed, 0 if the lock was gone or someone else's; an error for a key of another type
local calls = #KEYS - 1
local holders, freed, count = get_all(2, #KEYS), {unpack(ARGV)}, 0
for i = 1, calls do
  if holders[i] == ARGV[i] then
    count = count + 1
    freed[count] = KEYS[i + 1]
  end
end
local deleted = count > 0 and redis.call('DEL', unpack(freed, 1, count)) or 0

-- Also for a lock that was gone already: an earlier try may have freed it and woken nobody.
wake_waiters()
if deleted == calls then return 1 end

local replies, told = {}, {}
for i = 1, calls do
  local key = KEYS[i + 1]
  replies[i] = holders[i] == ARGV[i] and not told[key] and 1 or 0
  told[key] = told[key] or replies[i] == 1
  if not holders[i] then replies[i] = redis.pcall('STRLEN', key) end
end
return replies
