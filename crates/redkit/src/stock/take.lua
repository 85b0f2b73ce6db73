-- Takes or reserves from one item, once for each order.
-- KEYS: the level, the reservations, the order log, then one record for each call
-- ARGV: the records' ttl in ms, the ms to hold a reservation (0: take for good), then an amount and a token
--   for each call
-- Reply: what is left if the order has its units; -1 minus what is left if that is too little; nil if the
--   item is not stocked; `mismatch`; `stray record`; or as from open_shelf
local ttl, reserves, calls = ARGV[1], ARGV[2] ~= '0', #KEYS - 3
local ARGV, keys = ARGV, {unpack(KEYS, 4)}
-- Nearly every order is new, and one count says so.
local texts = redis.call('EXISTS', unpack(keys)) > 0 and get_strings(keys) or {}
local obstacle = open_shelf(redis.pcall('GET', KEYS[1]))
if obstacle then return obstacle end
if level and level >= EXACT then
  -- Such a level is written at once, so the log must be known to work before then.
  local _, failure = call_helper('XLEN', KEYS[3])
  if failure then return failure end
end

local since, deadline = digits(now), reserves and digits(now_ms + 1 + ARGV[2]) or '0'
local head, middle = reserves and 'reserved ' or 'taken ', ' ' .. since .. ' ' .. deadline .. ' +'
local id_starts, sub = string.find(keys[1], '}', 1, true) + 2, string.sub
-- `fresh` is the new records as set_all wants them, and `places` says where each key's is.
local fresh, places, last, orders, count = {0}, {}, 1, {}, 0
local amended, to_reserve, to_confirm, replies = {}, {}, {}, {}

-- The reply to a call whose order already has its units, or had them when the call first ran.
local function repeat_of(record, key, amount, token)
  if has_token(record.changes, token) or has_token(record.repeats, token) then return left or 0 end
  local reserved = record.state == 'reserved' and (places[key] or redis.call('ZSCORE', KEYS[2], reservation_of(record, key)))
  if record.state ~= 'taken' and not reserved then return end
  if record.amount ~= amount then return 'mismatch' end
  if reserved and not reserves then
    to_confirm[#to_confirm + 1] = reservation_of(record, key)
    record.state, record.deadline, record.changes = 'taken', '0', with_token(record.changes, token)
  else
    record.repeats = with_token(record.repeats, token)
  end
  if places[key] then fresh[places[key]] = format_record(record) else amended[key] = format_record(record) end
  return left or 0
end

for call = 1, calls do
  local key, amount, token = keys[call], ARGV[2 * call + 1], ARGV[2 * call + 2]
  local text, record, reply = fresh[places[key]] or amended[key] or texts[call]
  if text and text.err then
    reply = {err = text.err .. ' (' .. key .. ')'}
  elseif text then
    record = parse_record(text)
    if record then reply = repeat_of(record, key, amount, token) else reply = 'stray record' end
  end
  if not reply and level then
    local units = amount + 0
    if units > level then
      reply = -1 - level
    else
      adjust(-units)
      reply, count, last = left, count + 1, last + 2
      orders[count], places[key], fresh[last - 1] = sub(key, id_starts), last, key
      if record then
        fresh[last] = head .. amount .. middle .. with_token(record.changes, token) .. ' =' .. record.repeats
      else
        fresh[last] = head .. amount .. middle .. token .. ', ='
      end
      if reserves then
        to_reserve[2 * count - 1], to_reserve[2 * count] = deadline, amount .. ' ' .. orders[count]
      end
    end
  end
  replies[call] = reply or false
end

-- The log goes first: if the server is full or the key is not ours, nothing else has been written.
if count > 0 then
  -- An entry's id is the time at which its records expire, or the last entry's if that is later.
  local function log(id)
    return call_helper('XADD', KEYS[3], 'MINID', '~', digits(now_ms), id, 'since', since, 'orders', table.concat(orders, '\n'))
  end
  local id, failure = log(digits(now_ms + ttl) .. '-' .. since)
  if failure then id, failure = log('*') end
  if failure then return failure end
  redis.call('PEXPIREAT', KEYS[3], string.match(id, '^%d+'))
  if reserves then redis.call('ZADD', KEYS[2], unpack(to_reserve)) end
  save_level()
  fresh[1] = digits(count)
  if count == 1 or not set_all(fresh, ttl) then
    for i = 2, last, 2 do redis.call('SET', fresh[i], fresh[i + 1], 'PX', ttl) end
  end
end
if to_confirm[1] then redis.call('ZREM', KEYS[2], unpack(to_confirm)) end
-- On a full server a repeat goes without its note, and is still answered.
for key, text in pairs(amended) do redis.pcall('SET', key, text, 'KEEPTTL') end
return replies
