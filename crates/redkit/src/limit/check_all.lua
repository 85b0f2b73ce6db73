-- Checks any rates, all or nothing.
-- KEYS: for each call, one for each rate
-- ARGV: the terms of all rates, joined; then `look` to spend nothing
-- Reply: {1 if allowed or else 0, then the reading of each rate}; or minus the place of a key that is not ours
local now, rates, spends, at = clock_us(), {}, ARGV[2] ~= 'look', 1
while at <= #ARGV[1] do
  rates[#rates + 1] = {struct.unpack(TERMS, ARGV[1], at)}
  at = table.remove(rates[#rates])
end

-- A gauge is one key's state during the batch: fits(), spend(), reading(allowed) and save().
local function counter_gauge(key, ttl, read, add, write)
  local text = redis.pcall('GET', key)
  if type(text) == 'table' then return nil, text end
  local a, b, c, spent = 0, 0, 0, false
  if text then a, b, c = read(text, key) end
  return a and {
    fits = function() return add(a, b, c) end,
    spend = function() spent, a, b, c = true, add(a, b, c) end,
    reading = function() return a, b, c end,
    save = function() return spent and redis.call('SET', key, write(a, b), 'PX', ttl) end,
  }
end

local function open(key, place)
  local terms = rates[place]
  local ttl, counter, gauge, failure = terms[2], counters[terms[1]]
  if counter then
    terms.functions = terms.functions or {counter(now, spends, unpack(terms, 3))}
    gauge, failure = counter_gauge(key, ttl, unpack(terms.functions))
  else
    gauge, failure = sliding_gauge(key, now, ttl, unpack(terms, 4))
  end
  if failure then return {failure = {err = failure.err .. ' (' .. key .. ')'}} end
  if not gauge then expire_stray(key, ttl) end
  return gauge or {failure = -place}
end

local gauges, opened, replies = {}, {}, {}
for offset = 0, #KEYS - 1, #rates do
  local allowed, failure = true
  for place = 1, #rates do
    local key = KEYS[offset + place]
    if not gauges[key] then
      gauges[key] = open(key, place)
      opened[#opened + 1] = gauges[key]
    end
    failure = failure or gauges[key].failure
    allowed = allowed and not failure and gauges[key].fits()
  end
  local reply = {allowed and 1 or 0, 0, 0, 0}
  for place = 1, failure and 0 or #rates do
    local gauge = gauges[KEYS[offset + place]]
    if allowed and spends then gauge.spend() end
    reply[3 * place - 1], reply[3 * place], reply[3 * place + 1] = gauge.reading(allowed)
  end
  replies[#replies + 1] = failure or reply
end

for _, gauge in ipairs(opened) do
  if not gauge.failure then gauge.save() end
end
return replies
