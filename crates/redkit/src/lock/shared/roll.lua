-- The roll of a key's holders: a sorted set of tokens, each scored with the last ms of its lease.
-- Needs clock.lua and writer.lua.
local now = clock_ms()
local rolls = {}

-- Strikes off the dead, once for each key of a batch. Gives {size, has_writer}, or an error.
local function open_roll(key, is_new)
  local roll = rolls[key]
  if not roll then
    local size = is_new and 0 or redis.pcall('ZCARD', key)
    if type(size) == 'table' then
      roll = size
    else
      if size > 0 then size = size - redis.call('ZREMRANGEBYSCORE', key, '-inf', '(' .. digits(now)) end
      roll = {size = size, has_writer = size == 2 and redis.call('ZSCORE', key, WRITER)}
    end
    rolls[key] = roll
  end
  return roll
end

-- When the lease at `rank` ends: 0 is the first to end, -1 the last.
local function deadline_at(key, rank)
  return tonumber(redis.call('ZRANGE', key, rank, rank, 'WITHSCORES')[2])
end

-- Puts `token` on the roll, or moves its deadline. The key lives as long as its longest lease.
local function enrol(key, roll, token, deadline, is_writer)
  local is_alone = roll.size == 0
  if is_writer then
    roll.size, roll.has_writer = roll.size + redis.call('ZADD', key, deadline, token, deadline, WRITER), true
  else
    roll.size = roll.size + redis.call('ZADD', key, deadline, token)
  end
  -- The calls of a batch have one deadline, so the first settles the expiry for all.
  if not roll.expires then
    roll.expires = digits((is_alone and deadline or deadline_at(key, '-1')) + 1)
    redis.call('PEXPIREAT', key, roll.expires)
  end
end

