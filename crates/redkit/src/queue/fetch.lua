-- Ends lapsed leases, moves due jobs into the stream, and takes jobs for each call.
-- KEYS: the queue's
-- ARGV: the lease in ms, the most attempts, then for each call a token, the number of jobs that can start
--       at once, and the number wanted in all
-- Reply: for each call {jobs lost, jobs buried, the jobs with spaces between, a payload for each}, or with
--        none {lost, buried, '', ms until one may be due or -1, the cursor or nil if paused, the last ring}
local MOST_JOBS = 512
local now_us = clock_us()
local now = math.floor(now_us / 1000)
local lost, buried = 0, 0

local function first_score(key)
  return tonumber(redis.call('ZRANGE', key, '0', '0', 'WITHSCORES')[2])
end

local function end_lapsed_leases()
  local work = 0
  for _, token in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', '(' .. digits(now), 'LIMIT', '0', '64')) do
    redis.call('ZREM', leases, token)
    local holding = read_holding(token)
    if holding then
      local jobs, letters = end_holding(holding, 0, 'its worker died, or lost touch with Redis')
      work, buried = work + jobs, buried + letters
      if work >= MOST_JOBS then break end
    end
  end
end

local function enqueue_due_jobs()
  local wanted, bytes, largest = MOST_JOBS, 0, nil
  repeat
    local count = stride(wanted, bytes, largest)
    local due = redis.call('ZRANGEBYSCORE', delayed, '-inf', digits(now_us), 'LIMIT', '0', digits(count))
    for _, job in ipairs(due) do
      local id, attempts, payload = string.match(job, '^(%S+) (%d+) (.*)$')
      enqueue(id or '', attempts or '0', payload or job)
      bytes, largest = bytes + #job, math.max(largest or 0, #job)
    end
    if due[1] then redis.call('ZREMRANGEBYRANK', delayed, '0', digits(#due - 1)) end
    wanted = wanted - #due
  until #due < count or count == 0
end

local is_paused = redis.call('EXISTS', paused) == 1
local lapses, falls_due
if not is_paused then
  lapses, falls_due = first_score(leases), first_score(delayed)
  if lapses and lapses < now then end_lapsed_leases() end
  if falls_due and falls_due <= now_us then
    ignore_memory_limit()
    enqueue_due_jobs()
    falls_due = first_score(delayed)
  end
end

local cursor, unreported = unpack(redis.call('HMGET', held, 'cursor', 'lost'))
local any_returned = redis.call('EXISTS', returned) == 1
local any_held = cursor
if unreported then
  lost = tonumber(unreported)
  redis.call('HDEL', held, 'lost')
end
if cursor and not (is_paused or lapses or any_returned) then
  -- With nothing handed out, all that is in the stream is ready, whatever became of the other keys.
  redis.call('DEL', held)
  cursor = false
end
cursor = cursor or '0-0'

-- Shared by all calls: once it is used up, each gets one job.
local jobs_left, bytes = MOST_JOBS, 0

-- These are taken only to start at once, so a job that kills its worker is always charged for it next time.
local function take_returned(jobs, reply, wanted)
  while #jobs < wanted and (bytes < MOST_BYTES or not jobs[1]) and lost < MOST_JOBS do
    local job = redis.call('ZPOPMIN', returned)[1]
    if not job then
      any_returned = false
      return
    end
    local payload = payload_of((read_job(job)))
    if payload then
      jobs[#jobs + 1], reply[#reply + 1], bytes = job, payload, bytes + #payload
    else
      lost = lost + 1
    end
  end
end

-- Entries that have been read for the calls to come, and how many of them are taken.
local ahead, used, largest, is_drained = {}, 0

local function take_new(jobs, reply, wanted, later_calls)
  for taken = 1, wanted do
    if used == #ahead then
      local count = math.max(stride(wanted + 1 - taken + later_calls, bytes, largest), taken == 1 and 1 or 0)
      if count == 0 or is_drained then return end
      ahead, used = redis.call('XRANGE', stream, '(' .. cursor, '+', 'COUNT', digits(count)), 0
      is_drained = #ahead < count
      if not ahead[1] then return end
    end
    used = used + 1
    local job, fields = ahead[used][1], ahead[used][2]
    local size = #fields[2]
    cursor, bytes = job, bytes + size
    if fields[3] == 'id' and fields[5] == 'attempts'
      and string.find(fields[4] .. '/' .. fields[6], '^%d+-%d+/%d+$') then
      job = write_job(job, tonumber(fields[6]), fields[4])
    end
    jobs[taken], reply[taken + 3] = job, fields[2]
    if not largest or size > largest then largest = size end
  end
end

local last_ring

local function describe_wait(reply)
  local soonest = lapses and lapses + 1 - now or math.huge
  if falls_due then soonest = math.min(soonest, (falls_due - now_us) / 1000) end
  if any_returned and not is_paused then soonest = 0 end
  last_ring = last_ring or redis.call('XREVRANGE', bell, '+', '-', 'COUNT', '1')[1] or {'0-0'}
  reply[4] = soonest == math.huge and -1 or math.max(math.ceil(soonest), 0)
  reply[5], reply[6] = not is_paused and cursor, last_ring[1]
end

-- What the calls have taken is written once for them all.
local replies, deadlines, holdings, running, deadline = {}, {}, {}, 0, digits(now + ARGV[1])
-- Another try of a call may have taken its jobs already.
local tokens = {}
for at = 3, any_held and #ARGV or 0, 3 do tokens[at / 3] = ARGV[at] end
local earlier = tokens[1] and redis.call('HMGET', held, unpack(tokens)) or {}
for at = 3, #ARGV, 3 do
  local token, free, wanted = ARGV[at], tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2])
  local reply = {0, 0, ''}
  local jobs = earlier[at / 3] and jobs_of(token) or {}
  local is_repeat = jobs[1]
  for i, job in ipairs(jobs) do reply[i + 3] = payload_of((read_job(job))) or false end
  if not (is_repeat or is_paused) then
    local share = math.max(jobs_left, 1)
    if any_returned then take_returned(jobs, reply, math.min(free, share)) end
    if not (any_returned or jobs[1]) then take_new(jobs, reply, math.min(wanted, share), (#ARGV - 2 - at) / 3) end
    jobs_left = jobs_left - #jobs
  end
  if jobs[1] then
    reply[3] = table.concat(jobs, ' ')
    deadlines[#deadlines + 1] = deadline
    deadlines[#deadlines + 1] = token
    if not is_repeat then
      local last = #holdings
      holdings[last + 1], holdings[last + 2] = token, string.format('%d %d %s', #jobs, math.min(free, #jobs), ARGV[2])
      holdings[last + 3], holdings[last + 4], running = token .. ':jobs', reply[3], running + #jobs
    end
  else
    describe_wait(reply)
  end
  replies[#replies + 1] = reply
end
if deadlines[1] then
  ignore_memory_limit()
  redis.call('ZADD', leases, unpack(deadlines))
end
if running > 0 then
  redis.call('HSET', held, 'cursor', cursor, unpack(holdings))
  redis.call('HINCRBY', held, 'running', digits(running))
end
replies[1][1], replies[1][2] = lost, buried
return replies
