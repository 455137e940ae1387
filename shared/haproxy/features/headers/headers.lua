-- Carries out each `HeaderChange` of shared/routing/program.ts: the route's own, then those of its snippets.
local blocks = require("blocks")
local directives = require("directives")
local hawser = require("hawser")
local header_samples = require("header_samples")
local text = require("text")

-- Those to which nginx adds a character set.
local TEXT_TYPES = {
  "text/html", "text/xml", "text/plain", "text/vnd.wap.wml", "application/javascript", "application/rss+xml",
}

-- The headers of the request ("req") or of the response ("res") that is passing through HAProxy.
local function passing(txn, side)
  local function method(name)
    return function(...) return txn.http[side .. "_" .. name](txn.http, ...) end
  end
  return {
    all = method("get_headers"), set = method("set_header"), add = method("add_header"), remove = method("del_header"),
  }
end

-- The headers of an answer that a script is about to give.
local function pending(headers)
  return {
    all = function() return headers end,
    set = function(name, value) headers[name:lower()] = { value } end,
    add = function(name, value)
      headers[name:lower()] = headers[name:lower()] or {}
      table.insert(headers[name:lower()], value)
    end,
    remove = function(name) headers[name:lower()] = nil end,
  }
end

local function applies(change, message, status)
  if change.statuses and not hawser.contains(change.statuses, status) then return false end
  if change.replacesOnly and not message.all()[change.name:lower()] then return false end
  if not change.contentTypes then return true end
  local _, content_type = next(message.all()["content-type"] or {})
  return hawser.contains(change.contentTypes, (content_type or ""):lower():match("^[^; ]*"))
end

local function remove(message, name)
  local beginning = name:lower():match("^(.*)%*$")
  if not beginning then return message.remove(name) end
  for present in pairs(message.all()) do
    local is_framing = present == "content-length" or present == "transfer-encoding"
    if present:sub(1, #beginning) == beginning and not is_framing then message.remove(present) end
  end
end

-- Values are expanded first, so that one change cannot hide a header from the next.
local function change_headers(txn, message, changes, status)
  local due = {}
  for _, list in ipairs(changes) do
    for _, change in ipairs(list) do
      if change.action ~= "hide" and applies(change, message, status) then
        due[#due + 1] = { change = change, value = change.value and text.header_value(txn, change.value) or "" }
      end
    end
  end
  for _, one in ipairs(due) do
    local action, name = one.change.action, one.change.name
    if one.change.isLiteral and action == "remove" then
      message.remove(name)
    elseif one.value ~= "" or one.change.isLiteral then
      message[action](name, one.value)
      if message.lacks and message.lacks(name) then error("no room for the header " .. name) end
    elseif action ~= "add" then
      remove(message, name)
    end
  end
end

local function blocks_of(txn)
  local run = hawser.state(txn).run
  return run and not (run.program or {}).hasOwnHeaders and run.blocks or {}
end

local function name_charset(txn, message)
  local run = hawser.state(txn).run
  local charset = run and blocks.innermost(run, "charset") or ""
  local _, content_type = next(charset ~= "" and message.all()["content-type"] or {})
  if content_type and hawser.contains(TEXT_TYPES, content_type:lower()) then
    message.set("content-type", content_type .. "; charset=" .. charset)
  end
end

local function change_response(txn, message, status, is_from_pod)
  name_charset(txn, message)
  hawser.state(txn).status = status
  directives.change_response(txn, message, is_from_pod)
  local changes, added = { hawser.data(txn, "response-headers") or {} }, {}
  for _, block in ipairs(blocks_of(txn)) do
    changes[#changes + 1] = block.responseHeaders
    if #block.addedHeaders > 0 then added = block.addedHeaders end
  end
  changes[#changes + 1] = added
  change_headers(txn, message, changes, status)
end

hawser.request_action("change_request_headers", function(txn)
  local changes = { hawser.data(txn, "request-headers") or {} }
  for _, block in ipairs(blocks_of(txn)) do changes[#changes + 1] = block.requestHeaders end
  local request = passing(txn, "req")
  for _, action in ipairs({ "set", "add", "remove" }) do
    local change = request[action]
    request[action] = function(name, ...)
      header_samples.note_change(txn, name)
      change(name, ...)
    end
  end
  -- A script is not told when a header does not fit.
  function request.lacks(name) return txn.f:req_fhdr_cnt(name) == 0 end
  directives.omit_forwarded_for(txn, request)
  change_headers(txn, request, changes)
  directives.change_request(txn, request)
end)

-- Before the proxy adds its own. The values stay readable as variables.
core.register_action("hide_response_headers", { "http-res" }, function(txn)
  local changes, hidden = { hawser.data(txn, "response-headers") or {} }, {}
  for _, block in ipairs(blocks_of(txn)) do changes[#changes + 1] = block.responseHeaders end
  for _, list in ipairs(changes) do
    for _, change in ipairs(list) do
      local name = change.action == "hide" and change.name:lower()
      if name and not hidden[name] then
        hidden[name] = txn.sf:res_fhdr(name)
        remove(passing(txn, "res"), name)
      end
    end
  end
  hawser.state(txn).hidden = hidden
end)

core.register_action("change_response_headers", { "http-after-res" }, function(txn)
  change_response(txn, passing(txn, "res"), txn.f:status(), (txn.f:server_status() or 0) > 0)
end)

function hawser.edit_reply(txn, status, headers)
  if txn:get_var("txn.route") then change_response(txn, pending(headers), status) end
end
