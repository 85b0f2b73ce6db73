-- Deletes jobs that were each the only one of a holding, and ends those holdings.
-- KEYS: the stream, held, leases
-- ARGV: a token and a stream entry for each call
-- Reply: for each call 1; or if the holding had ended, as from `fate_of`
local fields, ended, entries = {}, {}, {}
for i = 1, #ARGV / 2 do fields[i] = ARGV[2 * i - 1] .. ':jobs' end
local replies = redis.call('HMGET', held, unpack(fields))
for i = 1, #fields do
  local token, entry, job = ARGV[2 * i - 1], ARGV[2 * i], replies[i]
  -- A late copy of the fetch may have taken another job under the same token. That one is left to its lease.
  if job == entry or job and string.match(job, '^[^/]*') == entry then
    ended[#ended + 1], entries[#entries + 1], replies[i] = token, entry, 1
  else
    if not job then redis.call('ZREM', leases, token) end
    replies[i] = fate_of(entry)
  end
end
if ended[1] then
  note_lost(#entries - redis.call('XDEL', stream, unpack(entries)))
  drop_holdings(ended, #ended)
end
return replies
