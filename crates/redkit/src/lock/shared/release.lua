-- Takes holders off their rolls.
-- KEYS: the lines, then one roll for each call
-- ARGV: one token for each call
-- Reply: 1 if released, 0 if the holder was gone
local replies, freed = {}, {}
for i = 1, #KEYS - 1 do
  local key, token = KEYS[i + 1], ARGV[i]
  local roll = open_roll(key)
  if roll.err then
    replies[i] = roll
  elseif roll.size == 0 then
    replies[i] = 0
  elseif roll.has_writer then
    replies[i] = redis.call('ZSCORE', key, token) and redis.call('DEL', key) or 0
    if replies[i] == 1 then roll.size = 0 end
  else
    replies[i] = redis.call('ZREM', key, token)
    roll.size = roll.size - replies[i]
  end
  if replies[i] == 1 then freed[key] = true end
end

if next(freed) and anyone_waits(KEYS[1]) then
  for key in pairs(freed) do wake_front(read_line(KEYS[1], key, now), key) end
end
return replies
