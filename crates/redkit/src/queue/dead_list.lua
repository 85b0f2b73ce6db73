-- Reads dead letters, oldest first.
-- KEYS: the queue's
-- ARGV: for each call where to start, as XRANGE takes it, and the most to read
-- Reply: for each call the entries, which are fewer than asked for if they are big
local replies = {}
for at = 1, #ARGV, 2 do
  local start, wanted, letters, bytes, largest = ARGV[at], tonumber(ARGV[at + 1]), {}, 0, nil
  local count = 1
  while count > 0 do
    local entries = redis.call('XRANGE', dead, start, '+', 'COUNT', digits(count))
    for _, entry in ipairs(entries) do
      local size = #entry[2][2]
      letters[#letters + 1], start = entry, '(' .. entry[1]
      bytes, largest = bytes + size, math.max(largest or 0, size)
    end
    count = #entries == count and stride(wanted - #letters, bytes, largest) or 0
  end
  replies[#replies + 1] = letters
end
return replies
