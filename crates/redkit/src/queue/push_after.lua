-- Adds jobs that wait for their time.
-- KEYS: the stream, delayed, bell, the receipt
-- ARGV: the receipt's lifetime, a payload and a delay in ms for each call, the places
-- Reply: each job's id
local stream, now = KEYS[1], clock_us()
local jobs, count, soonest, id, ms, sequence = {}, 0, math.huge

-- The stream gives out every id, so that no two jobs share one.
local function use_up(wanted)
  local given = redis.call('XADD', stream, wanted, 'job', '')
  redis.call('XDEL', stream, given)
  return given
end

local function add(i)
  if id then
    sequence = sequence + 1
    id = string.format('%s-%d', ms, sequence)
  else
    id = use_up('*')
    ms, sequence = string.match(id, '^(%d+)-(%d+)$')
  end
  -- A microsecond apart, so that equal delays keep their order.
  local due = now + ARGV[2 * i + 1] * 1000 + i
  count, soonest = count + 1, math.min(soonest, due)
  jobs[2 * count - 1], jobs[2 * count] = digits(due), delayed_job(id, '0', ARGV[2 * i])
  return id
end

return once_each((#ARGV - 2) / 2, add, function()
  if count > 1 then use_up(id) end
  if count > 0 then delay(KEYS[2], KEYS[3], soonest, unpack(jobs)) end
end)
