-- A holding is the jobs that one fetch took, under one lease. Needs clock.lua, delay.lua and store.lua.

-- A job is written `entry`, or `entry/attempts/id` once it has been delayed or tried.
local function read_job(job)
  local entry, attempts, id = string.match(job, '^(.-)/(%d+)/(.*)$')
  return entry or job, tonumber(attempts or 0), id or job
end

local function write_job(entry, attempts, id)
  return entry .. '/' .. digits(attempts) .. '/' .. id
end

local function read_holding(token)
  local left, started, limit = string.match(redis.call('HGET', held, token) or '', '^(%d+) (%d+) (%d+)$')
  return left and {token = token, left = tonumber(left), started = tonumber(started), limit = tonumber(limit)}
end

local function jobs_of(token)
  local jobs, text = {}, redis.call('HGET', held, token .. ':jobs')
  if not text then return jobs end
  for job in string.gmatch(text, '%S+') do jobs[#jobs + 1] = job end
  return jobs
end

-- Stores a holding that `gone` jobs have just left. With its last job it ends.
local function save_holding(holding, gone)
  local token, left = holding.token, holding.left - gone
  if left <= 0 then return drop_holdings({token}, gone) end
  redis.call('HINCRBY', held, 'running', digits(0 - gone))
  redis.call('HSET', held, token, string.format('%d %d %d', left, holding.started, holding.limit))
end

local function bury(id, attempts, payload, cause)
  local letter = redis.call('XADD', dead, '*', 'job', payload, 'id', id, 'attempts', digits(attempts), 'error', cause)
  redis.call('HSET', dead_ids, id, letter)
end

-- Puts a job ahead of those never handed out, in the order of the stream.
local function hand_back(entry, job)
  local ms, sequence = string.match(entry, '^(%d+)-(%d+)$')
  -- A score has no room for the whole sequence. Equal scores sort as text, which is right for equal lengths.
  redis.call('ZADD', returned, string.format('%s.%02d', ms, #sequence), job)
end

-- Ends a holding, `done` of whose jobs have just been deleted. The rest go back, and those that had started
-- have spent an attempt.
-- Gives the number of jobs looked at, and how many of them became dead letters.
local function end_holding(holding, done, cause)
  local jobs, found, buried = done < holding.left and jobs_of(holding.token) or {}, 0, 0
  for place, job in ipairs(jobs) do
    local entry, attempts, id = read_job(job)
    local payload = payload_of(entry)
    if payload then
      found = found + 1
      if place > holding.started then
        hand_back(entry, job)
      elseif attempts + 1 < holding.limit then
        hand_back(entry, write_job(entry, attempts + 1, id))
      else
        bury(id, attempts + 1, payload, cause)
        redis.call('XDEL', stream, entry)
        buried = buried + 1
      end
    end
  end
  if found > buried then ring(bell) end
  note_lost(holding.left - done - found)
  save_holding(holding, holding.left)
  return #jobs, buried
end

