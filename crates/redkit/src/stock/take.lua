-- Takes or reserves, once for each order.
-- KEYS: the level of each item, the order log of each, the reservations of each, then one record for each call
-- ARGV: the records' ttl in ms, the ms to hold a reservation (0: take for good), an amount for each call, the
--   batch's token, the number of calls for each item
-- Reply: what is left if the order has its units; -1 minus what is left if that is too little; or as from review
local KEYS, ARGV, call, sub = KEYS, ARGV, redis.call, string.sub
local ttl, reserves, token, sizes = ARGV[1], ARGV[2] ~= '0', ARGV[#ARGV - 1], ARGV[#ARGV]
local items, now = #sizes, clock_us()
local since, before_records = digits(now), 3 * items
local deadline = reserves and digits(math.floor(now / 1000) + 1 + ARGV[2]) or '0'

local texts = call('MGET', unpack(KEYS, 1, items))
-- Nearly every order is new and most items have no reservations, and one count says so.
local any_exists = call('EXISTS', unpack(KEYS, 2 * items + 1)) > 0
local replies, levels, records, last_record, orders = {}, {}, {0}, 1, {}
local last_call, last_amount, units, opening, new_record = 0

for item = 1, items do
  local level_key, log, reservations = KEYS[item], KEYS[items + item], KEYS[2 * items + item]
  local first_call, text = last_call + 1, texts[item]
  last_call = first_call + string.byte(sizes, item)
  local from, to = before_records + first_call, before_records + last_call
  local level, left, answers, pasts = text and #text < 16 and string.find(text, '^%d+$') and text + 0
  if not level or any_exists and (items == 1 or call('EXISTS', reservations, unpack(KEYS, from, to)) > 0) then
    local amounts = {unpack(ARGV, first_call + 2, last_call + 2)}
    level, left, answers, pasts = review({level_key, reservations, log, unpack(KEYS, from, to)}, amounts, token, reserves)
  end

  local id_starts, taken, to_reserve = string.find(KEYS[from], '}', 1, true) + 2, 0, reserves and {}
  local is_huge, left_before = level and level >= 2 ^ 53, left
  for at = first_call, last_call do
    local key, amount, reply = KEYS[before_records + at], ARGV[at + 2], answers and answers[at - first_call + 1]
    if reply == nil then
      if amount ~= last_amount then
        last_amount, units = amount, amount + 0
        opening = (reserves and 'reserved ' or 'taken ') .. amount .. ' ' .. since .. ' ' .. deadline .. ' +' .. token .. ','
        new_record = opening .. ' ='
      end
      if units > level then
        reply = -1 - level
      else
        level = level - units
        reply, taken, last_record = level, taken + 1, last_record + 2
        if is_huge then
          -- Refunds have lifted it past what Lua holds exactly, so the server does the sum.
          call('DECRBY', level_key, amount)
          reply = call('GET', level_key)
          level = reply + 0
        end
        left, orders[taken], records[last_record - 1] = reply, sub(key, id_starts), key
        records[last_record] = pasts and pasts[key] and opening .. pasts[key] or new_record
        if reserves then to_reserve[2 * taken - 1], to_reserve[2 * taken] = deadline, amount .. ' ' .. orders[taken] end
      end
    elseif reply == true then
      reply = left
    end
    replies[at] = reply
  end

  -- The log goes first: if the server is full or the key is not ours, nothing else has been written.
  if taken > 0 then
    local failure = log_orders(log, since, ttl, table.concat(orders, '\n', 1, taken))
    if not failure then
      if reserves then call('ZADD', reservations, unpack(to_reserve)) end
      if not is_huge then
        local last = #levels
        levels[last + 1], levels[last + 2] = level_key, digits(level)
      end
    else
      for _ = 1, 2 * taken do records[last_record], last_record = nil, last_record - 1 end
      for at = first_call, last_call do
        local answer = answers and answers[at - first_call + 1]
        replies[at] = answer == true and left_before or answer or failure
      end
    end
  end
end
if levels[1] then call('MSET', unpack(levels)) end
set_each(records, last_record, ttl)
return replies
