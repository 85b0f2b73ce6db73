-- Takes locks.
-- KEYS: the fence mark, the lines, then one lock for each call
-- ARGV: lease in ms, manner, the client's channel, then one token for each call
--   manner: `barge` ignores the line; `defer` yields to it; `queue` yields to it and joins it
-- Reply: the fence, which for `queue` is {the lowest, the highest} of several; or, if refused, minus the ms
--   after which to look again (0: unknown)
local lines, lease, manner, channel = KEYS[2], ARGV[1], ARGV[2], ARGV[3]
local calls = #KEYS - 2
local has_lines = manner ~= 'barge' and anyone_waits(lines)

-- One contended lock must not slow the batches of all the others.
if has_lines and calls > 2 then
  local texts = redis.pcall('HMGET', lines, unpack(KEYS, 3))
  has_lines = false
  for i = 1, #texts do has_lines = has_lines or texts[i] end
end

-- A batch that starts with a free lock is likely to hold nothing else.
local seem_free = calls > 2 and not has_lines and manner ~= 'queue' and redis.call('EXISTS', KEYS[3]) == 0
if seem_free and set_new(calls, lease, 3, 1, 4, 1) then return next_fence(KEYS[1]) end

local now = (has_lines or manner == 'queue') and clock_ms()
local holders, replies, fence, lowest = seem_free and {} or get_all(3, #KEYS), {}
for i = 1, calls do
  local key, token, holder = KEYS[i + 2], ARGV[i + 3], holders[i]
  local line = now and read_line(lines, key, now)
  local ahead = line and line[1] and line[1].channel ~= channel and line[1]
  local taken = not (holder or ahead) and redis.pcall('SET', key, token, 'PX', lease, 'NX')
  if not taken then
    holder = holder or redis.pcall('GET', key)
    if holder == token then
      -- A resend that has met its own first try.
      taken = redis.pcall('SET', key, token, 'PX', lease)
    elseif type(holder) == 'table' then
      taken = holder
    elseif manner == 'queue' then
      join_line(lines, key, line, channel, 'x', now)
      replies[i] = holder and -redis.call('PTTL', key) - 1 or now - ahead.deadline
    else
      replies[i] = 0
    end
  end
  if taken and taken.err then
    replies[i] = taken
  elseif taken then
    if line then leave_line(lines, key, line, channel) end
    if not fence then fence, lowest = next_fence(KEYS[1]) end
    replies[i] = manner == 'queue' and {lowest, fence} or fence
  end
end
return replies
