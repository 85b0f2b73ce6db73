-- Ends the leases of entries, from a list of their places in KEYS, and wakes those who wait, also for a lease
-- that an invalidation has taken. KEYS[1] is the lines, and each lease follows its entry. Needs clock.lua and line.lua.
local function end_leases(entries)
  if not anyone_waits(KEYS[1]) then
    for i = 1, #entries do entries[i] = KEYS[entries[i] + 1] end
    return entries[1] and redis.call('DEL', unpack(entries))
  end
  local now = clock_ms()
  for _, at in ipairs(entries) do
    redis.call('DEL', KEYS[at + 1])
    wake_front(read_line(KEYS[1], KEYS[at], now), KEYS[at])
  end
end

