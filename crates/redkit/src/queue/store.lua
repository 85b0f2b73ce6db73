-- A queue's keys, which docs/queue.md describes, and the steps that several scripts take on them.
local stream, held, leases, returned, delayed, bell, dead, dead_ids, paused = unpack(KEYS, 1, 9)

-- A script may write to a full server once it has deleted something, even nothing. Workers must get
-- through, since they are what frees the memory.
local function ignore_memory_limit()
  redis.call('HDEL', held, '')
end

-- The payload of a stream entry, or nil if the entry is gone.
local function payload_of(entry)
  local found = redis.call('XRANGE', stream, entry, entry)[1]
  return found and found[2][2]
end

-- For a report on a job whose holding has ended: 0 while the job is still in the stream, else 2.
local function fate_of(entry)
  return payload_of(entry) and 0 or 2
end

-- Counts held jobs that something else has deleted, for the next fetch to report. Needs clock.lua.
local function note_lost(jobs)
  if jobs > 0 then redis.call('HINCRBY', held, 'lost', digits(jobs)) end
end

-- Removes the holdings of these tokens, which had `jobs` left in all. Needs clock.lua.
local function drop_holdings(tokens, jobs)
  local running, count = redis.call('HINCRBY', held, 'running', digits(0 - jobs)), #tokens
  redis.call('ZREM', leases, unpack(tokens))
  if running <= 0 and redis.call('XLEN', stream) == 0 and redis.call('HEXISTS', held, 'lost') == 0 then
    return redis.call('DEL', held)
  end
  for i = 1, count do tokens[count + i] = tokens[i] .. ':jobs' end
  redis.call('HDEL', held, unpack(tokens))
end

-- Adds a job that has an id already at the back.
local function enqueue(id, attempts, payload)
  redis.call('XADD', stream, '*', 'job', payload, 'id', id, 'attempts', attempts)
end

-- Big payloads are read a few at a time, so that no call holds up the server or swells the client.
local MOST_BYTES = 1048576

-- How many more to read in one go, after `bytes` so far in payloads of up to `largest` (nil at first).
local function stride(wanted, bytes, largest)
  if bytes >= MOST_BYTES then return 0 end
  return math.min(wanted, largest and math.ceil((MOST_BYTES - bytes) / (largest + 1)) or 1, 32)
end

