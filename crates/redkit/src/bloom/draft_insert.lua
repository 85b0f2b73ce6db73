-- Inserts ids into a draft alone.
-- KEYS: the draft
-- ARGV: the rebuild's token, then the prints, one or more in each argument
-- Reply: 1, or 0 if the draft has been lost
local header = own_header(KEYS[1], ARGV[1])
if not header then return 0 end
set_bits(KEYS[1], header, table.concat(ARGV, '', 2))
return 1
