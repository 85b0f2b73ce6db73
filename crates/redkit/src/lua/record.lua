-- The record of a piece of work, as `idempotency/record.rs` describes it.

-- State, attempt and request; for a running record also its ttl and token. Nothing for any other text.
local function parse_record(record)
  local state, attempt, request, rest = string.match(record, '^(%l+) (%d+) (%S+)()')
  if state == 'running' then
    local ttl, token = string.match(record, '^ (%d+) (%S+)', rest)
    if token then return state, tonumber(attempt), request, ttl, token end
  elseif state == 'failed' or state == 'done' then
    return state, tonumber(attempt), request
  end
end

-- Whether `record` is that of the attempt whose runner knows it as `running`.
local function is_attempt(record, running)
  return record == running
    or type(record) == 'string' and (select(5, parse_record(record))) == select(5, parse_record(running))
end

-- A running record lives for its lease and then its ttl, so its expiry is the lease's clock too.
local function lease_left(key, ttl)
  return redis.call('PTTL', key) - tonumber(ttl)
end

local function running_record(attempt, request, ttl, token)
  return string.format('running %d %s %s %s', attempt, request, ttl, token)
end

-- Writes the end of an attempt, even on a full server, which lets a script go on once it has written.
local function end_attempt(key, record, ttl)
  local reply = redis.pcall('SET', key, record, 'PX', ttl)
  if reply.err then
    redis.pcall('PEXPIRE', key, ttl)
    reply = redis.pcall('SET', key, record, 'PX', ttl)
  end
  return reply.err and reply or 1
end

