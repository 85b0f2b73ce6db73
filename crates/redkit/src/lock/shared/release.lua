-- Takes holders off their rolls.
-- KEYS: the lines, then one roll for each call
-- ARGV: one token for each call
-- Reply: 1 if released, 0 if the holder was gone
local replies = {}
for i = 1, #ARGV do
  local key = KEYS[i + 1]
  replies[i] = redis.pcall('ZREM', key, ARGV[i])
  -- Beside a writer there is no other holder, so if its mark is there, this was the writer.
  if replies[i] == 1 then redis.call('ZREM', key, WRITER) end
end
wake_waiters()
return replies
