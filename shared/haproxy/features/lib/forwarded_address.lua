-- Finds the client's address as `ForwardedAddress` in shared/routing/policy/guards.ts says.
local addresses = require("addresses")
local text = require("text")

local function is_trusted(wanted, address)
  for _, network in ipairs(wanted.trusted or {}) do
    if addresses.is_within(address, network) then return true end
  end
end

local function without_port(entry)
  return entry:match("^%[(.*)%]:?%d*$") or entry:match("^([%d.]+):%d+$") or entry
end

-- Nil where no trusted peer names one.
return function(txn, wanted)
  if not wanted.header or (wanted.trusted and not is_trusted(wanted, text.read(txn, "peerAddress"))) then return nil end
  local entries, found = {}, nil
  for entry in text.read(txn, "header", wanted.header):gmatch("[^, ]+") do entries[#entries + 1] = entry end
  for position = #entries, 1, -1 do
    local address = without_port(entries[position])
    if not addresses.parse(address) then break end
    found = address
    if not (wanted.skipsTrusted and is_trusted(wanted, address)) then break end
  end
  return found
end
