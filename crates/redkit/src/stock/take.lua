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
-- The levels and the records are written at the end, for all items at once.
local replies, levels, records, last_record = {}, {}, {0}, 1

-- Orders of one amount get the same record, so it is made once.
local amount_text, amount, opening, new_record
local function note_amount(text)
  amount_text, amount = text, text + 0
  opening = (reserves and 'reserved ' or 'taken ') .. text .. ' ' .. since .. ' ' .. deadline .. ' +' .. token .. ','
  new_record = opening .. ' ='
end

-- Answers an item's calls, and lists their records. The last four arguments are as review gives them.
-- Gives the level that remains, the ids of the orders that took, and their reservations.
local function sell(item, first, last, level, left, answers, pasts)
  local id_starts, is_huge = string.find(KEYS[before_records + first], '}', 1, true) + 2, level and level >= 2 ^ 53
  local orders, count, reservations = {}, 0, reserves and {}
  for at = first, last do
    local key, reply = KEYS[before_records + at], answers and answers[at - first + 1]
    if ARGV[at + 2] ~= amount_text then note_amount(ARGV[at + 2]) end
    if reply ~= nil then
      replies[at] = reply == true and left or reply
    elseif amount > level then
      replies[at] = -1 - level
    else
      left = level - amount
      if is_huge then
        -- Refunds have lifted it past what Lua holds exactly, so the server does the sum.
        call('DECRBY', KEYS[item], amount_text)
        left = call('GET', KEYS[item])
      end
      level, replies[at], count, last_record = left + 0, left, count + 1, last_record + 2
      orders[count], records[last_record - 1] = sub(key, id_starts), key
      records[last_record] = pasts and pasts[key] and opening .. pasts[key] or new_record
      if reserves then reservations[2 * count - 1], reservations[2 * count] = deadline, amount_text .. ' ' .. orders[count] end
    end
  end
  return not is_huge and level, orders, reservations
end

local function serve(item, first, last, text, needs_review)
  local log, reserved = KEYS[items + item], KEYS[2 * items + item]
  local level, left, answers, pasts = text and #text < 16 and string.find(text, '^%d+$') and text + 0
  if needs_review or not level then
    local keys = {KEYS[item], reserved, log, unpack(KEYS, before_records + first, before_records + last)}
    level, left, answers, pasts = review(keys, {unpack(ARGV, first + 2, last + 2)}, token, reserves)
  end
  local remaining, orders, reservations = sell(item, first, last, level, left, answers, pasts)
  if not orders[1] then return end

  -- The log goes first: if the server is full or the key is not ours, nothing else has been written.
  local failure = log_orders(log, since, ttl, orders[2] and table.concat(orders, '\n') or orders[1])
  if failure then
    for _ = 1, 2 * #orders do records[last_record], last_record = nil, last_record - 1 end
    for at = first, last do
      local answer = answers and answers[at - first + 1]
      replies[at] = answer == true and left or answer or failure
    end
    return
  end
  if reserves then call('ZADD', reserved, unpack(reservations)) end
  if remaining then
    levels[#levels + 1] = KEYS[item]
    levels[#levels + 1] = digits(remaining)
  end
end

local texts, last = call('MGET', unpack(KEYS, 1, items)), 0
-- Nearly every order is new and most items have no reservations, and one count says so.
local any_exists = call('EXISTS', unpack(KEYS, 2 * items + 1)) > 0
for item = 1, items do
  local first = last + 1
  last = first + string.byte(sizes, item)
  serve(item, first, last, texts[item], any_exists and (items == 1
    or call('EXISTS', KEYS[2 * items + item], unpack(KEYS, before_records + first, before_records + last)) > 0))
end
if levels[1] then call('MSET', unpack(levels)) end
set_each(records, last_record, ttl)
return replies
