-- The exact sliding window: a list of `time amount before`, oldest first, where `before` is the running
-- total of all earlier amounts, modulo 2^53. The two ends of the window give its sum, so the cost of a
-- check does not grow with the limit. Needs algorithm.lua.
--
-- Its reading is `us, used, wait`: the window is empty in `us` microseconds, and has room in `wait`.
function algorithms.sliding(now, _, ttl, _, limit, period, cost)
  local call, match = redis.call, string.match
  -- Of the open key: its list's place for the oldest entry that counts, the running total before that
  -- entry, the sum of those that count, and the time to give a new one.
  local key, first, base, stored, time

  local function parse(text)
    local at, amount, before = match(text or '', '^(%d+) (%d+) (%d+)$')
    if at then return at + 0, amount + 0, before + 0 end
  end

  local function still_counts(at)
    return at + period > now
  end

  -- The place, time and running total of the first entry after `place` that passes `test`, if any. It
  -- gallops, because the entry is nearly always close and a list is quick only near its ends.
  local function find_entry(place, test)
    local stride, beyond, found_at, found_before = 1
    while not beyond or beyond - place > 1 do
      local probe = beyond and math.floor((place + beyond) / 2) or place + stride
      local at, amount, before = parse(call('LINDEX', key, probe == 0 and '0' or digits(probe)))
      if at and not test(at, amount, before) then
        place, stride = probe, stride * 2
      else
        beyond, found_at, found_before = probe, at, before
      end
    end
    return beyond, found_at, found_before
  end

  local function read(list)
    key, first, base, stored, time = list, 0, 0, 0, now
    local text = redis.pcall('LINDEX', key, '-1')
    if not text then return 0, 0, 0 end
    if text.err then return nil, text end
    local at, amount, before = parse(text)
    if not at then return end
    if not still_counts(at) then
      first = -1
      return 0, 0, 0
    end
    local _
    first, _, base = find_entry(-1, still_counts)
    if not base then return end
    stored = (before - base) % EXACT + amount
    -- Should the clock go back, the list still stays in order.
    if at > now then time = at end
    return at + period - now, stored, 0
  end

  local function add(_, used)
    if cost > limit - used then return end
    local us = time + period - now
    return us, used + cost, 0, pack_window(us, used + cost, period)
  end

  local function write(us, used)
    call('RPUSH', key, string.format('%d %d %d', time, used - stored, (base - EXACT + stored) % EXACT))
    if first ~= 0 then call('LTRIM', key, digits(first), '-1') end
    call('PEXPIRE', key, time == now and ttl or digits(math.ceil(us / 1000)))
  end

  local function explain(us, used)
    local excess = cost - (limit - used)
    if excess <= 0 then return us, used, 0 end
    local function frees_enough(_, amount, before) return (before - base) % EXACT + amount >= excess end
    local at = excess <= stored and select(2, find_entry(first - 1, frees_enough))
    return us, used, (at or time) + period - now
  end

  return read, add, write, explain
end

