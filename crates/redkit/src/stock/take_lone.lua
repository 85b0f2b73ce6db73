-- Goes before the rest of take.lua's script, and sells to a lone new order from an item with no reservations.
-- Setting up the general case would take as long as that. For anything else it writes nothing.
if not KEYS[5] and ARGV[2] == '0' then
  local call, level = redis.call, redis.pcall('GET', KEYS[1])
  if level and not level.err and #level < 16 and string.find(level, '^[1-9]%d*$') and level - ARGV[3] >= 0
    and call('EXISTS', KEYS[3], KEYS[4]) == 0 then
    local time = call('TIME')
    local since = time[1] .. string.sub('00000' .. time[2], -6)
    local order = string.sub(KEYS[4], string.find(KEYS[4], '}', 1, true) + 2)
    if not log_orders(KEYS[2], since, ARGV[1], order) then
      call('SET', KEYS[4], 'taken ' .. ARGV[3] .. ' ' .. since .. ' 0 +' .. ARGV[4] .. ', =', 'PX', ARGV[1])
      return call('DECRBY', KEYS[1], ARGV[3])
    end
  end
end

