-- What the algorithms that keep one short string have in common.
--
-- `counters.NAME(now, spends, terms...)` gives four functions about a reading, which is three numbers:
--   read(text, key)  the reading of a stored string; nothing if the string is not ours
--   add(reading)     the reading after the cost; nothing if the cost does not fit. 0, 0, 0 is an unused id
--   write(reading)   the string to store. It starts with the time from which it no longer counts
--   pack(reading)    the reading as one number, for a short reply; false if it does not fit into one
local counters = {}
local EXACT = 2 ^ 53

-- Sees that a string which is not ours cannot block its id for good.
local function expire_stray(key, ttl)
  if redis.call('PTTL', key) == -1 then redis.call('PEXPIRE', key, ttl) end
end

