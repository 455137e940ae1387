-- Fills the variables that the `set-param` lines of shared/haproxy/features/fastcgi/render.ts read.
local hawser = require("hawser")
local text = require("text")
local upstream = require("upstream")

-- The decoded path that the guards judged, or what a rewrite has made of it.
local function script_path(txn)
  local path = txn.f:path()
  local is_rewritten = path ~= txn:get_var("txn.request_uri"):match("^[^?]*")
  return hawser.unescape(is_rewritten and path or txn:get_var("txn.path"))
end

hawser.request_action("fastcgi_parameters", function(txn)
  local fastcgi = upstream.data(txn, "fastcgi")
  if not fastcgi then return end
  local state, path = hawser.state(txn), script_path(txn)
  if (path .. "/"):find("/../", 1, true) or path:find("%z") then hawser.send_page(txn, 400) end
  state.path, state.locals = path, state.locals or {}
  local locals = state.locals
  locals.fastcgi_script_name = path:sub(-1) == "/" and path .. (fastcgi.index or "") or path
  -- DOCUMENT_ROOT is the first parameter.
  locals.document_root = text.expand(txn, fastcgi.values[1])
  locals.request_filename = locals.document_root .. locals.fastcgi_script_name
  for position, parts in ipairs(fastcgi.values) do
    local value = text.expand(txn, parts)
    if value ~= "" then txn:set_var("txn.fastcgi_" .. position, value) end
  end
end)

-- Lets no more of a body wait to be sent than one record holds. See records.ts.
local Records = { id = "fastcgi_records", flags = filter.FLT_CFG_FL_HTX }
Records.__index = Records

local RECORD_BYTES = 65535
local LONGEST_PAUSE_MS, NEVER_MS = 100, 1 << 30

function Records:new()
  return setmetatable({ pause = 0 }, Records)
end

function Records:http_headers(txn, message)
  if txn:get_var("txn.short_records") and not message:is_resp() then
    filter.register_data_filter(self, message.channel)
  end
  return filter.CONTINUE
end

function Records:http_payload(_, message)
  local waiting = message:input()
  local allowed = math.max(0, math.min(waiting, RECORD_BYTES - message:output()))
  -- As in lib/feed.lua, HAProxy may not call again by itself.
  self.pause = allowed > 0 and 1 or math.min(self.pause + 1, LONGEST_PAUSE_MS)
  filter.wake_time(allowed < waiting and self.pause or NEVER_MS)
  return allowed
end

function Records:end_analyze()
  filter.wake_time(NEVER_MS)
  return filter.CONTINUE
end

core.register_filter("fastcgi_records", Records, function(records) return records end)
