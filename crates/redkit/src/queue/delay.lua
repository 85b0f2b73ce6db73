-- Has idle workers look again. They watch the stream itself for new jobs, and this for everything else.
local function ring(bell)
  redis.call('XADD', bell, 'MAXLEN', '1', '*', 'ring', '1')
  redis.call('PEXPIRE', bell, '5000')
end

-- A job as the set of delayed ones has it.
local function delayed_job(id, attempts, payload)
  return id .. ' ' .. attempts .. ' ' .. payload
end

-- Keeps jobs until their time, from pairs of a time in microseconds and a `delayed_job`. Needs clock.lua.
local function delay(delayed, bell, soonest, ...)
  local is_first = redis.call('ZCOUNT', delayed, '-inf', digits(soonest)) == 0
  redis.call('ZADD', delayed, ...)
  if is_first then ring(bell) end
end

