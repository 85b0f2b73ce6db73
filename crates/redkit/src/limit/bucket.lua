-- The token bucket (GCRA). Needs algorithm.lua.
--
-- Its reading is `us, slack, pace`: the bucket is full again in exactly `us - slack / pace` microseconds,
-- where 0 <= slack < pace, and `pace` is the limit that wrote it. Times in that form are only ever added
-- and compared, so no number outgrows the 53 bits that Lua holds exactly.
-- `step` is the time that the cost takes to refill, and `room` the most that may be owed before it.
function algorithms.bucket(now, spends, _, limit_text, step_us, step_slack, room_us, room_slack)
  local format, sub, tonumber = string.format, string.sub, tonumber
  local limit, whole_tail, whole_format = limit_text + 0, ' 0/' .. limit_text, '%d 0/' .. limit_text

  local function plus(us, slack, more_us, more_slack)
    if slack >= limit - more_slack then return us - 1 + more_us, slack - (limit - more_slack) end
    return us + more_us, slack + more_slack
  end

  -- The time in which this limit refills the tokens that another one owes, by long multiplication.
  local function convert(us, slack, pace)
    local function over_limit(number)
      local rest = math.fmod(number, limit)
      return (number - rest) / limit + (rest > 0 and 1 or 0), rest > 0 and limit - rest or 0
    end
    local sum_us, sum_slack = over_limit(pace - slack)
    local term_us, term_slack = over_limit(pace)
    local times = us - 1
    while times > 0 do
      if times % 2 == 1 then sum_us, sum_slack = plus(sum_us, sum_slack, term_us, term_slack) end
      term_us, term_slack = plus(term_us, term_slack, term_us, term_slack)
      times = math.floor(times / 2)
    end
    return sum_us, sum_slack
  end

  local function write(us, slack)
    if slack == 0 then return format(whole_format, now + us) end
    return format('%d %d/%s', now + us, slack, limit_text)
  end

  local function read(key, text)
    if not text then return 0, 0, 0 end
    local full_at, tail, slack, pace = tonumber(sub(text, 1, 16)), sub(text, 17), 0, limit
    if tail ~= whole_tail then
      slack, pace = string.match(tail, '^ (%d+)/(%d+)$')
      if not slack then return end
      slack, pace = slack + 0, pace + 0
      if slack >= pace or pace > EXACT then return end
    end
    if not (full_at and full_at < EXACT) then return end
    local us = full_at - now
    if us <= 0 then return 0, 0, limit end
    if pace >= limit then return us, slack, pace end
    -- The limit was raised. What is owed refills at the new pace from now on, even if this check is refused.
    us, slack = convert(us, slack, pace)
    if spends then redis.call('SET', key, write(us, slack), 'PX', digits(math.ceil(us / 1000))) end
    return us, slack, limit
  end

  local function add(us, slack, pace)
    if pace ~= limit and us > 0 then us, slack = convert(us, slack, pace) end
    if us > room_us or us == room_us and slack < room_slack then return end
    if step_slack == 0 then us = us + step_us else us, slack = plus(us, slack, step_us, step_slack) end
    local debt = us * limit
    return us, slack, limit, debt < EXACT and debt - slack
  end

  return read, add, write
end

