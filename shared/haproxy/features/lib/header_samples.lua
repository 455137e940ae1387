-- What HAProxy's fetches for a named header give, such as `req.hdr` and `res.fhdr_cnt`.
local addresses = require("addresses")
local hawser = require("hawser")
local http_text = require("http_text")

local header_samples = {}

-- hawser writes these before a route's rules run. Those rules ask what a client or a load balancer has sent.
local function is_overwritten(txn, name)
  if not (name:find("^x%-forwarded%-") or name == "x-real-ip") or not txn:get_var("txn.sent_headers") then
    return false
  end
  if (hawser.state(txn).changed_headers or {})[name] then return false end
  return name ~= "x-forwarded-proto" or not hawser.holds(txn.f:ssl_fc())
end

-- Whether HAProxy's own fetch would not give the right value.
function header_samples.needs_script(txn, keyword, name)
  return type(name) == "string" and keyword:find("^req%.f?hdr") and is_overwritten(txn, name:lower())
end

-- From now on the route's rules see their own change.
function header_samples.note_change(txn, name)
  local state = hawser.state(txn)
  state.changed_headers = state.changed_headers or {}
  state.changed_headers[name:lower()] = true
end

local function lines_of(txn, side, name)
  if side == "req" and is_overwritten(txn, name) then return http_text.sent_headers(txn)[name] or {} end
  local lines = {}
  for position = 1, txn.f[side .. "_fhdr_cnt"](txn.f, name) or 0 do
    lines[position] = txn.sf[side .. "_fhdr"](txn.sf, name, position)
  end
  return lines
end

local READERS = {
  val = function(value) return math.tointeger(tonumber(value:match("^[-+]?%d+") or 0)) or 0 end,
  ip = function(value)
    local address = value:match("^([%d.]+):%d*$") or value
    return addresses.parse(address) and address
  end,
}

-- One for each occurrence, and false where that has no value of the fetch's type.
function header_samples.all(txn, keyword, name)
  local lines = lines_of(txn, keyword:sub(1, 3), name:lower())
  local values, read = keyword:find("fhdr") and lines or http_text.values_in(lines), READERS[keyword:match("_(%a+)$")]
  local result = {}
  for position, value in ipairs(values) do result[position] = not read and value or read(value) end
  return result
end

-- By default the last. A negative occurrence counts from the end.
function header_samples.one(txn, keyword, name, occurrence)
  local values = header_samples.all(txn, keyword, name)
  if keyword:find("_cnt$") then return #values end
  local position = (occurrence or 0) == 0 and -1 or occurrence
  return values[position < 0 and #values + 1 + position or position] or nil
end

return header_samples
