-- The fixed window, which opens with its first check. Needs algorithm.lua.
--
-- Its reading is `us, used, us`: the window closes in `us` microseconds, and so long a refusal must wait.
function algorithms.fixed(now, _, _, _, limit, period, cost)
  local format, sub, tonumber = string.format, string.sub, tonumber

  local function read(_, text)
    if not text then return 0, 0, 0 end
    local closes_at, used = tonumber(sub(text, 1, 17)), tonumber(sub(text, 18))
    if not (used and used >= 0 and closes_at and closes_at < EXACT) then return end
    local us = closes_at - now
    if us <= 0 then return 0, 0, 0 end
    return us, used, us
  end

  local function add(us, used)
    if cost > limit - used then return end
    if us == 0 then us = period end
    return us, used + cost, us, pack_window(us, used + cost, period)
  end

  local function write(us, used)
    return format('%d %d', now + us, used)
  end

  return read, add, write
end

