-- The exact sliding window: a list of `time amount before`, oldest first, where `before` is the running
-- total of all earlier amounts, modulo 2^53. The two ends of the window give its sum, so the cost of a
-- check does not grow with the limit. Needs counter.lua.
--
-- Its reading is `us, used, wait`: the window is empty in `us` microseconds, and has room in `wait`.
local function parse_entry(text)
  local time, amount, before = string.match(text or '', '^(%d+) (%d+) (%d+)$')
  return time and {time = time + 0, amount = amount + 0, before = before + 0}
end

-- The first entry after `index` that passes `test`, and its index; or nothing and the list's length.
-- It gallops, because the entry is nearly always close and a list is quick only near its ends.
local function find_entry(key, index, test)
  local stride, beyond, found = 1
  while not beyond or beyond - index > 1 do
    local probe = beyond and math.floor((index + beyond) / 2) or index + stride
    local entry = parse_entry(redis.call('LINDEX', key, digits(probe)))
    if entry and not test(entry) then
      index, stride = probe, stride * 2
    else
      beyond, found = probe, entry
    end
  end
  return found, beyond
end

-- A gauge (see check_all.lua); or nothing and the error, if there is one.
local function sliding_gauge(key, now, ttl, limit, period, cost)
  local text = redis.pcall('LINDEX', key, '-1')
  if type(text) == 'table' then return nil, text end
  local newest, oldest, first = parse_entry(text)
  if text and not newest then return end
  if newest and newest.time + period > now then
    oldest, first = find_entry(key, -1, function(entry) return entry.time + period > now end)
    if not oldest then return end
  end

  local function used_through(entry)
    return (entry.before - oldest.before) % EXACT + entry.amount
  end

  local stored, added, wait = oldest and used_through(newest) or 0, 0
  -- Should the clock go back, the list still stays in order.
  local time = oldest and math.max(now, newest.time) or now
  local gauge = {}

  function gauge.fits() return cost <= limit - stored - added end

  function gauge.spend() added = added + cost end

  function gauge.reading(allowed)
    if not (allowed or wait or gauge.fits()) then
      local excess = cost - (limit - stored - added)
      local function frees_enough(entry) return used_through(entry) >= excess end
      local entry = excess <= stored and (frees_enough(oldest) and oldest or find_entry(key, first, frees_enough))
      wait = (entry and entry.time or time) + period - now
    end
    local latest = added > 0 and time or oldest and newest.time
    return latest and latest + period - now or 0, stored + added, wait or 0
  end

  function gauge.save()
    if added == 0 then return end
    local before = oldest and (newest.before - EXACT + newest.amount) % EXACT or 0
    redis.call('RPUSH', key, string.format('%d %d %d', time, added, before))
    if newest and first ~= 0 then redis.call('LTRIM', key, digits(first or -1), '-1') end
    redis.call('PEXPIRE', key, time == now and ttl or digits(math.ceil((time + period - now) / 1000)))
  end

  return gauge
end

