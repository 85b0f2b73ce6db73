-- Inserts ids into a segment, and into its draft during a rebuild. A missing segment stays missing: it
-- rules nothing out as it is.
-- KEYS: the segment, its draft
-- ARGV: the prints, one or more in each argument
-- Reply: 1
local prints = table.concat(ARGV)
for i = 2, 1, -1 do
  local header, fault = read_header(KEYS[i])
  if fault then return fault end
  if header then set_bits(KEYS[i], header, prints) end
end
return 1
