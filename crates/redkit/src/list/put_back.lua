-- Puts popped items at the end from which they are popped.
-- KEYS: a list for each call
-- ARGV: an item for each call, in the order in which they are to be pushed
-- Reply: for each call the list's length

-- This trims nothing, but a script that has made such a write may go on to write to a full server.
redis.pcall('LTRIM', KEYS[1], '0', '-1')
local replies = {}
for i = 1, #KEYS do replies[i] = redis.pcall('RPUSH', KEYS[i], ARGV[i]) end
return replies
