-- Carries out each `Directive` of shared/routing/directives.ts. `message` holds the headers, as headers.lua gives them.
local hawser = require("hawser")
local samples = require("samples")
local text = require("text")
local urls = require("urls")

local directives = {}

local function write(txn, directive, message)
  message[directive.action](directive.name, text.header_value(txn, directive.value))
  if message.lacks and message.lacks(directive.name) then error("no room for the header " .. directive.name) end
end

-- HAProxy numbers a header's lines from 0, and a script's own answer from 1.
local function lines_of(message, name)
  local stored, lines = message.all()[name:lower()] or {}, {}
  for position = stored[0] and 0 or 1, #stored do lines[#lines + 1] = stored[position] end
  return lines
end

local function replace(txn, directive, message)
  local lines = lines_of(message, directive.name)
  for position, line in ipairs(lines) do
    local captures = hawser.match(directive.pattern, line)
    local value = captures and text.with_captures(txn, captures, text.header_value, directive.value) or line
    message[position == 1 and "set" or "add"](directive.name, value)
  end
end

local function assign(txn, directive)
  local state, only = hawser.state(txn), #directive.value == 1 and directive.value[1].sample
  state.variables = state.variables or {}
  -- A sample without a value leaves the variable as it is.
  local value = only and samples.read(txn, only) or not only and text.expand(txn, directive.value)
  state.variables[directive.name] = value or state.variables[directive.name]
end

local function respond(txn, directive)
  local status, headers = directive.status, { ["content-type"] = directive.contentType }
  if directive.location then return urls.redirect(txn, status, urls.location(txn, directive.location)) end
  for _, header in ipairs(directive.headers) do
    local name = header[1]:lower()
    headers[name] = type(headers[name]) == "table" and headers[name] or {}
    table.insert(headers[name], text.header_value(txn, header[2]))
  end
  if status >= 400 then txn:set_var("txn.denied_by", "snippet") end
  if status >= 400 and not directive.body then hawser.send_page(txn, status, headers) end
  hawser.respond(txn, status, headers, directive.body and text.expand(txn, directive.body))
end

local ACTIONS = {
  set = write,
  add = write,
  remove = function(_, directive, message) message.remove(directive.name) end,
  replace = replace,
  assign = assign,
  rewrite = urls.substitute,
  respond = respond,
}

local function run(txn, phase, message)
  for _, directive in ipairs(hawser.data(txn, phase .. "-directives") or {}) do
    if not directive.condition or samples.holds(txn, directive.condition) then
      if directive.action == "stop" then return end
      ACTIONS[directive.action](txn, directive, message)
    end
  end
end

-- The proxy's own line is the last.
function directives.omit_forwarded_for(txn, message)
  if not hawser.data(txn, "omits-forwarded-for") then return end
  local lines = lines_of(message, "x-forwarded-for")
  message.remove("x-forwarded-for")
  for position = 1, #lines - 1 do message.add("x-forwarded-for", lines[position]) end
end

function directives.change_request(txn, message)
  if hawser.data(txn, "borrowed-directives") then
    local path = txn.sf:path()
    run(txn, "borrowed", message)
    txn.http:req_set_path(path)
  end
  run(txn, "request", message)
end

function directives.change_response(txn, message, is_from_pod)
  if is_from_pod then run(txn, "response", message) end
  run(txn, "answer", message)
end

return directives
