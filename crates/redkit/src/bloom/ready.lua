-- Declares a segment complete.
-- KEYS: the segment
-- ARGV: its generation when the fill began, or nothing if any will do
-- Reply: 1 if it is ready, 0 if it has been lost since
local header, fault = read_header(KEYS[1])
if not header then return fault or 0 end
if header.ready then return 1 end
if ARGV[1] ~= '' and ARGV[1] ~= header.generation then return 0 end
set_ready(KEYS[1])
return 1
