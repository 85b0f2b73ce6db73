-- Removes a queue. Waiting workers are rung, since the place in the stream where they wait is gone.
-- KEYS: the queue's
-- Reply: 1 if there was anything to remove
local removed = redis.call('UNLINK', stream, held, leases, returned, delayed, dead, dead_ids, paused)
if removed > 0 then ring(bell) end
return math.min(removed, 1)
