-- Takes a client out of the lines of some keys. It may have been woken in vain, so the next one is.
-- KEYS: the lines, then one key for each call
-- ARGV: the client's channel
-- Reply: 1
local now = clock_ms()
for i = 2, #KEYS do
  local line = read_line(KEYS[1], KEYS[i], now)
  leave_line(KEYS[1], KEYS[i], line, ARGV[1])
  wake_front(line, KEYS[i])
end
return 1
