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
  if (path .. "/"):find("/../", 1, true) or path:find("%z") then hawser.respond(txn, 400) end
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
