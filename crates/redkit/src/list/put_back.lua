-- Ends pops, so that no try of them takes anything later, and puts their items at the right end of a list.
-- KEYS: the list, the receipts, the list that gets the items
-- ARGV: the receipts' lifetime in ms, then for each call the items as a receipt lists them (or nothing, for
--   those of its receipt), its field and its serial number
-- Reply: 1
local receipts, destination = KEYS[2], KEYS[3]

-- A script that has made this write may go on to write to a full server.
redis.call('PEXPIRE', receipts, ARGV[1])
for i = 2, #ARGV, 3 do
  local listed, field, serial = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  local receipt = redis.call('HGET', receipts, field)
  local seen = serial_of(receipt)
  if seen <= tonumber(serial) and receipt ~= serial then
    local items = items_of(listed == '' and seen == tonumber(serial) and receipt or listed)
    for n = #items, 1, -1 do redis.call('RPUSH', destination, items[n]) end
    redis.call('HSET', receipts, field, serial)
    redis.call('PEXPIRE', receipts, ARGV[1])
  end
end
return 1
