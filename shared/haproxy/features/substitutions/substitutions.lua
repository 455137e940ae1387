-- Replaces text in a response's body as it streams by: each `Substitution` of shared/routing/program.ts.
local blocks = require("blocks")
local hawser = require("hawser")
local text = require("text")

-- Bounds what one turn makes, however long the replacements are.
local PIECE_BYTES = 16384
local SOON_MS, BLOCKED_MS, NEVER_MS = 1, 50, 1 << 30
-- Where this fits beside the input, the input fits again once it has been taken out.
local MARGIN = (" "):rep(256)
-- More than the longest text that is held back, and less than the smallest buffer takes.
local SURELY_ROOM = 6000
local PLAIN = true
-- The hop has little room for variables, so long values cross it in a header.
local LONGEST_VARIABLE, VALUES_HEADER, IN_HEADER = 1000, "x-hawser-substitutions", "in header"

local function each_variable(list, visit)
  for _, entry in ipairs(list) do
    for _, parts in ipairs({ entry.from, entry.to }) do
      for _, part in ipairs(parts) do
        if type(part) ~= "string" then visit(part) end
      end
    end
  end
end

local function key_of(part) return part.value .. " " .. (part.name or "") end

-- Packs the list's id, its options, and the value of each variable that it reads.
hawser.request_action("choose_substitutions", function(txn)
  local run = hawser.state(txn).run
  local id = run and blocks.innermost(run, "substitutionsId")
  if not id then return end
  local options = (blocks.innermost(run, "substitutesAll") and "all " or "")
    .. (blocks.innermost(run, "keepsLastModified") and "dated" or "")
  local fields, seen = { id, options, table.concat(blocks.innermost(run, "substitutedTypes") or {}, " ") }, {}
  each_variable(hawser.lookup("substitutions|" .. id), function(part)
    if not seen[key_of(part)] then fields[#fields + 1] = text.read(txn, part.value, part.name) end
    seen[key_of(part)] = true
  end)
  local packed = string.pack(("s2"):rep(#fields), table.unpack(fields))
  local encoded = #packed > LONGEST_VARIABLE and txn.c:base64(packed)
  if encoded then txn.http:req_set_header(VALUES_HEADER, encoded) end
  txn:set_var("txn.substitutions", encoded and txn.f:req_fhdr(VALUES_HEADER) == encoded and IN_HEADER or packed)
end)

local function unpack_fields(packed)
  local at = 1
  return function()
    local field
    field, at = string.unpack("s2", packed, at)
    return field
  end
end

local function expanded(list, next_field)
  local values, result = {}, {}
  each_variable(list, function(part) values[key_of(part)] = values[key_of(part)] or next_field() end)
  local function expand(parts)
    local pieces = {}
    for position, part in ipairs(parts) do
      pieces[position] = type(part) == "string" and part or values[key_of(part)]
    end
    return table.concat(pieces)
  end
  for _, entry in ipairs(list) do
    local from = expand(entry.from):lower()
    if from ~= "" then result[#result + 1] = { from = from, to = expand(entry.to) } end
  end
  return result
end

local Substituter = { id = "substituter", flags = filter.FLT_CFG_FL_HTX }
Substituter.__index = Substituter

function Substituter:new()
  return setmetatable({ pending = "", kept = "" }, Substituter)
end

local function is_wanted(txn, types)
  local status, encoding = txn.f:status(), txn.sf:res_fhdr("content-encoding")
  local own = txn.sf:res_fhdr("content-type"):lower():match("^[^; ]*")
  local is_whole_text = status >= 200 and status ~= 206 and (encoding == "" or encoding == "identity")
  local is_listed = own == "text/html" or (" " .. types .. " "):find(" " .. own .. " ", 1, PLAIN) and own ~= ""
  return is_whole_text and txn.sf:res_fhdr("content-length") ~= "0" and (is_listed or types:find("%f[%S]%*%f[%s%z]"))
end

-- This comes before the backend's rules, which may drop the header.
function Substituter:start_analyze(txn, channel)
  if not channel:is_resp() then self.encoded = txn.f:req_fhdr(VALUES_HEADER) end
  return filter.CONTINUE
end

function Substituter:http_headers(txn, message)
  if self.encoded and not message:is_resp() then message:del_header(VALUES_HEADER) end
  local packed = message:is_resp() and (txn:get_var("txn.substitutions") or txn:get_var("txn.own_substitutions"))
  if not packed then return filter.CONTINUE end
  if packed == IN_HEADER then packed = txn.c:b64dec(self.encoded) end
  local next_field = unpack_fields(packed)
  local id, options, types = next_field(), next_field(), next_field()
  if not is_wanted(txn, types) then return filter.CONTINUE end
  self.list = expanded(hawser.lookup("substitutions|" .. id), next_field)
  self.replaces_all, self.has_length = options:find("all"), txn.sf:res_fhdr("content-length") ~= ""
  local tag = options:find("dated") and txn.sf:res_fhdr("etag") or ""
  message:del_header("content-length")
  -- Only a spooled request comes over HTTP/1, where a body without a length needs chunks.
  if txn:get_var("txn.reframes") then message:set_body_len("chunked") end
  message:del_header("etag")
  if tag ~= "" then message:add_header("etag", (tag:gsub('^"', 'W/"'))) end
  if not options:find("dated") then message:del_header("last-modified") end
  filter.register_data_filter(self, message.channel)
  return filter.CONTINUE
end

-- The first position from which the rest of `lower` could become one of the texts, once more has arrived.
local function start_of_partial(list, lower)
  local start = #lower + 1
  for _, entry in ipairs(list) do
    local first = entry.from:sub(1, 1)
    local at = lower:find(first, math.max(1, #lower - #entry.from + 2), PLAIN)
    while at and at < start and entry.from:sub(1, #lower - at + 1) ~= lower:sub(at) do
      at = lower:find(first, at + 1, PLAIN)
    end
    start = math.min(start, at or start)
  end
  return start
end

-- The output for the beginning of `data`, and how many bytes that stands for.
function Substituter:substitute(data, is_last)
  local lower, list, pieces, size, at, found = data:lower(), self.list, {}, 0, 1, {}
  local limit = is_last and #data + 1 or start_of_partial(list, lower)
  while size < PIECE_BYTES and at < limit do
    local best, start = nil, limit
    for position, entry in ipairs(list) do
      if (found[entry] or 0) < at then found[entry] = lower:find(entry.from, at, PLAIN) or math.huge end
      if found[entry] < start then best, start = position, found[entry] end
    end
    local entry = best and (self.replaces_all and list[best] or table.remove(list, best))
    pieces[#pieces + 1] = data:sub(at, start - 1) .. (entry and entry.to or "")
    size, at = size + #pieces[#pieces], start + (entry and #entry.from or 0)
  end
  return table.concat(pieces), at - 1
end

-- Block by block from the end. Any other way leaves a gap, which HAProxy 3.0 moves behind what is appended next,
-- and then takes for more to come: the message would never end.
local function cut(txn, message, from, to)
  while to > from do
    local last_block = to == message:input() and txn.f:internal_htx_blk_size("tail") or 0
    local count = last_block > 0 and math.min(last_block, to - from) or to - from
    to = to - count
    message:remove(to, count)
  end
end

-- Puts as much of `pending` as there is room for, and then `rest`, in place of the `length` bytes at `offset`.
-- It only appends, since HAProxy 3.0 cannot grow a block safely. An empty buffer would lose the message's end.
function Substituter:put(txn, message, offset, length, rest)
  local stays = offset + message:output() == 0 and 1 or 0
  cut(txn, message, offset + stays, offset + length)
  local count = #self.pending
  while true do
    self.has_filler = count < #self.pending and rest == ""
    local piece = self.pending:sub(1, count) .. (self.has_filler and " " or rest)
    if piece == "" or message:insert(piece, offset + stays) > 0 then break end
    if count == 0 then error("no room for a body's replacement") end
    count = count // 2
  end
  message:remove(offset, stays)
  self.pending = self.pending:sub(count + 1)
  return count
end

-- Makes more output. A message ends with its last byte, so one is kept in case all the rest is replaced by nothing.
-- A body without a length may be a stream of events, whose bytes must not wait.
function Substituter:advance(data, is_last)
  local output, used = self:substitute(data, is_last)
  local keeps = #self.list > 0 and (is_last and used < #data or not is_last and self.has_length)
  self.pending, self.kept = self.kept .. output, ""
  if keeps then self.pending, self.kept = self.pending:sub(1, -2), self.pending:sub(-1) end
  return used
end

-- An answer that ends with its connection has no mark at its end. A buffer this empty refuses input only once closed.
local function is_over(message)
  return message:eom() or (not message:may_recv() and message:input() + message:output() < SURELY_ROOM)
end

-- While output is pending, at least a filler stays in the buffer, or the message would end without that output.
-- Returns how many bytes are ready, and whether the buffer was too full to go on.
function Substituter:replace(txn, message)
  local ready = 0
  repeat
    local data = ready < message:input() and message:body(ready) or ""
    -- What is left is the trailers, or nothing.
    if data == "" or (#self.list == 0 and self.pending == "") then return message:input() end
    local is_last, used = is_over(message) or ready + #data < message:input(), self.has_filler and 1 or 0
    if message:insert(MARGIN, ready + #data) <= 0 then return ready, true end
    if self.pending == "" then used = self:advance(data, is_last) end
    local count = self:put(txn, message, ready, #data + #MARGIN, data:sub(used + 1))
    ready = ready + count
  until self.pending ~= "" or count + used == 0
  return ready, self.pending ~= ""
end

function Substituter:http_payload(txn, message)
  if not message:is_resp() then return message:input() end
  local ready, is_full = self:replace(txn, message)
  -- Whether the pod has closed shows only once the rest has been sent.
  is_full = is_full or (ready < message:input() and not message:may_recv())
  -- HAProxy 3.0 does not call again just because it has sent all that was ready.
  filter.wake_time(not is_full and NEVER_MS or ready > 0 and SOON_MS or BLOCKED_MS)
  return ready
end

core.register_filter("substituter", Substituter, function(substituter) return substituter end)
