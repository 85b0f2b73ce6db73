-- Deletes jobs that were each the only one of a holding, and ends those holdings.
-- KEYS: the stream, held, leases
-- ARGV: a token and a stream entry for each call
-- Reply: for each call 1; or if the holding had ended, as from `fate_of`
local tokens, ended, entries = {}, {}, {}
for i = 1, #ARGV / 2 do tokens[i] = ARGV[2 * i - 1] end
local replies = redis.call('HMGET', held, unpack(tokens))
for i, token in ipairs(tokens) do
  if replies[i] then
    ended[#ended + 1], entries[#entries + 1], replies[i] = token, ARGV[2 * i], 1
  else
    redis.call('ZREM', leases, token)
    replies[i] = fate_of(ARGV[2 * i])
  end
end
if ended[1] then
  note_lost(#entries - redis.call('XDEL', stream, unpack(entries)))
  drop_holdings(ended, #ended)
end
return replies
