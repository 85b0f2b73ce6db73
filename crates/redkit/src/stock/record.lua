-- What one order has of one item: `state amount since deadline changes repeats`. The last two list the
-- tokens of its latest calls, those that changed it and those that did not, so that neither a resend nor
-- a first try that arrives after its resend can undo what has happened since.
local TOKEN_LIST = 8 * 23

-- Nothing if the text is not a record.
local function parse_record(text)
  local state, amount, since, deadline, changes, repeats =
    string.match(text, '^(%l+) (%d+) (%d+) (%d+) %+(%S*) =(%S*)$')
  return (state == 'taken' or state == 'reserved' or state == 'returned')
    and {state = state, amount = amount, since = since, deadline = deadline, changes = changes, repeats = repeats}
end

local function format_record(record)
  return record.state .. ' ' .. record.amount .. ' ' .. record.since .. ' ' .. record.deadline
    .. ' +' .. record.changes .. ' =' .. record.repeats
end

local function has_token(list, token)
  return string.find(list, token, 1, true)
end

local function with_token(list, token)
  return string.sub(token .. ',' .. list, 1, TOKEN_LIST)
end

-- The order's id, which ends the key of its record: `prefix:aux:order:{level}:id`.
local function order_of(key)
  return string.sub(key, string.find(key, '}', 1, true) + 2)
end

-- Its member among the reservations, which is what decides whether a reservation still stands.
local function reservation_of(record, key)
  return record.amount .. ' ' .. order_of(key)
end

