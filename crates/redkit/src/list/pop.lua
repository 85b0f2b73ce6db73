-- Takes items, unless a receipt shows that another try has done so or that the pop is over.
-- KEYS: the list, the receipts
-- ARGV: the receipts' lifetime in ms, then for each call its field, its serial number and the most to take
-- Reply: for each call its items; or `AGAIN` once the batch has asked for as many as one run may take
local MOST_ITEMS = 4096
local call, format, args, receipts = redis.call, string.format, ARGV, KEYS[2]
local calls, fields = (#args - 1) / 3, {args[2]}
for i = 2, calls do fields[i] = args[3 * i - 1] end
local replies, wanted = call('HMGET', receipts, unpack(fields)), 0

for i = 1, calls do
  local receipt = replies[i]
  local ahead = serial_of(receipt) - args[3 * i]
  if ahead < 0 and wanted >= MOST_ITEMS then
    replies[i] = {err = 'AGAIN other pops come first'}
  elseif ahead < 0 then
    replies[i], wanted = false, wanted + args[3 * i + 1]
  else
    replies[i] = ahead == 0 and items_of(receipt) or {}
  end
end

local popped = wanted > 0 and redis.pcall('RPOP', KEYS[1], calls == 1 and args[4] or format('%d', wanted)) or {}
local given, notes, noted, heads = 0, {false, false}, 0, {}
for i = 1, calls do
  local item = not replies[i] and popped[given + 1]
  if item then
    local most, items, receipt = args[3 * i + 1], {item}, args[3 * i] .. format(' %d:', #item) .. item
    if most ~= '1' then
      local parts = {receipt, ''}
      for n = 2, math.min(most, #popped - given) do
        item = popped[given + n]
        heads[#item] = heads[#item] or format(' %d:', #item)
        items[n], parts[2 * n - 1], parts[2 * n] = item, heads[#item], item
      end
      receipt = table.concat(parts)
    end
    replies[i], given, noted = items, given + #items, noted + 2
    notes[noted - 1], notes[noted] = fields[i], receipt
  elseif not replies[i] then
    replies[i] = popped.err and popped or {}
  end
end
local added = noted > 0 and redis.pcall('HSET', receipts, unpack(notes)) or 0
if type(added) == 'table' then
  for n = #popped, 1, -1 do call('RPUSH', KEYS[1], popped[n]) end
  return added
end
-- The lifetime covers all the time in which a client uses one hash, so only a new field sets it.
if added > 0 then call('PEXPIRE', receipts, args[1]) end
return replies
