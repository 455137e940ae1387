-- Writes a DNS question for addresses, and reads its answer (RFC 1035, section 4).
local message = { A = 1, AAAA = 28 }

local RECURSION_DESIRED, CLASS_INTERNET, NO_SUCH_NAME = 0x0100, 1, 3
local HEADER = ">I2I2I2I2I2I2"

function message.query(name, kind)
  local labels = name:gsub("([^.]+)%.?", function(label) return string.pack("s1", label) end)
  return string.pack(HEADER, math.random(0, 65535), RECURSION_DESIRED, 1, 0, 0, 0)
    .. labels .. string.pack(">BI2I2", 0, kind, CLASS_INTERNET)
end

-- A name ends with an empty label, or with a pointer to an earlier name.
local function after_name(reply, at)
  local length = reply:byte(at)
  while length > 0 and length < 0xc0 do
    at = at + length + 1
    length = reply:byte(at)
  end
  return at + (length == 0 and 1 or 2)
end

local function address_of(data, kind)
  if kind == message.A then return ("%d.%d.%d.%d"):format(string.unpack("BBBB", data)) end
  return ("%x:%x:%x:%x:%x:%x:%x:%x"):format(string.unpack(">I2I2I2I2I2I2I2I2", data))
end

local function parse(reply, query, kind)
  local id, flags, questions, records, _, _, at = string.unpack(HEADER, reply)
  local code = flags & 0xf
  if id ~= string.unpack(">I2", query) or (code ~= 0 and code ~= NO_SUCH_NAME) then return nil end
  for _ = 1, questions do at = after_name(reply, at) + 4 end
  local addresses, shortest = {}, math.maxinteger
  for _ = 1, records do
    local own_kind, _, ttl, data
    own_kind, _, ttl, data, at = string.unpack(">I2I2I4s2", reply, after_name(reply, at))
    -- An alias on the way can expire before the addresses do.
    shortest = math.min(shortest, ttl)
    if own_kind == kind then addresses[#addresses + 1] = address_of(data, kind) end
  end
  return addresses, #addresses > 0 and shortest or nil, code == NO_SUCH_NAME
end

-- The addresses, their TTL in seconds, and whether the name is unknown. Nil for a failure or a garbled reply.
function message.answer(reply, query, kind)
  local is_read, addresses, ttl, is_unknown = pcall(parse, reply, query, kind)
  if is_read then return addresses, ttl, is_unknown end
end

return message
