-- Goes before the rest where the only rate is a token bucket, and answers the usual batch in less
-- time: each bucket is unused or as this same limit left it, and allows all its calls. For anything else it
-- writes nothing and lets the script go on. See bucket.lua for the arithmetic.
local usual_writes, usual_ttl, usual_replies
do
  local KEYS, sizes, now = KEYS, ARGV[#ARGV], clock_us()
  local byte, format, sub, tonumber = string.byte, string.format, string.sub, tonumber
  local _, ttl, limit_text, step_us, step_slack, room_us = struct.unpack('<sssddd', ARGV[1])
  local limit, whole, whole_format = limit_text + 0, ' 0/' .. limit_text, '%d 0/' .. limit_text
  -- In a Cluster most batches are one call, for which lists would cost more than the check.
  local is_lone = sizes == '\0'
  local texts, replies, writes = not is_lone and redis.call('MGET', unpack(KEYS)), not is_lone and {}, not is_lone and {0}
  local call, present, is_usual, last_us, last_slack, new_text = 0, 0, true

  for id = 1, #sizes do
    local text, us, slack = texts and texts[id] or is_lone and redis.pcall('GET', KEYS[1]), 0, 0
    if text then
      local tail = not text.err and sub(text, 17)
      if tail ~= whole then
        local stored, pace = string.match(tail or '', '^ (%d+)/(%d+)$')
        slack = pace == limit_text and stored + 0 or limit
      end
      us = slack < limit and tonumber(sub(text, 1, 16))
      is_usual = us and us < 2 ^ 53
      if not is_usual then break end
      present = present + 1
      if us > now then us = us - now else us, slack = 0, 0 end
    end
    for _ = 0, is_lone and 0 or byte(sizes, id) do
      is_usual = us < room_us or us == 0
      us, slack = us + step_us, slack - (limit - step_slack)
      if slack >= 0 then us = us - 1 else slack = slack + limit end
      is_usual = is_usual and us * limit < 2 ^ 53
      if not is_usual then break end
      call = call + 1
      if replies then replies[call] = us * limit - slack end
    end
    if not is_usual then break end
    -- Ids that have rested all fare alike.
    if us ~= last_us or slack ~= last_slack then
      last_us, last_slack = us, slack
      new_text = format(slack == 0 and whole_format or '%d %d/%s', now + us, slack, limit_text)
    end
    if is_lone then
      redis.call('SET', KEYS[1], new_text, 'PX', ttl)
      return us * limit - slack
    end
    writes[2 * id], writes[2 * id + 1] = KEYS[id], new_text
  end

  -- MGET shows a key of another type as absent; the count gives it away.
  if is_usual and (present == #KEYS or redis.call('EXISTS', unpack(KEYS)) == present) then
    usual_writes, usual_ttl, usual_replies = writes, ttl, replies
  end
end

