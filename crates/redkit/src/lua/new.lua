-- Creates the key of each of `calls` calls with its argument, all or nothing; false if they are not all
-- different and new, or as for set_all. The first are at `key` in KEYS and `arg` in ARGV, and the rest follow
-- at these steps. Needs clock.lua and many.lua.
local function set_new(calls, ttl, key, key_step, arg, arg_step)
  if not HAS_MSETEX then return false end
  local KEYS, ARGV, args, seen = KEYS, ARGV, {digits(calls)}, {}
  for i = 2, 2 * calls, 2 do
    local name = KEYS[key]
    if seen[name] then return false end
    seen[name], args[i], args[i + 1] = true, name, ARGV[arg]
    key, arg = key + key_step, arg + arg_step
  end
  return set_all(args, ttl, true)
end

