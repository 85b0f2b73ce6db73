-- Has idle workers look again. They watch the stream itself for new jobs, and this for everything else.
local function ring(bell)
  redis.call('XADD', bell, 'MAXLEN', '1', '*', 'ring', '1')
  redis.call('PEXPIRE', bell, '5000')
end

-- Keeps a job until `due`, in microseconds. Needs clock.lua.
local function delay(delayed, bell, due, id, attempts, payload)
  due = digits(due)
  redis.call('ZADD', delayed, due, id .. ' ' .. attempts .. ' ' .. payload)
  if redis.call('ZCOUNT', delayed, '-inf', due) == 1 then ring(bell) end
end

