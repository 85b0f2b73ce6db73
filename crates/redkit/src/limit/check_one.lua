-- Spends from one token bucket or fixed window: the usual case of check_all.lua, kept lean.
-- KEYS: one for each call
-- ARGV: as for check_all.lua, with one rate
-- Reply: as for check_all.lua; or, if allowed, the packed reading
local KEYS, now, terms = KEYS, clock_us(), {struct.unpack(TERMS, ARGV[1])}
local ttl = terms[2]
local read, add, write = counters[terms[1]](now, true, unpack(terms, 3))

-- Each key is read and written once. `following` links the calls that share one. Lists start as copies
-- of KEYS only to have their full size, since growing one costs more than the arithmetic.
local keys, firsts, replies = {unpack(KEYS)}, {unpack(KEYS)}, {unpack(KEYS)}
local following, latest, count = {}, {}, 0
for call = 1, #KEYS do
  local key = KEYS[call]
  local earlier = latest[key]
  if earlier then
    following[earlier] = call
  else
    count = count + 1
    keys[count], firsts[count] = key, call
  end
  latest[key] = call
end
for i = #keys, count + 1, -1 do keys[i] = nil end

local texts, now_text = get_strings(keys), digits(now)
local writes, last = {0}, 1
-- Most ids have rested since their last check. They all fare alike, and their strings need no parsing.
local rested_reply, rested_text
for i = 1, count do
  local key, call, text = keys[i], firsts[i], texts[i]
  local rested = not text or #text > 17 and text < now_text
  local simple, new_text = rested and not following[call]
  if simple and rested_text then
    replies[call], new_text = rested_reply, rested_text
  else
    local a, b, c, failure, spent = 0, 0, 0
    if not rested and #text == 0 and text.err then
      failure = text
    elseif not rested then
      a, b, c = read(text, key)
      if not a then
        expire_stray(key, ttl)
        failure = -1
      end
    end
    repeat
      local x, y, z, packed
      if not failure then x, y, z, packed = add(a, b, c) end
      if x then a, b, c, spent = x, y, z, true end
      replies[call] = failure or packed or {x and 1 or 0, a, b, c}
      call = following[call]
    until not call
    new_text = spent and write(a, b)
    if simple then rested_reply, rested_text = replies[firsts[i]], new_text end
  end
  if new_text then
    writes[last + 1], writes[last + 2] = key, new_text
    last = last + 2
  end
end

if last > 3 then
  writes[1] = digits((last - 1) / 2)
  if set_all(writes, ttl) then return replies end
end
for i = 2, last, 2 do redis.call('SET', writes[i], writes[i + 1], 'PX', ttl) end
return replies
