-- Goes first where the only rate is a token bucket, and is bucket.lua and check.lua for the usual batch, in
-- which each bucket is unused or as this same limit left it. That takes a lone check half the time. For any
-- other batch it writes nothing, and lets the script go on.
local usual_writes, usual_ttl, usual_replies
do
  local KEYS, sizes, now = KEYS, ARGV[#ARGV], clock_us()
  local byte, format, sub, tonumber = string.byte, string.format, string.sub, tonumber
  local _, ttl, limit_text, step_us, step_slack, room_us, room_slack = struct.unpack('<sssdddd', ARGV[1])
  local limit, whole, whole_format = limit_text + 0, ' 0/' .. limit_text, '%d 0/' .. limit_text
  -- In a Cluster most batches are one call, for which lists would cost more than the check.
  local is_lone = sizes == '\0'
  local texts = not is_lone and redis.call('MGET', unpack(KEYS))
  local replies, writes = texts and {}, texts and {0}
  local call, present, last_write, last_us, last_slack, new_text = 0, 0, 1

  for id = 1, #sizes do
    local text, us, slack, reply, has_spent = texts and texts[id] or is_lone and redis.pcall('GET', KEYS[1]), 0, 0
    if text then
      local tail = not text.err and sub(text, 17)
      if tail ~= whole then
        local stored, pace = string.match(tail or '', '^ (%d+)/(%d+)$')
        slack = pace == limit_text and stored + 0 or limit
      end
      us = slack < limit and tonumber(sub(text, 1, 16))
      present = us and us < 2 ^ 53 and present + 1
      if not present then break end
      if us > now then us = us - now else us, slack = 0, 0 end
    end

    for _ = 0, is_lone and 0 or byte(sizes, id) do
      if us > room_us or us == room_us and slack < room_slack then
        reply = {0, us, slack, limit}
      else
        us, slack, has_spent = us + step_us, slack - (limit - step_slack), true
        if slack >= 0 then us = us - 1 else slack = slack + limit end
        reply = us * limit < 2 ^ 53 and us * limit - slack or {1, us, slack, limit}
      end
      call = call + 1
      if replies then replies[call] = reply end
    end

    -- Ids that have rested all fare alike.
    if has_spent and (us ~= last_us or slack ~= last_slack) then
      last_us, last_slack = us, slack
      new_text = format(slack == 0 and whole_format or '%d %d/%s', now + us, slack, limit_text)
    end
    if is_lone then
      if has_spent then redis.call('SET', KEYS[1], new_text, 'PX', ttl) end
      return type(reply) == 'table' and {reply} or reply
    elseif has_spent then
      writes[last_write + 1], writes[last_write + 2], last_write = KEYS[id], new_text, last_write + 2
    end
  end

  -- MGET shows a key of another type as absent; the count gives it away.
  if present and (present == #KEYS or redis.call('EXISTS', unpack(KEYS)) == present) then
    usual_writes, usual_ttl, usual_replies = writes, ttl, replies
  end
end

