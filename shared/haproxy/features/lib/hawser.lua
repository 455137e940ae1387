-- What all of hawser's scripts share. Tenant values reach them only as data, through the maps read here.
local hawser = {}

-- Nearly all that a script makes dies with its request, which suits this collector. Lua 5.3 does not have it.
-- Frequent small collections reuse memory that is still in the processor's cache.
pcall(collectgarbage, "generational", 5)

local index = Map.new("maps/data-index.map", Map._str)
local chunks = Map.new("maps/data.map", Map._str)

local SWEEP_AFTER_BYTES = 256 * 1024

local function sweep(results, is_current)
  for key in pairs(results) do
    if not is_current(key) then results[key] = nil end
  end
end

-- Remembers the results of `compute`, but for nil. Two generations bound their number: what is in use stays.
-- Where results can be large, `compute` also returns their size, and `is_current` tells which keys are still of use.
function hawser.cached(size, compute, is_current)
  local recent, older, count, unswept = {}, {}, 0, 0
  return function(key, argument)
    local value, bytes = recent[key], nil
    if value ~= nil then return value end
    value = older[key]
    if value == nil then value, bytes = compute(key, argument) end
    if value == nil then return nil end
    unswept = unswept + (is_current and bytes or 0)
    if unswept > SWEEP_AFTER_BYTES then
      unswept = 0
      sweep(recent, is_current)
      sweep(older, is_current)
    end
    if count >= size then recent, older, count = {}, recent, 0 end
    recent[key], count = value, count + 1
    return value
  end
end

-- HAProxy gives a boolean sample as a number or as a boolean, depending on its version.
function hawser.holds(sample) return sample == true or sample == 1 end

function hawser.contains(list, wanted)
  for _, member in ipairs(list) do
    if member == wanted then return true end
  end
end

-- Whether a file opens. With mode "w", that creates it.
function hawser.opens(path, mode)
  local file = io.open(path, mode)
  return file and file:close()
end

-- Stands still while a script runs.
function hawser.now_ms()
  local now = core.now()
  return now.sec * 1000 + now.usec // 1000
end

local function byte_of(hex) return string.char(tonumber(hex, 16)) end
local function percent(byte) return string.format("%%%02X", byte:byte()) end

function hawser.unescape(text)
  return (text:gsub("%%(%x%x)", byte_of))
end

-- Percent-encodes the bytes of a Lua character class; by default all but the unreserved.
function hawser.escape(text, class)
  return (text:gsub(class or "[^%w._~-]", percent))
end

-- A decoded path as it may stand in a request line.
function hawser.escape_path(path)
  return hawser.escape(path, "[%z\1-\32\127-\255%%?#]")
end

local value_of

-- Reads what `luaData` in shared/base/printer.ts writes. Nil if a part of it is gone.
local function decode(token, next_token)
  local tag = token:sub(1, 1)
  if tag == "s" then return hawser.unescape((token:sub(2):gsub("%+", " "))) end
  if tag == "n" then return tonumber(token:sub(2)) end
  if tag == "r" then return value_of(token:sub(2)) end
  if tag == "t" or tag == "f" then return tag == "t" end
  local result = {}
  for member in next_token do
    if member == "]" then break end
    local name = tag == "{" and decode(member, next_token)
    local source = name and next_token() or member
    local value = decode(source, next_token)
    if value == nil and source:find("^[r{[]") then return nil end
    result[name or #result + 1] = value
  end
  return result
end

-- An id names its content, so a cached value is never stale.
value_of = hawser.cached(4096, function(id)
  local parts = {}
  for position = 1, tonumber(id:match("%d+$")) do
    parts[position] = chunks:lookup(id .. "." .. position)
    if not parts[position] then return nil end
  end
  local text = table.concat(parts)
  local next_token = text:gmatch("[^,]+")
  return decode(next_token(), next_token), #text
end, function(id) return chunks:lookup(id .. ".1") end)

-- As `sharedId` in shared/haproxy/builders/shared-values.ts.
function hawser.shared_id(key) return index:lookup(key) end

-- The value that the agent stored under a key. It is shared between requests: do not change it.
function hawser.lookup(key)
  -- The second turn is for a value that was replaced between the two reads.
  for _ = 1, 2 do
    local id = index:lookup(key)
    local value = id and value_of(id)
    if value ~= nil or not id then return value end
  end
  error("no data for " .. key)
end

function hawser.data(txn, name)
  return hawser.lookup(txn:get_var("txn.route") .. "|" .. name)
end

-- A table that lives as long as the request and its response.
function hawser.state(txn)
  local state = txn:get_priv()
  if not state then
    state = {}
    txn:set_priv(state)
  end
  return state
end

local function compiled_between(before, after)
  return hawser.cached(4096, function(pattern)
    local ok, regex = Regex.new(before .. pattern .. after, true)
    if not ok then error(regex) end
    return regex
  end)
end

local compiled = compiled_between("", "")

-- HAProxy reports a match that PCRE gave up on, for lack of stack or time, as no match, which would open guards.
-- So only a match of the opposite pattern counts as a miss. Where neither matches, the script fails.
local opposite = compiled_between("\\A(?![\\s\\S]*?(?:", "))")
local opposite_at_start = compiled_between("\\A(?!", ")")

local function give_up() error("a pattern is too costly to match against this request", 0) end

-- The groups of a PCRE match, with the whole match first; nil if there is none.
function hawser.match(pattern, subject)
  local matched, groups = compiled(pattern):match(subject)
  if matched then return groups end
  if not opposite(pattern):exec(subject) then give_up() end
end

function hawser.test(pattern, subject)
  return compiled(pattern):exec(subject) or (not opposite(pattern):exec(subject) and give_up())
end

-- For the patterns of paths. They match only at the start, and most of them miss, so the miss is tried first.
function hawser.test_start(pattern, subject)
  return not opposite_at_start(pattern):exec(subject) and (compiled(pattern):exec(subject) or give_up())
end

-- Registers a request action for `script` in shared/haproxy/feature.ts, which refuses the request unless it finishes.
function hawser.request_action(name, action)
  core.register_action(name, { "http-req" }, function(txn)
    action(txn)
    txn:set_var("txn.script_done", name)
  end)
end

-- For an action that may wait. HAProxy cuts it off if the client leaves meanwhile, and the variable then stays.
function hawser.waiting(action)
  return function(txn)
    txn:set_var("txn.is_cut_off", true)
    local has_finished, fault = pcall(action, txn)
    txn:unset_var("txn.is_cut_off")
    if not has_finished then error(fault, 0) end
  end
end

-- Answers the request, and does not return. Headers map names to a value or a list of values.
-- HAProxy cannot start a script from within this one, so an http-after-response rule that runs one must skip
-- requests that have txn.script_answered. The route's header changes are made here instead, by `hawser.edit_reply`,
-- and `hawser.log_reply` keeps the values that the log line has from a script.
function hawser.respond(txn, status, headers, body)
  local lists = {}
  for name, values in pairs(headers or {}) do
    lists[name:lower()] = type(values) == "table" and { table.unpack(values) } or { values }
  end
  hawser.edit_reply(txn, status, lists)
  hawser.log_reply(txn, status)
  txn:set_var("txn.script_answered", true)
  local reply = txn:reply({ status = status, body = body })
  for name, values in pairs(lists) do
    for _, value in ipairs(values) do reply:add_header(name, value) end
  end
  txn:done(reply)
end

-- As `SHOWN_ID` in shared/haproxy/page-text.ts.
local function shown_id(txn)
  return (txn:get_var("txn.request_id") or ""):sub(1, 128):match('^[^<>&"]*')
end

local function send_own(txn, status, content_type, page, headers)
  headers = headers or {}
  headers["content-type"], headers["cache-control"] = content_type, "no-cache"
  hawser.respond(txn, status, headers, table.concat(page, shown_id(txn)))
end

local function page_for(status)
  local page = hawser.lookup("page|" .. status)
  if page then return page end
  page = hawser.lookup("page|other")
  return { page[1]:gsub("000", status), page[2] }
end

-- Answers with a `Page` of shared/haproxy/page-text.ts, by default the status's, and does not return.
function hawser.send_page(txn, status, headers, page)
  send_own(txn, status, "text/html; charset=utf-8", page or page_for(status), headers)
end

-- Answers with a line of text and the request's id, and does not return.
function hawser.refuse(txn, status, words, headers)
  send_own(txn, status, "text/plain", { words .. "\nRequest ID: ", "\n" }, headers)
end

return hawser
