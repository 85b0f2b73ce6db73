-- Reading and writing the keys of a whole batch in one command.

-- The values of KEYS[first] to KEYS[last]; false for a key that is absent or of another type.
local function get_all(first, last)
  return redis.call('MGET', unpack(KEYS, first, last))
end

local HAS_MSETEX = (redis.REDIS_VERSION_NUM or 0) >= 0x080400 or (redis.VALKEY_VERSION_NUM or 0) >= 0x090100

-- Writes `count` keys that live for `ttl` ms, from {count, key, value, key, value...}, in one MSETEX.
-- With `only_new` it writes all or nothing, and the keys must differ. False if nothing was written,
-- also where there is no MSETEX: the caller then goes key by key.
local function set_all(args, ttl, only_new)
  if not HAS_MSETEX then return false end
  local last = #args
  args[last + 1], args[last + 2], args[last + 3] = 'PX', ttl, only_new and 'NX' or nil
  return redis.pcall('MSETEX', unpack(args)) == 1
end

-- Writes the keys of `args`, which is as for set_all and ends at `last`, on any server.
local function set_each(args, last, ttl)
  if last > 3 then
    args[1] = digits((last - 1) / 2)
    if set_all(args, ttl) then return end
  end
  for i = 2, last, 2 do redis.call('SET', args[i], args[i + 1], 'PX', ttl) end
end

