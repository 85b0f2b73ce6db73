-- Adds an entry to an item's order log, which then lives for `ttl` ms at least. Gives the error, if there is one.
local function log_orders(log, since, ttl, orders)
  local call, length = redis.call, redis.pcall('RPUSH', log, since .. ' ' .. ttl .. ' ' .. orders)
  if type(length) == 'table' then return {err = length.err .. ' (' .. log .. ')'} end
  if length > 1 and redis.REDIS_VERSION_NUM then
    call('PEXPIRE', log, ttl, 'GT')
  elseif length == 1 or call('PTTL', log) < ttl + 0 then
    -- GT came with Redis 7, as did REDIS_VERSION_NUM.
    call('PEXPIRE', log, ttl)
  end
  -- Every eighth entry clears up to twice as many whose records have expired.
  for _ = 1, length % 8 == 0 and math.min(16, length - 1) or 0 do
    local logged, lasts = string.match(call('LINDEX', log, '0'), '^(%d+) (%d+) ')
    if logged and logged + (lasts + 1) * 1000 > since + 0 then break end
    call('LPOP', log)
  end
end

