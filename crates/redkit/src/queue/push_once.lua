-- Adds each job unless its id has been marked.
-- KEYS: the stream, then a mark for each call
-- ARGV: a payload, a token and the mark's lifetime in ms for each call
-- Reply: for each call the job's id, or nil if another call made the mark
local replies = {}
for i = 1, #KEYS - 1 do
  local mark, token = KEYS[i + 1], ARGV[3 * i - 1]
  local found = redis.pcall('GET', mark)
  if not found then
    replies[i] = redis.call('XADD', KEYS[1], '*', 'job', ARGV[3 * i - 2])
    redis.call('SET', mark, replies[i] .. ' ' .. token, 'PX', ARGV[3 * i])
  elseif type(found) == 'table' then
    replies[i] = found
  else
    local id, maker = string.match(found, '^(%S+) (%S+)$')
    replies[i] = maker == token and id
  end
end
return replies
