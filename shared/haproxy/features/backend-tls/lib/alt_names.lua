-- The alternative names of a certificate, and whether they are the wanted ones.
local alt_names = {}

local EXTENSIONS, DNS_NAME, URI = 0xa3, 0x82, 0x86
local SUBJECT_ALT_NAME = "\x55\x1d\x11"

-- The DER values that follow one another in a text.
local function values_in(der)
  local values, position = {}, 1
  while position <= #der do
    local tag, length, start = string.unpack("BB", der, position)
    if length >= 0x80 then length, start = string.unpack(">I" .. length - 0x80, der, start) end
    position = start + length
    assert(position <= #der + 1, "a certificate is cut short")
    values[#values + 1] = { tag = tag, content = der:sub(start, position - 1) }
  end
  return values
end

local function members_of(sequence) return values_in(values_in(sequence)[1].content) end

function alt_names.of(certificate)
  local fields = values_in(members_of(certificate)[1].content)
  local last = fields[#fields]
  for _, extension in ipairs(last.tag == EXTENSIONS and members_of(last.content) or {}) do
    local parts = values_in(extension.content)
    if parts[1].content == SUBJECT_ALT_NAME then return members_of(parts[#parts].content) end
  end
  return {}
end

-- A wildcard stands for one label.
local function covers(pattern, name)
  return pattern == name or pattern == name:gsub("^[^.]+", "*")
end

function alt_names.has_hostname(names, wanted)
  for _, name in ipairs(names) do
    local own = name.tag == DNS_NAME and name.content:lower()
    if own and (covers(own, wanted) or covers(wanted, own)) then return true end
  end
  return false
end

function alt_names.has_any(names, wanted)
  for _, hostname in ipairs(wanted.hostnames) do
    if alt_names.has_hostname(names, hostname) then return true end
  end
  for _, uri in ipairs(wanted.uris) do
    for _, name in ipairs(names) do
      if name.tag == URI and name.content == uri then return true end
    end
  end
  return false
end

return alt_names
