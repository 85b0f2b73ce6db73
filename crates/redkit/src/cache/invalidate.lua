-- Deletes entries, and ends their leases so that no load under way is stored.
-- KEYS: the lines, then for each call the entry and its lease
-- Reply: 1
for i = 2, #KEYS, 2 do
  redis.call('UNLINK', KEYS[i])
  end_lease(KEYS[i], KEYS[i + 1])
end
return 1
