-- What the algorithms have in common.
--
-- `algorithms.NAME(now, spends, ttl, limit as text, four numbers)` gives functions about a reading, which is
-- three numbers. They work on one key at a time, which `read` opens:
--   read(key, text)  the key's reading; or nothing, and the error if there is one, if the key is not ours
--   add(reading)     the reading after the cost, then the same packed into one number if it fits one, for a
--                    short reply; nothing if the cost is too much. An unused id reads 0, 0, 0
--   write(reading)   the string to store, unless it stores the reading itself
--   explain(reading) optional: the reading to give with a refusal
local algorithms = {}
local EXACT = 2 ^ 53

-- A window's reading, if it fits one number.
local function pack_window(us, used, period)
  local packed = used * period + us
  return us <= period and packed < EXACT and packed - 1
end

