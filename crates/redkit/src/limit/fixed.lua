-- The fixed window, which opens with its first check. Needs counter.lua.
--
-- Its reading is `us, used, us`: the window closes in `us` microseconds, and so long a refusal must wait.
function counters.fixed(now, _, _, limit, period, cost)
  local match, format = string.match, string.format

  local function read(text)
    local closes_at, used = match(text, '^(%d+) (%d+)$')
    if not closes_at then return end
    local us = closes_at - now
    if us <= 0 then return 0, 0, 0 end
    return us, used + 0, us
  end

  local function add(us, used)
    if cost > limit - used then return end
    if us == 0 then us = period end
    local packed = (used + cost) * period + us
    return us, used + cost, us, us <= period and packed < EXACT and packed - 1
  end

  local function write(us, used)
    return format('%d %d', now + us, used)
  end

  return read, add, write
end

