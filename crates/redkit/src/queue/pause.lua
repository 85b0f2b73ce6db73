-- Pauses or resumes.
-- KEYS: the queue's
-- ARGV: `pause` or `resume` for each call; the last one stands
-- Reply: 1
ignore_memory_limit()
if ARGV[#ARGV] == 'pause' then
  redis.call('SET', paused, '1')
elseif redis.call('DEL', paused) == 1 then
  ring(bell)
end
return 1
