-- Records what became of held jobs. All steps share one script, so that they keep their order.
-- KEYS: the queue's
-- ARGV: for each call a token, how many of its jobs have started, a step, the step's jobs, and a detail
--   ack    deletes the entries named, which may be none
--   retry  delays a job by the detail, in ms
--   bury   makes a job a dead letter, with the detail as its error
--   back   hands back the jobs that have not started
--   end    deletes the entries named, and ends the holding
-- Reply: for each call 1; or if the holding has ended, as from `fate_of` for the first job named
local steps = {}

local function delete(text)
  local entries, count = {}, 0
  for entry in string.gmatch(text, '[^ ]+') do
    count = count + 1
    entries[count] = entry
  end
  return count > 0 and redis.call('XDEL', stream, unpack(entries)) or 0
end

function steps.ack(holding, entries)
  save_holding(holding, delete(entries))
end

local function fail(holding, job, keep)
  local entry, attempts, id = read_job(job)
  local payload = payload_of(entry)
  if payload then keep(id, attempts + 1, payload) end
  save_holding(holding, redis.call('XDEL', stream, entry))
end

function steps.retry(holding, job, pause)
  fail(holding, job, function(id, attempts, payload)
    local due = clock_us() + pause * 1000
    delay(delayed, bell, due, digits(due), delayed_job(id, digits(attempts), payload))
  end)
end

function steps.bury(holding, job, cause)
  fail(holding, job, function(id, attempts, payload) bury(id, attempts, payload, cause) end)
end

function steps.back(holding)
  local jobs = jobs_of(holding.token)
  local kept = math.min(holding.started, #jobs)
  for place = kept + 1, #jobs do hand_back(read_job(jobs[place]), jobs[place]) end
  ring(bell)
  redis.call('HSET', held, holding.token .. ':jobs', table.concat(jobs, ' ', 1, kept))
  save_holding(holding, #jobs - kept)
end

steps['end'] = function(holding, entries)
  end_holding(holding, delete(entries), 'its worker let go of it without an acknowledgement')
end

local replies = {}
ignore_memory_limit()
for at = 1, #ARGV, 5 do
  local holding, started, step, jobs = read_holding(ARGV[at]), tonumber(ARGV[at + 1]), ARGV[at + 2], ARGV[at + 3]
  local reply = 1
  if holding then
    -- The fetch guessed how many would start. Only a worker that will start no more can lower the number.
    holding.started = (step == 'back' or step == 'end') and started or math.max(holding.started, started)
    steps[step](holding, jobs, ARGV[at + 4])
  else
    if step == 'end' then redis.call('ZREM', leases, ARGV[at]) end
    if jobs ~= '' then reply = fate_of(string.match(jobs, '^[%d-]+')) end
  end
  replies[#replies + 1] = reply
end
return replies
