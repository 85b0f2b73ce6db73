-- Wakes the clients that wait for any of KEYS[2] onwards; KEYS[1] is the lines. Needs line.lua.
local function wake_waiters()
  if not anyone_waits(KEYS[1]) then return end
  local texts, now = redis.pcall('HMGET', KEYS[1], unpack(KEYS, 2)), clock_ms()
  for i = 1, #texts do
    if texts[i] then wake_front(parse_line(texts[i], now), KEYS[i + 1]) end
  end
end

