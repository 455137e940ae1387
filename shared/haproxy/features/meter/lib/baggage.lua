-- What a request takes across the hop in its PROXY header: variables, and headers that the other side has no room for.
local hawser = require("hawser")

local baggage = {}

-- FIELD_TYPES in shared/haproxy/features/meter/render.ts.
local FIRST_FIELD, FIELDS, FIELD_BYTES = 0xC0, 32, 1010
local MOVED_HEADERS = "req.moved_headers"
-- For a message's start line, or the PROXY header's own parts.
local MARGIN_BYTES = 512
-- From this length on, a text that repeats is sent once.
local LONG_BYTES = 64
local MOST_SOURCES = 60

-- A text's own bytes 0 to 3 are escaped with 1. Then 2 ends a variable, and 3 and a character name a source.
local function escape(text)
  return (text:gsub("[%z\1-\3]", function(byte) return "\1" .. byte:byte() end))
end

local function expand(text, sources)
  return (text:gsub("([\1\3])(.)", function(mark, code)
    return mark == "\1" and string.char(tonumber(code)) or sources()[code:byte() - 64]
  end))
end

-- What long values are made of: the parts of the URL, which both sides have, and each long value before.
local function sources_of(txn)
  local sources
  return function()
    sources = sources or { txn.sf:pathq(), txn.sf:path(), hawser.unescape(txn.sf:path()), txn.sf:query() }
    return sources
  end
end

local function remember(text, sources)
  if #text >= LONG_BYTES and #sources() < MOST_SOURCES then table.insert(sources(), text) end
end

-- Each source is tried in one place only, so that no URL makes the search slow.
local function shorten(text, sources)
  if #text < LONG_BYTES then return escape(text) end
  local best, start, length = nil, nil, LONG_BYTES - 1
  for position, source in ipairs(sources()) do
    local at = #source > length and text:find(source:sub(1, LONG_BYTES), 1, true)
    if at and text:sub(at, at + #source - 1) == source then best, start, length = position, at, #source end
  end
  if not best then return escape(text) end
  return escape(text:sub(1, start - 1)) .. "\3" .. string.char(best + 64) .. escape(text:sub(start + length))
end

local function variables(txn, names)
  local records, texts, sources = {}, {}, sources_of(txn)
  for name in names:gmatch("[^,]+") do
    local value = txn:get_var(name)
    if type(value) == "boolean" then value = value and 1 or 0 end
    if type(value) == "string" then
      texts[#texts + 1] = { name = name, value = value }
    elseif value then
      records[#records + 1] = name .. "=n" .. value .. "\2"
    end
  end
  -- A part comes before what holds it.
  table.sort(texts, function(a, b) return #a.value < #b.value end)
  for _, text in ipairs(texts) do
    records[#records + 1] = text.name .. "=s" .. shorten(text.value, sources) .. "\2"
    remember(text.value, sources)
  end
  return table.concat(records)
end

-- What is read before the headers are restored: by HAProxy, or by the filter `substituter`.
local STAYS = { "host", "content-length", "transfer-encoding", "te", "expect", "x-hawser-substitutions" }
-- HAProxy stores a header in so many bytes more than its name and value.
local HEADER_BYTES = 8

local function movable_headers(txn)
  local headers = {}
  for name, values in pairs(txn.http:req_get_headers()) do
    local lines, bytes = {}, 0
    for position = 0, #values do
      lines[position + 1] = name .. ":" .. escape(values[position]) .. "\n"
      bytes = bytes + HEADER_BYTES + #name + #values[position]
    end
    local header = { name = name, text = table.concat(lines), bytes = bytes }
    if not hawser.contains(STAYS, name) then headers[#headers + 1] = header end
  end
  table.sort(headers, function(a, b) return a.bytes > b.bytes end)
  return headers
end

-- The other side receives no more than a client may send, but has the same room for added headers. So the largest
-- headers leave the request, and are added there. Gives nil if that is not enough.
local function excess_headers(txn, room)
  local largest = txn:get_var("proc.largest_message")
  local bytes = #txn.sf:pathq() + #txn.sf:req_hdrs() + (HEADER_BYTES - #": \r\n") * txn.f:req_fhdr_cnt()
  local excess = bytes + MARGIN_BYTES - largest
  if excess <= 0 then return "" end
  room = math.min(room, txn:get_var("proc.buffer_size") - largest) - MARGIN_BYTES
  local moved = {}
  for _, header in ipairs(movable_headers(txn)) do
    if excess > 0 and header.bytes <= room then
      txn.http:req_del_header(header.name)
      moved[#moved + 1], excess, room = header.text, excess - header.bytes, room - header.bytes
    end
  end
  return excess <= 0 and MOVED_HEADERS .. "=s" .. table.concat(moved) .. "\2" or nil
end

-- Fills the fields with the variables of these names. False if the request is too large for the hop.
function baggage.pack(txn, names)
  local room = math.min(FIELDS * FIELD_BYTES, txn:get_var("proc.buffer_size") - MARGIN_BYTES)
  local own = variables(txn, names)
  local headers = excess_headers(txn, room - #own)
  if not headers or #own + #headers > room then return false end
  local all = own .. headers
  for start = 1, #all, FIELD_BYTES do
    txn:set_var("txn.field_" .. FIRST_FIELD + start // FIELD_BYTES, all:sub(start, start + FIELD_BYTES - 1))
  end
  return true
end

function baggage.unpack(txn)
  local fields, sources = {}, sources_of(txn)
  repeat
    local field = txn.sf:fc_pp_tlv(tostring(FIRST_FIELD + #fields))
    fields[#fields + 1] = field
  until #field < FIELD_BYTES
  for name, kind, text in table.concat(fields):gmatch("([%w._]+)=(%a)([^\2]*)") do
    local value = kind == "n" and math.tointeger(tonumber(text)) or expand(text, sources)
    if kind == "s" then remember(value, sources) end
    txn:set_var(name, value)
  end
end

-- The variable stays if a header does not fit, which HAProxy does not report.
function baggage.restore_headers(txn)
  local count = txn.f:req_fhdr_cnt()
  for name, value in txn:get_var(MOVED_HEADERS):gmatch("([^:]+):([^\n]*)\n") do
    txn.http:req_add_header(name, value)
    count = count + 1
  end
  if txn.f:req_fhdr_cnt() == count then txn:unset_var(MOVED_HEADERS) end
end

return baggage
