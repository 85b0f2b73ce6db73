-- Tells who is on rolls.
-- KEYS: one roll for each call
-- Reply: a list of its holders, each {token, ms left, 1 if it holds alone}
local replies = {}
for i, key in ipairs(KEYS) do
  local live = redis.pcall('ZRANGEBYSCORE', key, digits(now), '+inf', 'WITHSCORES')
  local alone = #live == 4 and (live[1] == WRITER or live[3] == WRITER) and 1 or 0
  local holders = {}
  for at = 1, #live, 2 do
    if live[at] ~= WRITER then holders[#holders + 1] = {live[at], live[at + 1] - now, alone} end
  end
  replies[i] = live.err and live or holders
end
return replies
