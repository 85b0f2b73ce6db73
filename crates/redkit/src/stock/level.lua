-- Reads, starts or raises the level of one item.
-- KEYS: the level, the reservations
-- ARGV: `read`, `start` or `add`, then one amount for each call
-- Reply: the level, or nil if it is not stocked; for `start`, nil if it was already; `overflow` if it would
--   pass 2^53; or as from open_shelf
local action = ARGV[1]
local obstacle = open_shelf(redis.pcall('GET', KEYS[1]))
if obstacle then return obstacle end
if action == 'read' then return left end

local replies = {}
for call = 1, #ARGV - 1 do
  local amount = ARGV[call + 1] + 0
  if level and action == 'start' then
    replies[call] = false
  elseif amount > EXACT - (level or 0) then
    replies[call] = 'overflow'
  else
    level = level or 0
    adjust(amount)
    replies[call] = left
  end
end
save_level()
return replies
