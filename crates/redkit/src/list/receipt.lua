-- A receipt is a pop's serial number, then " LENGTH:ITEM" for each item that it took and has not put back.
local function serial_of(receipt)
  return receipt and tonumber(string.match(receipt, '^%d+')) or 0
end

local function items_of(receipt)
  local items, at = {}, string.find(receipt, ' ', 1, true)
  while at and at < #receipt do
    local _, colon, length = string.find(receipt, '^ (%d+):', at)
    at = colon + length + 1
    items[#items + 1] = string.sub(receipt, colon + 1, at - 1)
  end
  return items
end

