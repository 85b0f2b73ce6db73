-- What the algorithms that keep one short string have in common.
--
-- `counters.NAME(now, spends, terms...)` gives three functions about a reading, which is three numbers:
--   read(text, key)  the reading of a stored string; nothing if the string is not ours
--   add(reading)     the reading after the cost, then the same packed into one number if it fits one, for a
--                    short reply; nothing if the cost is too much. An unused id reads 0, 0, 0
--   write(reading)   the string to store. It starts with the time from which it no longer counts
local counters = {}
-- One rate's terms: its algorithm, its keys' ttl in ms and its limit as text, then four numbers for the
-- algorithm.
local TERMS = '<sssdddd'
local EXACT = 2 ^ 53

-- Sees that a string which is not ours cannot block its id for good.
local function expire_stray(key, ttl)
  if redis.call('PTTL', key) == -1 then redis.call('PEXPIRE', key, ttl) end
end

