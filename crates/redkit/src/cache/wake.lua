-- Ending the leases of entries. KEYS[1] is the lines. Needs clock.lua and line.lua.
local now = anyone_waits(KEYS[1]) and clock_ms()

local function end_lease(entry, lease)
  if redis.call('DEL', lease) == 1 and now then wake_front(read_line(KEYS[1], entry, now), entry) end
end

