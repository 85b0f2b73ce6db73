-- A segment is one string: 64 bytes of text, "bloom1 STATE GENERATION BITS HASHES", then the bits. Whatever
-- removes the bits therefore removes the claim that they are complete.
local HEADER_BITS, PRINT_BYTES = 512, 15

-- The header of `key`; or nil if there is no such key; or nil and the reply for a key that is no segment.
local function read_header(key)
  local text = redis.pcall('GETRANGE', key, '0', '63')
  if text == '' then return nil end
  if type(text) == 'table' then return nil, text.err:find('WRONGTYPE') and -1 or text end
  local state, generation, bits, hashes = text:match('^bloom1 (%l+) +(%S+) ([1-9]%d*) ([1-9]%d?) *$')
  if not state then return nil, -2 end
  return {ready = state == 'ready', generation = generation, bits = tonumber(bits), hashes = tonumber(hashes)}
end

-- The header of `key`, if it is a segment of this generation.
local function own_header(key, generation)
  local header = read_header(key)
  return header and header.generation == generation and header
end

local function create(key, generation, bits, hashes)
  -- The last byte first, so that the string is allocated once and with no slack.
  redis.call('SETRANGE', key, digits((HEADER_BITS + bits) / 8 - 1), '\0')
  redis.call('SETRANGE', key, '0', string.format('%-64s', table.concat({'bloom1 filling', generation, bits, hashes}, ' ')))
end

local function set_ready(key)
  redis.call('SETRANGE', key, '7', 'ready  ')
end

-- Puts the offset of each bit of the print that starts at `at` into `list`, from `first` on, `stride` apart.
local function put_offsets(header, prints, at, list, first, stride)
  local bits = header.bits
  local place, step, bend = struct.unpack('>I5I5I5', prints, at)
  for i = first, first + (header.hashes - 1) * stride, stride do
    local offset = HEADER_BITS + place % bits
    -- Numbers are quicker than text, but Redis 7.2.4 turns a round one into exponent form.
    list[i] = offset % 10000 == 0 and digits(offset) or offset
    place, step = place + step, step + bend
  end
end

local function set_bits(key, header, prints)
  local args, last, each = {}, 0, 4 * header.hashes
  for at = 1, #prints, PRINT_BYTES do
    if not args[last + 1] then
      for i = last + 1, last + each, 4 do args[i], args[i + 1], args[i + 2], args[i + 3] = 'SET', 'u1', 0, '1' end
    end
    put_offsets(header, prints, at, args, last + 3, 4)
    last = last + each
    if last >= 256 or at + PRINT_BYTES > #prints then
      redis.call('BITFIELD', key, unpack(args, 1, last))
      last = 0
    end
  end
end

