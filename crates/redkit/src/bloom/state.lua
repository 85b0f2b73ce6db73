-- Says how far a segment is.
-- KEYS: the segment
-- Reply: 0 if it is missing, 1 if it is being filled, 2 if it is ready
local header, fault = read_header(KEYS[1])
return fault or not header and 0 or header.ready and 2 or 1
