-- Deletes entries, and ends their leases so that no load under way is stored.
-- KEYS: the lines, then for each call one or more entries, each followed by its lease
-- Reply: 1
local entries, places = {}, {}
for i = 1, (#KEYS - 1) / 2 do entries[i], places[i] = KEYS[2 * i], 2 * i end
redis.call('UNLINK', unpack(entries))
end_leases(places)
return 1
