-- The body of `review(KEYS, amounts, token, reserves)`, which take.lua calls for an item unless its level is
-- plain, its orders are new and it has no reservations. Only then are the helpers above set up.
-- KEYS: the level, the reservations, the order log, then one record for each call
-- Gives the level; the same for a reply; an answer for each call that is not to take; and for each record
--   that takes afresh, the tokens to keep
-- Answer: true if the order has its units; false if the item is not stocked; `mismatch`; `stray record`; or as
--   from open_shelf
local answers, pasts = {}, {}
local obstacle = open_shelf(redis.pcall('GET', KEYS[1]))
-- Such a level is written at once, so the log must be known to work before then.
if not obstacle and level and level >= EXACT then obstacle = select(2, call_helper('LLEN', KEYS[3])) end

-- True if the order already has its units, or had them when the call first ran.
local function repeat_of(record, key, amount)
  if has_token(record.changes, token) or has_token(record.repeats, token) then return true end
  local reserved = record.state == 'reserved' and redis.call('ZSCORE', KEYS[2], reservation_of(record, key))
  if record.state ~= 'taken' and not reserved then return end
  if record.amount ~= amount then return 'mismatch' end
  if reserved and not reserves then
    redis.call('ZREM', KEYS[2], reservation_of(record, key))
    record.state, record.deadline, record.changes = 'taken', '0', with_token(record.changes, token)
  else
    record.repeats = with_token(record.repeats, token)
  end
  -- On a full server a repeat goes without its note, and is still answered.
  redis.pcall('SET', key, format_record(record), 'KEEPTTL')
  return true
end

local keys = {unpack(KEYS, 4)}
local texts = not obstacle and redis.call('EXISTS', unpack(keys)) > 0 and get_strings(keys) or {}
for call, key in ipairs(keys) do
  local text, answer = texts[call], obstacle
  if text and text.err then
    answer = {err = text.err .. ' (' .. key .. ')'}
  elseif text then
    local record = parse_record(text)
    answer = not record and 'stray record' or repeat_of(record, key, amounts[call])
    if not answer then pasts[key] = string.sub(with_token(record.changes, token), #token + 2) .. ' =' .. record.repeats end
  end
  if answer or not level then answers[call] = answer or false end
end
return level, left or 0, answers, pasts
