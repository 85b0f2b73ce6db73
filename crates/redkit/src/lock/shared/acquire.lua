-- Takes permits, or one side of read-write locks.
-- KEYS: the fence mark, the lines, then one roll for each call
-- ARGV: lease in ms, manner, the client's channel, want, then one token for each call
--   manner: `barge` ignores the line; `defer` yields to it; `queue` yields to it and joins it
--   want: `read`, `write`, or the number of permits
-- Reply: the fence, which for `queue` is {the lowest, the highest} of several; or, if refused, minus the ms
--   after which to look again
local lines, manner, channel, want = KEYS[2], ARGV[2], ARGV[3], ARGV[4]
local deadline, permits = digits(now + ARGV[1]), tonumber(want)
local heeds_line = manner == 'queue' or manner == 'defer' and anyone_waits(lines)

-- How many clients must be served before this one, and the place of the first.
local function ahead_in(line)
  local count, first = 0
  for _, place in ipairs(line) do
    if place.channel == channel then break end
    if want ~= 'read' or place.mode == 'x' then count, first = count + 1, first or place end
  end
  return count, first
end

local function has_room(roll, ahead)
  if permits then return roll.size + ahead < permits end
  return ahead == 0 and (roll.size == 0 or want == 'read' and not roll.has_writer)
end

local replies, winners, no_line = {}, {}, {}
local all_new = KEYS[4] and redis.call('EXISTS', unpack(KEYS, 3)) == 0
for i = 1, #KEYS - 2 do
  local key, token = KEYS[i + 2], ARGV[i + 4]
  local roll = open_roll(key, all_new)
  if roll.err then
    replies[i] = roll
  else
    roll.line = roll.line or heeds_line and read_line(lines, key, now) or no_line
    local ahead, first = ahead_in(roll.line)
    -- A token that is on the roll already is a resend that has met its own first try.
    if has_room(roll, ahead) or redis.call('ZSCORE', key, token) then
      enrol(key, roll, token, deadline, want == 'write')
      winners[#winners + 1], replies[i] = i, 0
      if manner == 'queue' then
        leave_line(lines, key, roll.line, channel)
        -- Several permits may have come free while only this client was woken.
        if permits and has_room(roll, 0) then wake_front(roll.line, key) end
      end
    else
      if manner == 'queue' then join_line(lines, key, roll.line, channel, want == 'read' and 's' or 'x', now) end
      replies[i] = now - 1 - (has_room(roll, 0) and first.deadline or deadline_at(key, '0'))
    end
  end
end

if winners[1] then
  -- Only one waiter of a client queues for a key, so those calls can have the same fences.
  local fence, lowest = next_fence(KEYS[1], manner ~= 'queue' and #winners or 1)
  for n, i in ipairs(winners) do replies[i] = manner == 'queue' and {lowest, fence} or fence + n - 1 end
end
return replies
