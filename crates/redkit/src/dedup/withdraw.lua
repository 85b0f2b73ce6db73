-- Deletes the marks that hold the given tokens.
-- KEYS: one mark for each call
-- ARGV: one token for each call
-- Reply: 1
local holders, own = get_all(1, #KEYS), {}
for i = 1, #KEYS do
  if holders[i] == ARGV[i] then own[#own + 1] = KEYS[i] end
end
if #own > 0 then redis.call('DEL', unpack(own)) end
return 1
