-- Takes items, unless a receipt shows that another try has done so or that the pop is over.
-- KEYS: the list, the receipts
-- ARGV: the receipts' lifetime in ms, then for each call its field, its serial number and the most to take
-- Reply: for each call its items
local list, receipts, calls = KEYS[1], KEYS[2], (#ARGV - 1) / 3
local fields = {}
for i = 1, calls do fields[i] = ARGV[3 * i - 1] end
local earlier = redis.call('HMGET', receipts, unpack(fields))

local replies, wanted = {}, 0
for i = 1, calls do
  local seen, serial = serial_of(earlier[i]), tonumber(ARGV[3 * i])
  if seen < serial then
    wanted = wanted + ARGV[3 * i + 1]
  else
    replies[i] = seen == serial and items_of(earlier[i]) or {}
  end
end

local popped = wanted > 0 and redis.pcall('RPOP', list, string.format('%d', wanted)) or {}
local given, notes = 0, {}
for i = 1, calls do
  if not replies[i] then
    local items = {}
    for n = 1, math.min(ARGV[3 * i + 1], #popped - given) do items[n] = popped[given + n] end
    given = given + #items
    replies[i] = popped.err and popped or items
    if items[1] then
      local parts = {ARGV[3 * i]}
      for n = 1, #items do parts[n + 1] = string.format('%d:', #items[n]) .. items[n] end
      notes[#notes + 1] = fields[i]
      notes[#notes + 1] = table.concat(parts, ' ')
    end
  end
end
if notes[1] then
  redis.call('HSET', receipts, unpack(notes))
  redis.call('PEXPIRE', receipts, ARGV[1])
end
return replies
