-- Changes fields of hashes, and restarts the lifetime of each hash that changed.
-- KEYS: one hash for each call
-- ARGV: lifetime in ms; HSET, HINCRBY or HDEL; then for each call an operand (unused by HDEL) and a field
-- Reply: that of the command, with a sum as text, since Lua's numbers would round a big one
local ttl, command = ARGV[1], ARGV[2]
local replies, restarted = {}, {}
for i = 1, #KEYS do
  local key, operand, field = KEYS[i], ARGV[2 * i + 1], ARGV[2 * i + 2]
  local reply, changed
  if command == 'HDEL' then
    reply = redis.pcall(command, key, field)
    changed = reply == 1
  else
    reply = redis.pcall(command, key, field, operand)
    changed = type(reply) == 'number'
  end
  if changed and not restarted[key] then restarted[key] = redis.call('PEXPIRE', key, ttl) end
  replies[i] = changed and command == 'HINCRBY' and redis.call('HGET', key, field) or reply
end
return replies
