-- Goes before the rest of a bucket's script, and allows a lone check of a bucket that is unused, or as this
-- same limit left it. In a Cluster most batches are one call, and setting up the general case would cost
-- them more than the check. See bucket.lua for the arithmetic.
if not KEYS[2] then
  local _, ttl, limit_text, step_us, step_slack, room_us = struct.unpack('<sssddd', ARGV[1])
  local text, now, limit, us, slack = redis.pcall('GET', KEYS[1]), clock_us(), limit_text + 0, 0, 0
  if text then
    local full_at, stored_slack, pace = string.match(text.err or text, '^(%d+) (%d+)/(%d+)$')
    us = pace == limit_text and full_at - now
    if us and us <= 0 then us = 0 elseif us and stored_slack ~= '0' then slack = stored_slack + 0 end
  end
  if us and (us == 0 or us < room_us) and slack < limit then
    us, slack = us + step_us, slack - (limit - step_slack)
    if slack >= 0 then us = us - 1 else slack = slack + limit end
    if us * limit < 2 ^ 53 then
      redis.call('SET', KEYS[1], string.format('%d %d/%s', now + us, slack, limit_text), 'PX', ttl)
      return us * limit - slack
    end
  end
end

