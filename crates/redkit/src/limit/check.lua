-- Checks any rates, all or nothing.
-- KEYS: for each rate, one for each id
-- ARGV: the terms of all rates, joined; `look` if nothing is to be spent; the number of calls for each id
--   terms: an algorithm, its keys' ttl in ms and its limit as text, then four numbers for the algorithm
-- Reply: {1 if allowed or else 0, then the reading of each rate}; the packed reading, if a single rate allows
--   it; or minus the place of a key that is not ours
local KEYS, sizes, byte = KEYS, ARGV[#ARGV], string.byte
local now, spends, ids, rates, at = clock_us(), ARGV[2] ~= 'look', #sizes, {}, 1
while at <= #ARGV[1] do
  local name, ttl, limit, a, b, c, d, after = struct.unpack('<sssdddd', ARGV[1], at)
  local read, add, write, explain = algorithms[name](now, spends, ttl, limit, a, b, c, d)
  local offset = #rates * ids
  rates[#rates + 1], at = {
    read = read, add = add, write = write, explain = explain, ttl = ttl, offset = offset,
    texts = not explain and get_strings({unpack(KEYS, offset + 1, offset + ids)}) or {},
    writes = {0}, last = 1,
    -- The open key's reading, and what it would be after the cost.
    0, 0, 0, 0, 0, 0,
  }, after
end
local count = #rates

-- The reply to all calls for this id, if one of its keys cannot be used.
local function open(id)
  for place = 1, count do
    local rate = rates[place]
    local key, text = KEYS[rate.offset + id], rate.texts[id]
    local a, b, c = nil, text
    if not (text and text.err) then a, b, c = rate.read(key, text) end
    if not a then
      if b then return {err = b.err .. ' (' .. key .. ')'} end
      -- A string that is not ours must not block its id for good.
      if redis.call('PTTL', key) == -1 then redis.call('PEXPIRE', key, rate.ttl) end
      return -place
    end
    rate[1], rate[2], rate[3] = a, b, c
  end
end

local function describe(allowed)
  local reply = {allowed and 1 or 0, 0, 0, 0}
  for place = 1, count do
    local rate = rates[place]
    local a, b, c = rate[1], rate[2], rate[3]
    if rate.explain and not allowed then a, b, c = rate.explain(a, b, c) end
    reply[3 * place - 1], reply[3 * place], reply[3 * place + 1] = a, b, c
  end
  return reply
end

-- The reply to one call, and whether it has spent.
local function check()
  local packed
  for place = 1, count do
    local rate = rates[place]
    rate[4], rate[5], rate[6], packed = rate.add(rate[1], rate[2], rate[3])
    if not rate[4] then return describe(false) end
  end
  if not spends then return describe(true) end
  for place = 1, count do
    local rate = rates[place]
    rate[1], rate[2], rate[3] = rate[4], rate[5], rate[6]
  end
  return count == 1 and packed or describe(true), true
end

local replies, call = {}, 0
for id = 1, ids do
  local reply, any_spent = open(id)
  local goes_on = not reply
  for _ = 0, byte(sizes, id) do
    -- After a call that spends nothing, the rest fare alike.
    if goes_on then reply, goes_on = check() end
    call, any_spent = call + 1, any_spent or goes_on
    replies[call] = reply
  end
  for place = 1, any_spent and count or 0 do
    local rate = rates[place]
    local text = rate.write(rate[1], rate[2])
    if text then
      local last = rate.last + 2
      rate.writes[last - 1], rate.writes[last], rate.last = KEYS[rate.offset + id], text, last
    end
  end
end
for place = 1, count do set_each(rates[place].writes, rates[place].last, rates[place].ttl) end
return replies
